/* How much worse metrics may get. */
#ifndef CORE_BUDGET_H
#define CORE_BUDGET_H

#include "metric.h"

/*
 * Each text is METRIC=AMOUNT, such as perplexity=1% or accuracy=0.005. A sign before the amount
 * says which way is worse, for a metric whose name does not tell.
 */
int check_budget(const char *text);

/* The greatest share of any budget that the metrics use up: at most 1 if they are within all. */
int budget_load(double *out, const text_list *budgets, const metric_list *metrics);

/* The standard error of that share, or 0 if its metric has no interval. */
double budget_standard_error(const text_list *budgets, const metric_list *metrics);

/* The name of the metric that uses up the greatest share of its budget, or NULL if none is there.
 */
const char *tightest_budget(const text_list *budgets, const metric_list *metrics);

/* The delta at which one of the metrics meets its budget, or NaN if it has none. */
double budget_limit(const text_list *budgets, const metric_list *metrics,
                    const struct metric *metric);

/* A note for each budget that lies inside its metric's interval, with the samples to settle it. */
void list_budget_doubts(text_list *out, const text_list *budgets, const metric_list *metrics);

#endif
