/* How a recipe's tensors are stored, and how fast a GPU multiplies them. */
#ifndef CORE_COST_KERNELS_H
#define CORE_COST_KERNELS_H

#include "core/lab/gpus.h"
#include "core/results/outline.h"

enum {
    PLAIN_BITS = 16
};

struct kernel {
    double weight_bits; /* for each weight, with its share of the scales */
    double input_bits;  /* as the tensor cores read them */
    double flops;       /* that it reaches in a second, on a large product */
    bool lacks_arithmetic;
};

/* For bf16, and for a row's recipe. */
struct kernel plain_kernel(const struct gpu *gpu);
struct kernel choose_kernel(const struct outline_row *row, const struct gpu *gpu);

/* What a recipe stores of a weight, with its scales: for each value, and for each row besides. */
struct weight_size {
    double bits;
    double row_bits;
};

struct weight_size weight_size_in(const char *recipe);
double weight_bytes(const struct weight *weight, struct weight_size size);

/* The mean bits of a cached key or value under an attention site's recipe, which may be NULL. */
double cache_bits(const char *recipe);

#endif
