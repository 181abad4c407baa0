/* The outcome of one run. It holds copies, so it outlives the workspace. */
#ifndef CORE_RESULT_H
#define CORE_RESULT_H

#include "core/plan/plan.h"
#include "trace.h"

struct metric {
    char *name;    /* "perplexity", or "logits.kl" */
    char *measure; /* "" for the evaluator's own number; else how a tensor was compared */
    double baseline;
    double patched;
};

struct result_site {
    char *id;
    char *recipe;
    uint64_t calls;
};

enum standing {
    STANDING_WARM,     /* from a model that was already loaded */
    STANDING_COLD,     /* from a fresh process, since the baseline does not repeat */
    STANDING_VERIFIED, /* the exported patch gave the same in a fresh process */
    STANDING_DIFFERS,  /* the exported patch gave something else */
};

extern const char *const standing_names[];

typedef LIST(struct metric) metric_list;

struct result {
    metric_list metrics;
    metric_list fresh_metrics; /* what the exported patch gave, where that differs */
    LIST(struct result_site) sites;
    text_list notes;
    char *device; /* "cuda:0" */
    char *device_name;
    char *recipe; /* "mixed" where the sites differ */
    char *digest;
    double flops_emulated; /* 0 to 1 */
    double seconds;
    enum standing standing;
};

struct json_t;

/* Reads the worker's answer to an evaluation. Fails where a delta would only mislead. */
int result_read(struct result **out, const struct json_t *reply, const struct selection *selection,
                const char *default_recipe, const struct trace *baseline);

/* Compares the answer of a fresh process that ran the exported patch. */
void result_verify(struct result *result, const struct json_t *reply);

void result_free(struct result *result);

struct json_t *result_to_json(const struct result *result);

static inline double metric_delta(const struct metric *metric)
{
    return metric->patched == metric->baseline ? 0 : metric->patched - metric->baseline;
}

/* The signal-to-noise ratio in decibels, for a metric whose measure is "relative_error". */
double metric_sqnr(const struct metric *metric);

#endif
