/* The recipes that tuning may give a site or a layer, and what each would save. */
#ifndef CORE_LADDER_H
#define CORE_LADDER_H

#include "core/results/trace.h"

/* Rungs that differ from unit to unit: the recipe that it has, and safer_recipe of that. */
#define RUNG_OWN "own"
#define RUNG_SAFER "safer"

enum {
    MOST_RUNGS = 6
};

/*
 * Appends the canonical text of each rung. A word may hold several, between spaces or semicolons.
 * With no words, which may be NULL, it is the two above. "nvfp4" is a recipe and a scheme, and is
 * the scheme only under one. Under a scheme, an engine must be able to run each rung.
 */
int ladder_read(text_list *out, const text_list *words, const struct selection *selection);

/* The usual rung after a recipe, or NULL. */
char *safer_recipe(const char *recipe, bool is_under_scheme);

/* The bits of the narrowest tensor that a recipe rounds at that kind of site; 0 for none. */
int narrowest_bits(const char *recipe, enum site_kind kind);

#endif
