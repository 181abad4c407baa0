/* The two panels of the gemm experiment that are about adding, not casting. */
#ifndef CORE_SUMS_H
#define CORE_SUMS_H

#include "core/job.h"
#include "findings.h"

/* The error of Hopper's accumulator as the summed dimension grows. */
int show_accumulators(struct findings *out, unsigned long long seed, struct job *job);

/* A running total that is kept in the recipe's format, rounded to nearest and at random. */
void show_long_sum(struct findings *out, const char *recipe, unsigned long long seed);

#endif
