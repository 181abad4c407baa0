/* Dense f32 matrices, random draws, and products of matrices with and without a recipe. */
#ifndef CORE_MATRIX_H
#define CORE_MATRIX_H

#include "core/job.h"
#include "core/plan/recipe.h"

struct matrix {
    long rows;
    long columns;
    float *values;
};

struct matrix matrix_new(long rows, long columns);
void matrix_free(struct matrix *matrix);

static inline size_t matrix_size(struct matrix matrix)
{
    return (size_t)(matrix.rows * matrix.columns);
}

/* The root of the mean squared difference; `b` may have no values, for zeros. */
double matrix_distance(struct matrix a, struct matrix b);

/* a times b transposed, summed in f64. It is unfinished if the job was cancelled. */
struct matrix exact_product(struct matrix a, struct matrix b, struct job *job);

/* The same of both as the recipe casts them. `roles` is that of a, and then that of b. */
int emulated_product(struct matrix *out, struct matrix a, struct matrix b,
                     const fp8emu_recipe *recipe, const enum fp8emu_role roles[2], struct job *job);

/* Draws are the same on every machine. Start with the seed, and zero for the rest. */
struct random {
    unsigned long long seed;
    unsigned long long count;
};

double draw_uniform(struct random *random); /* in [0, 1) */
double draw_normal(struct random *random);

#endif
