/* A plan at one moment, with recipes resolved. A job may use it while the plan moves on. */
#ifndef CORE_PLAN_SELECTION_H
#define CORE_PLAN_SELECTION_H

#include "core/workspace/workspace.h"
#include "rules.h"

#include <jansson.h>

struct selection {
    const struct workspace *workspace;
    const char **recipes; /* one for each site; NULL where it is off or cannot be swapped */
    const struct scheme **schemes; /* of those recipes */
    size_t count;                  /* of those that are on */
    const char *recipe;            /* the plan's own */
    const char *scheme;            /* the plan's, or NULL */
    const char *calibration; /* the file of calibrated values that came with the plan, or NULL */
    const char *saved_calibration; /* if not NULL, its patch names this file instead */
    enum style style;
    rule_list rules;  /* with those that patched files hold. They act on the sites that are on. */
    json_t *learned;  /* for the apply style: the plan's "paths", "groups" and "building" */
    bool reverts_all; /* its patch also takes out what belongs to no site of the workspace */

    text_list texts; /* recipes that it owns */

    /* By site, or NULL: offered to a search, which leaves out what the baseline shows precise. */
    bool *is_offered;
};

/* The first has no site on, and no rules. Both may outlive the other, but not its plan. */
void selection_empty(struct selection *out, const struct selection *like);
void selection_copy(struct selection *out, const struct selection *selection);
void selection_free(struct selection *selection);

/* A copy of a recipe that lives as long as the selection. NULL gives NULL. */
const char *selection_keep_text(struct selection *selection, const char *text);

/* NULL switches the site off. The recipe is borrowed. */
void selection_set(struct selection *selection, size_t site, const char *recipe);

/* NULL where the site is off, or a rule switches that layer off. */
static inline const char *selection_layer_recipe(const struct selection *selection, size_t site,
                                                 const char *path)
{
    return recipe_under_rule(rules_find(&selection->rules, site, path), selection->recipes[site]);
}

/* The scheme of that recipe, or NULL. */
const struct scheme *selection_layer_scheme(const struct selection *selection, size_t site,
                                            const char *path);

/* Whether something holds for the recipe of any site or rule. */
bool selection_has(const struct selection *selection, bool (*holds)(const char *recipe));

/* Whether any of those recipes needs calibrated values. */
bool selection_needs_calibration(const struct selection *selection);

/* All that a patch says of one site. Equal swaps are written alike. */
struct swap {
    char *recipe;    /* NULL where the site is not swapped */
    rule_list rules; /* those that can make a difference, each with its recipe, for ALL_SITES */

    /* choose_for_file fills these in, for recipes that need them. They make no swap differ. */
    char *calibration; /* relative to the patched file, or absolute */
    char *site;        /* its id, where a module path alone does not tell whose scales are meant */
};

/* What a selection wants, and what the file on disk has. */
void swap_selected(struct swap *out, const struct selection *selection, size_t site);
void swap_written(struct swap *out, struct site_ref ref);

bool same_swap(const struct swap *a, const struct swap *b);
void swap_free(struct swap *swap);

/* Short text that is the same for selections whose patches are. */
NEVER_NULL char *selection_fingerprint(const struct selection *selection);

#endif
