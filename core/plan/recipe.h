/* Recipes as users may give them: libfp8emu's text, or a TensorCast code, shortcut or JSON file. */
#ifndef CORE_RECIPE_H
#define CORE_RECIPE_H

#include "base/error.h"
#include "gpu/emu/fp8emu.h"
#include "rewrite/sites/site.h"

#define DEFAULT_RECIPE "e4m3"
#define TRAINING_RECIPE "te-current" /* the default, where the command trains */
#define NO_RECIPE "none"

/* Settings may follow a code or a shortcut, after a comma. The caller frees the canonical text. */
int canonical_recipe(char **out, const char *recipe);

/* The list's own copy of a text, which is added if it is new. NULL gives NULL. */
const char *keep_once(text_list *list, const char *text);

/* For text that is known to be good. Any other gives the recipe that does nothing. */
NEVER_NULL fp8emu_recipe *recipe_open(const char *text);

/* The canonical text of such a recipe with more settings, and whether two then have the same. */
NEVER_NULL char *recipe_with(const char *text, const char *settings);
bool same_recipe_with(const char *a, const char *b, const char *settings);

/* How a recipe casts one tensor; and the same from its text. */
struct fp8emu_description cast_of(const fp8emu_recipe *recipe, enum fp8emu_role role);
struct fp8emu_description cast_in(const char *text, enum fp8emu_role role);

enum product {
    PRODUCT_FPROP,
    PRODUCT_DGRAD,
    PRODUCT_WGRAD,
    PRODUCT_COUNT,
};

extern const struct product_of_training {
    const char *name;
    const char *result;
    enum fp8emu_role factors[2]; /* the gradient first, if it is one */
} products[PRODUCT_COUNT];

/* The recipe that casts the factors of one product. */
NEVER_NULL fp8emu_recipe *recipe_open_product(const char *text, enum product product);

/* How many of the two backward products round the gradient. */
int count_rounded_backward(const char *text);

/* The tensors that a kind of site can cast, the forward ones first. */
struct site_tensor {
    const char *key; /* as a recipe names it */
    const char *label;
    enum fp8emu_role role;
    bool is_gradient;
};

/* Ends with one that has no key. */
const struct site_tensor *tensors_of_kind(enum site_kind kind);

/* Whether any forward tensor is rounded: "none" or "q=e4m3" leaves some kinds as they are. */
bool recipe_rounds(const fp8emu_recipe *recipe, enum site_kind kind);

/* The same from its text. NULL rounds nothing. */
bool recipe_rounds_kind(const char *text, enum site_kind kind);

/* Whether it needs values that are fitted on data: a static amax, a fitted weight, smoothing. */
bool recipe_needs_calibration(const char *text);

/* Whether it needs those, or keeps a history of amax. */
bool recipe_has_state(const char *text);

#endif
