/* What an evaluation saw each site do. Only calls with floating tensors count. */
#ifndef CORE_TRACE_H
#define CORE_TRACE_H

#include "core/plan/selection.h"
#include "statistics.h"

#include <stdatomic.h>

enum weight_kind {
    WEIGHT_LINEAR,
    WEIGHT_CONVOLUTION,
    WEIGHT_OTHER,
};

/* All zero where a layer has no weight. */
struct weight {
    uint64_t experts; /* 0 unless the product is grouped */
    uint64_t outputs;
    uint64_t inputs;
    double bytes;
    enum weight_kind kind;
    double count; /* of its values */
    bool is_tied; /* another module holds it too */
};

/* A layer's relative output error once a method, and those before it, have been used. */
struct fit_gain {
    char method[12]; /* nearest, smooth, or as fit= names it */
    double error;
};

/* The calibrated amax of a tensor. */
struct static_amax {
    char key[8]; /* as a recipe names the tensor */
    double amax;
};

/* What the baseline's data flow and the model's checkpoint say of a layer. Each may be NULL. */
struct structure {
    char *group; /* the fused layer that engines make of those that take the same tensor */
    int place;   /* in that group */
    char *alike; /* a name for the layers of all blocks that an engine cannot tell from it */
    char *norm;  /* that feeds it, and only linear layers */
    char *kept;  /* why no checkpoint can hold it quantised */
    text_list unfit_schemes;
    char *unfit_reason;
};

/* A site's calls under one module path, which is "" in the root module and outside any. */
struct layer {
    char *path;
    uint64_t calls;
    double flops;
    statistics_list statistics;

    /* From the baseline. */
    double backward_flops; /* a part of `flops` */
    enum precise precise;  /* as far as its tensors show; see precise.h */
    char *bypassed;        /* the place that read its weight without calling it, or NULL */
    struct weight weight;
    struct structure structure;

    /* From an evaluation. */
    char *recipe; /* what it ran with, or NULL */
    bool is_rounded;
    bool is_rounded_backward;
    LIST(struct fit_gain) gains;
    LIST(struct static_amax) static_amaxes;
    json_t *products; /* of a training run, for each sampled step: see blame.h; or NULL */
    json_t *lags;     /* by tensor: how far it outgrew its delayed amax; or NULL */
};

/* Over all calls. */
struct traffic {
    double operand_count;
    double operand_bytes;
    double result_bytes;
};

struct activity {
    uint64_t calls;
    double flops;
    struct traffic traffic;
    char *operands; /* "float32 [8,64] [64,64]", for the first few kinds of call; or NULL */
    statistics_list statistics;
    LIST(struct layer) layers;
    LIST(size_t) members; /* the sites whose work a fusion did */
};

/* Matrix FLOPs that were at no site. */
struct unreached {
    char *place; /* "nn.MultiheadAttention", or a file and line */
    double share;
};

typedef LIST(struct unreached) unreached_list;

/* It never changes once read, so threads may share it. */
struct trace {
    struct activity *sites; /* one for each site of the workspace */
    size_t site_count;
    uint64_t calls;
    double flops;             /* of all the model's matrix products, at a site or not */
    unreached_list unreached; /* the greatest first */
    text_list uncounted;      /* operations that took a weight, but have no FLOP formula */
    json_t *building; /* the lines that build the model: [file, line, whether in __init__] */
    bool is_untrained;
    double parameters;
    bool generates;
    bool trains;
    bool calibrates;        /* the evaluator has data for that */
    char *revision;         /* the commit of a model on the Hub, or "" */
    char *writing;          /* what the plain model wrote, or "" */
    json_t *stored_recipes; /* of a quantised checkpoint, by module path; or NULL */
    atomic_int holders;
};

/* Adds the "layers" of a site's entry in a report, or in a stored result. */
void activity_add(struct activity *activity, const json_t *entry);

/* NULL if the site did not run there. */
const struct layer *activity_find(const struct activity *activity, const char *path);
void activity_free(struct activity *activity);

/* `report` is the worker's answer to a baseline or an evaluation. */
NEVER_NULL struct trace *trace_read(const json_t *report, size_t site_count);

/* Each holder frees it. NULL gives NULL. */
struct trace *trace_hold(struct trace *trace);
void trace_free(struct trace *trace);

void unreached_free(unreached_list *list);

static inline uint64_t trace_calls(const struct trace *trace, size_t site)
{
    return trace ? trace->sites[site].calls : 0;
}

/* A site's share of the model's matrix FLOPs, from 0 to 1. */
static inline double trace_share(const struct trace *trace, size_t site)
{
    return trace && trace->flops > 0 ? trace->sites[site].flops / trace->flops : 0;
}

/* The same for those of its layers in which a selection rounds anything. */
double trace_selected_share(const struct trace *trace, const struct selection *selection,
                            size_t site);

#endif
