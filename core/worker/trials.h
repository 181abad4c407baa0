/* Many selections, measured by all of a runner's workers at once. */
#ifndef CORE_TRIALS_H
#define CORE_TRIALS_H

#include "core/results/estimates.h"
#include "runner.h"

/* The callbacks come from any thread, but never two at a time. */
struct trials {
    size_t count;

    /* Makes a trial's selection, which the caller frees. */
    void (*select)(void *context, size_t index, struct selection *out);

    /* Takes a trial's result, and owns it. */
    void (*take)(void *context, size_t index, struct result *result);
    void *context;
    bool may_repeat; /* a trial of the same search, which is then not worth a note */
};

/*
 * The runner must have been prepared for every site that a trial switches on. A trial that was ever
 * measured on the same code, model and data is taken from the store. One whose worker is lost is
 * tried again. The caller reports each job_step, from `take`.
 */
int run_trials(struct runner *runner, const struct trials *trials, struct job *job);

/* Of each selected layer, under its own recipe and any `others`. They are stored like trials. */
int run_estimate(struct estimates **out, struct runner *runner, const struct selection *selection,
                 const text_list *others, struct job *job);

/*
 * The same with explanations, which are too large to store. `layers` is NULL, or has the only ones
 * to estimate: their "site", "path" and "recipes", of which the first is null.
 */
int run_explanation(struct estimates **out, struct runner *runner,
                    const struct selection *selection, const text_list *others, json_t *layers,
                    struct job *job);

/* Appends notes on the trials since the last call: how many were stored, or why none can be. */
void take_trial_notes(text_list *out, struct runner *runner);

#endif
