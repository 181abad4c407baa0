/* A scheme is what a serving engine can run. Each is one row of the table in scheme.c. */
#ifndef CORE_SCHEME_H
#define CORE_SCHEME_H

#include "core/plan/selection.h"

struct scheme {
    const char *name;
    const char *summary;
    const char *recipe;
    const char *also_runs;   /* a recipe with other scales that the same kernels take, or NULL */
    double weight_bits;      /* for each weight, with its share of block scales */
    unsigned input_multiple; /* the kernels need a layer's inputs to be a multiple of this */
    unsigned fused_multiple; /* and the outputs of each part of a fused layer but the last */
    bool shares_scales;      /* the parts of a fused layer have one scale for the whole tensor */
    const char *safer;       /* the scheme that tuning falls back on for a layer, or NULL */
};

/* The first is the default. Ends with one that has no name. */
extern const struct scheme schemes[];

/* NULL, with the error set, for an unknown name. */
const struct scheme *scheme_find(const char *name);

/* The scheme whose kernels run a recipe, or NULL. How its weights were fitted does not matter. */
const struct scheme *scheme_of_recipe(const char *recipe);

/* What may be added to a scheme, or to a plain recipe. NULL where it is not. */
struct scheme_options {
    const char *fit;      /* nearest, search or gptq */
    const char *smooth;   /* SmoothQuant's alpha */
    const char *kv_cache; /* "tensor" or "head": which values share a scale */
};

int check_scheme_options(const struct scheme_options *options);

/* The canonical text of a recipe with `fit` and `smooth` added. */
int recipe_with_options(char **out, const char *recipe, const struct scheme_options *options);

/* The same for an attention site's recipe, or NULL for none, with a static e4m3 K and V cache. */
int recipe_with_kv_cache(char **out, const char *recipe, const char *scales);

/* Whether a recipe rounds K and V as an engine's cache does, and nothing else but perhaps Q. */
bool is_kv_cache(const char *recipe);

#endif
