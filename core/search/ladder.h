/* The recipes that tuning may give a site or a layer, and what each would save. */
#ifndef CORE_LADDER_H
#define CORE_LADDER_H

#include "core/results/trace.h"

enum {
    MOST_RUNGS = 6
};

/*
 * The canonical text for a recipe or a scheme's name. "nvfp4" is both, and is the scheme only under
 * one. Under a scheme, an engine must be able to run it.
 */
int read_rung(char **out, const char *word, const struct selection *selection);

/* Appends that for each rung of a ladder. A word may hold several, between spaces or semicolons. */
int ladder_read(text_list *out, const text_list *words, const struct selection *selection);

/* The rung below a recipe where the user gave no ladder, or NULL. */
char *safer_recipe(const char *recipe, bool is_under_scheme);

/* The bits of the narrowest tensor that a recipe rounds at that kind of site; 0 for none. */
int narrowest_bits(const char *recipe, enum site_kind kind);

#endif
