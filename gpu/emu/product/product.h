/* The two back ends that multiply codes. */
#ifndef FP8EMU_PRODUCT_H
#define FP8EMU_PRODUCT_H

#include "accumulator.h"
#include "recipe/vocabulary.h"

/* By the choice of `accum=`. One that is not emulated has no group. */
extern const struct accumulator accumulators[ACCUM_NATIVE_FAST + 1];

void cpu_multiply(struct product_plan *plan);
int cuda_multiply(struct product_plan *plan, int device, void *stream);

#endif
