/* The harm that each layer is predicted to do, from one backward pass. */
#ifndef CORE_ESTIMATES_H
#define CORE_ESTIMATES_H

#include "trace.h"

struct estimate {
    size_t site;
    char *path;
    const char *recipe;
    double harm; /* harms add up over layers; estimated_delta turns a sum into the metric's unit */
    json_t *explanation; /* see explanation.h; or NULL */
    bool has_fixes;      /* they have been tried, and each has an estimate of its own */
};

struct estimates {
    char *metric;      /* what it predicts: "logits.kl" or "y.relative_error" */
    char *unavailable; /* why no gradient could be had, in which case there are none; or NULL */
    bool is_squared;   /* harms are squares of that metric */
    LIST(struct estimate) layers; /* by site, then path */
    text_list recipes;
};

/* Reads the worker's answer for the selection's layers, under their own recipes and `others`. */
NEVER_NULL struct estimates *estimates_read(const json_t *reply, const struct selection *selection,
                                            const text_list *others);
void estimates_free(struct estimates *estimates);

/* Takes in those of `more`, and frees it. They replace any for the same layer and recipe. */
void estimates_merge(struct estimates *estimates, struct estimates *more);

/* The note for a search that must measure instead. */
NEVER_NULL char *describe_unavailable(const struct estimates *estimates);

const struct estimate *find_estimate(const struct estimates *estimates, size_t site,
                                     const char *path, const char *recipe);

/* The layer's explanation under that recipe; or else under one that it is a fix for; or NULL. */
const struct estimate *find_explained(const struct estimates *estimates, size_t site,
                                      const char *path, const char *recipe);

/* NaN where that layer was not estimated under that recipe. */
double estimated_harm(const struct estimates *estimates, size_t site, const char *path,
                      const char *recipe);

double estimated_delta(const struct estimates *estimates, double harm);

struct prediction {
    double delta;         /* of the estimates' metric */
    double harm;          /* the sum that it comes from */
    size_t unknown_count; /* layers that are on, but were not estimated under their recipe */
};

/* For a whole selection. It is quick enough to call at every toggle. */
struct prediction predict_delta(const struct estimates *estimates,
                                const struct selection *selection, const struct trace *baseline);

#endif
