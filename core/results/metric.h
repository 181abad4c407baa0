/* One number that an evaluation gives, before and after, and how much worse it may get. */
#ifndef CORE_METRIC_H
#define CORE_METRIC_H

#include "base/error.h"
#include "core/system/json.h"

enum direction {
    LOWER_IS_BETTER = -1,
    EITHER_IS_WORSE,
    HIGHER_IS_BETTER,
};

struct metric {
    char *name;    /* "perplexity", or "logits.kl" */
    char *measure; /* "" for the evaluator's own number; else how a tensor was compared */
    double baseline;
    double patched;
    double low; /* the delta's paired 95% interval, or NaN */
    double high;
    double noise; /* how far apart two baselines were */
    enum direction direction;
    uint64_t samples; /* that it is a mean over, or 0 if it is none */
};

typedef LIST(struct metric) metric_list;

static inline double metric_delta(const struct metric *metric)
{
    return metric->patched == metric->baseline ? 0 : metric->patched - metric->baseline;
}

enum {
    LEAST_SAMPLES = 5 /* with fewer, the spread between samples is itself mostly chance */
};

enum certainty {
    CERTAINTY_UNKNOWN, /* there is no interval to judge it by */
    CERTAINTY_CLEAR,   /* its interval leaves out 0, or nothing changed at all */
    CERTAINTY_WITHIN_NOISE,
    CERTAINTY_TOO_FEW_SAMPLES,
    CERTAINTY_COUNT,
};

/* Whether the delta can be told from chance. */
enum certainty metric_certainty(const struct metric *metric);

/* How much worse it got: negative if better, and infinite if it is no longer a number. */
double metric_harm(const struct metric *metric, enum direction direction);

/* The signal-to-noise ratio in decibels, for a metric whose measure is "relative_error". */
double metric_sqnr(const struct metric *metric);

/* By its name, or what follows its dot; for NULL, the first. Else NULL, with the error set. */
const struct metric *metrics_find(const metric_list *metrics, const char *name);

struct metric metric_copy(const struct metric *metric);
void metric_free(struct metric *metric);
void metrics_free(metric_list *metrics);

/* One object of what metrics_to_json writes. */
json_t *metric_to_json(const struct metric *metric);
struct metric metric_from_json(const char *name, const json_t *values);

/* The first reads the worker's rows; the second, what the third writes. */
void metrics_read(metric_list *out, const json_t *rows);
void metrics_from_json(metric_list *out, json_t *object);
json_t *metrics_to_json(const metric_list *metrics);

#endif
