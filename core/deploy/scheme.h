/* What may be added to a scheme: fitted weights, smoothing and a KV cache. */
#ifndef CORE_SCHEME_H
#define CORE_SCHEME_H

#include "core/plan/selection.h"

/* What may be added to a scheme, or to a plain recipe. NULL where it is not. */
struct scheme_options {
    const char *fit;      /* nearest, search, weighted or gptq */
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
