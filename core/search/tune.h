/* Finds the part of a selection that puts the most FLOPs into FP8 within a budget. */
#ifndef CORE_TUNE_H
#define CORE_TUNE_H

#include "core/worker/runner.h"
#include "frontier.h"

struct tune_options {
    const text_list *budgets;

    /* Recipes or schemes, the lowest precision first. NULL or empty stands for "own safer". */
    const text_list *ladder;

    /* It tunes layers with either of these, a scheme, or a ladder whose first is not "own". */
    bool splits;
    bool saves_memory; /* in place of FLOPs */
    bool
        keeps_fit; /* otherwise a scheme's weights are fitted better before any layer is left out */
};

struct tuning {
    struct selection chosen; /* has no recipes until the search has begun */
    struct result *result;   /* of `chosen`; NULL if it was stopped before any trial fitted */
    struct frontier frontier;
    int evaluations;
};

/*
 * The result is then verified in a fresh process, and measured on the evaluator's held-out samples.
 * If it is cancelled or fails, `chosen` is the best that was found. Free the tuning either way.
 */
int tune_selection(struct tuning *out, struct runner *runner, const struct selection *selection,
                   const struct tune_options *options, struct job *job);
void tuning_free(struct tuning *tuning);

#endif
