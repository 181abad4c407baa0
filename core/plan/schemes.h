/* A scheme is what a serving engine can run. Each is one row of the table in schemes.c. */
#ifndef CORE_PLAN_SCHEMES_H
#define CORE_PLAN_SCHEMES_H

#include "recipe.h"

struct scheme {
    const char *name;
    const char *summary;
    const char *recipe;
    const char *also_runs[2]; /* recipes with other scales that the same kernels take */
    double weight_bits;       /* for each weight, with its share of block scales */
    unsigned input_multiple;  /* the kernels need a layer's inputs to be a multiple of this */
    unsigned fused_multiple;  /* and the outputs of each part of a fused layer but the last */
    const char *safer;        /* the scheme that tuning falls back on for a layer, or NULL */
};

/* The first is the default. Ends with one that has no name. */
extern const struct scheme schemes[];

/* NULL, with the error set, for an unknown name. */
const struct scheme *scheme_find(const char *name);

/*
 * The scheme that lists exactly this recipe, fitted and summed in any way; or NULL. Rules and
 * selections record it as a recipe enters them: for a layer, use selection_layer_scheme.
 */
const struct scheme *scheme_of_recipe(const char *recipe);

/* A scheme's canonical recipe, with weights that are fitted and smoothed as another recipe's are.
 */
NEVER_NULL char *scheme_recipe_like(const struct scheme *scheme, const char *other);

/*
 * What a scheme's name stands for in a rule or a ladder: that, like the plan's recipe. In a plan
 * with no scheme nothing is added, and a name that is also a recipe, such as nvfp4, is the recipe.
 */
NEVER_NULL char *recipe_of_name(const struct scheme *named, bool is_under_scheme,
                                const char *plan_recipe);

#endif
