/* What should become of the sites of one file. */
#ifndef REWRITE_CHOICE_H
#define REWRITE_CHOICE_H

#include "site.h"

enum style {
    STYLE_FP8SWAP,
    STYLE_APPLY, /* it writes no swaps, but lines that apply a plan */
    STYLE_MPEMU,
    STYLE_OVERLAY, /* for the worker: a "recipe" is a site's number, and no line is added */
};

extern const char *const style_names[STYLE_OVERLAY];

/* How a project lays its code out. Zeroed, it has no preferences. */
struct code_layout {
    int line_limit;
    int lines_after_imports;
    bool mixes_imports;           /* isort's force_sort_within_sections */
    const text_list *own_modules; /* the top-level names of its first-party imports, or NULL */
};

/* A site of an installed package, for a file of the user's to swap. All is borrowed. */
struct installed_swap {
    const char *id;
    const char *text;
    uint32_t repeat;
    const char *recipe;
    layer_rule_list rules;
};

typedef LIST(struct installed_swap) installed_list;

/* A line that builds the model: any of its __init__, or else of the statement that calls that. */
struct build_line {
    uint32_t number;
    bool is_in_constructor;
};

/* The state that a file should be brought to. */
struct choice {
    enum style style;
    const char *const *recipes; /* one for each site, NULL where it is off; or NULL for all off */
    uint32_t first_wrapper;     /* where the mpemu style starts numbering */

    /* One list for each site, or NULL for no rules. Wrappers and overlays take none. */
    const layer_rule_list *rules;

    const installed_list *installed; /* in place of those that it has; or NULL to leave them */
    struct build_line applies_at;    /* where to add the lines of the apply style, or zeros */
    bool drops_apply;                /* takes those lines out */
    struct code_layout layout;
};

/* The recipe that a site should end up with, or NULL. */
static inline const char *chosen_recipe(const struct choice *choice, size_t site)
{
    return choice->recipes ? choice->recipes[site] : NULL;
}

/* The rules that it should end up with. */
const layer_rule_list *chosen_rules(const struct choice *choice, size_t site);

#endif
