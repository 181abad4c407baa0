/* The outcome of one run. It holds copies, so it outlives the workspace. */
#ifndef CORE_RESULT_H
#define CORE_RESULT_H

#include "core/plan/plan.h"
#include "metric.h"
#include "outline.h"
#include "trace.h"

struct result_site {
    char *id;
    char *recipe;
    size_t number;            /* in the workspace that it ran in; not kept */
    double share;             /* of the model's matrix FLOPs, that it emulated */
    struct activity activity; /* in this run, with the baseline's FLOPs and operands */
};

enum standing {
    STANDING_WARM,     /* from a model that was already loaded */
    STANDING_COLD,     /* from a fresh process */
    STANDING_VERIFIED, /* the exported patch gave the same in a fresh process */
    STANDING_DIFFERS,  /* the exported patch gave something else */
    STANDING_COUNT,
};

extern const char *const standing_names[STANDING_COUNT];

/* One evaluation under PyTorch's profiler. */
struct profile {
    uint64_t launches;
    double seconds;
    uint64_t joined_bytes; /* the most that one call held, of weights joined for it */
};

/* How far one block's output is from the baseline's. */
struct block_error {
    char *path;
    double error; /* relative */
};

/* What the model wrote for one sample, before and after. */
struct generated_text {
    char *name;
    char *prompt;
    char *baseline;
    char *patched;
    long first_difference; /* in bytes, or -1 if they are the same */
};

struct result {
    metric_list metrics;
    metric_list fresh_metrics;    /* what the exported patch gave, where that differs */
    metric_list held_out_metrics; /* on samples that a search did not see */
    LIST(struct result_site) sites;
    unreached_list unreached;
    struct outline outline;         /* for the cost model */
    LIST(struct block_error) depth; /* in running order */
    LIST(struct generated_text) texts;
    text_list notes;
    char *device; /* "cuda:0" */
    char *device_name;
    char *torch_version;
    char *data;         /* as the evaluator describes it, or "" */
    char *first_sample; /* as the model got it, or "" */
    char *recipe;       /* "mixed" where the layers differ */
    char *scheme;       /* the plan's, or "" */
    char *digest;
    char *budget_metric;   /* that a search went by, or "" */
    char *revision;        /* the commit of a model on the Hub, or "" */
    char *written;         /* the folder of what a command wrote, or "" */
    char *first_nan;       /* the id of the site that made it, or "" */
    char *first_nan_path;  /* and its module's path */
    double flops_emulated; /* 0 to 1. With the next and `unreached`, it makes 1. */
    double flops_off;      /* at sites, but not rounded */
    double seconds;
    double baseline_seconds; /* these two are of bare evaluations, and 0 unless they were timed */
    double patched_seconds;
    struct profile profiles[2]; /* with the fusions' members apart, and joined; or zeros */
    int evaluations;            /* of the search that chose the sites, or 0 */
    json_t *frontier;           /* of that search, as frontier_to_json gives it; or NULL */
    json_t *calibration; /* "data", "reused", "seconds", "unreached" and "clipped"; or NULL */
    json_t
        *tokens; /* the first samples: lists of "text", "kl", "baseline" and "patched"; or NULL */
    json_t *writing;  /* "baseline" and "patched", from the evaluator's write(); or NULL */
    json_t *training; /* the curves and their verdict: docs/training.md has them; or NULL */
    double bf16_kl;   /* of the plain model in bf16, or 0 if that is not known */
    enum standing standing;
    bool misses_budget; /* of its search, on the measured or the held-out samples */
    bool is_untrained;
    double weights_not_run; /* their share, where the model was given only text; else 0 */
};

/* Reads the worker's answer to an evaluation. Fails where a delta would only mislead. */
int result_read(struct result **out, const json_t *reply, const struct selection *selection,
                const struct trace *baseline);

/* What is known of a selection without running it. It has no metrics. */
NEVER_NULL struct result *result_unmeasured(const struct selection *selection,
                                            const struct trace *baseline);

/* Frees what only the map needs, which is nearly all: each site keeps one layer for each recipe. */
void result_drop_layers(struct result *result);

/* Compares the answer of a fresh process that ran the exported patch. */
void result_verify(struct result *result, const json_t *reply);

/* NULL if the site was not on. */
const struct result_site *result_find(const struct result *result, const char *id);

void result_free(struct result *result);

/* result_json.c. The second reads what the first writes. */
json_t *result_to_json(const struct result *result);
NEVER_NULL struct result *result_from_json(const json_t *object);

/* The members that the worker's answer and a stored result have in common. */
NEVER_NULL struct result *result_new(const json_t *object);

#endif
