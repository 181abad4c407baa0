/* The user's decisions about a workspace: which sites are on, with which recipes and rules. */
#ifndef CORE_PLAN_H
#define CORE_PLAN_H

#include "selection.h"

/*
 * A decision for one site. Besides these, it can be a recipe of the site's own: a string from
 * plan_intern, which lives as long as the plan.
 */
#define SITE_OFF NULL
extern const char SITE_ON[];         /* with the plan's recipe, whatever that is at the time */
extern const char SITE_AS_WRITTEN[]; /* with the recipe and rules that its file holds */

struct decision {
    size_t site;
    const char *choice;
};

/* What one step of undo puts back. */
struct revision {
    LIST(struct decision) decisions;
    rule_list rules;
    const char *recipe;
    const char *scheme;
    enum style style;
};

typedef LIST(struct revision) revision_list;

struct plan {
    const struct workspace *workspace;
    LIST(const char *) choices; /* one for each site */
    rule_list rules;            /* to read; change them with the functions below */
    const char *recipe;
    const char *scheme;      /* the name of one, or NULL */
    const char *calibration; /* the file of values that an imported plan named, or NULL */
    enum style style;
    unsigned long generation; /* grows with every change */

    LIST(struct swap *) written; /* for each site, what its file holds; or NULL */
    json_t *lost;     /* stored entries that match no site now, kept for when they do again */
    json_t *paths;    /* by site id: the module paths that it is known to run in */
    json_t *groups;   /* lists of the paths of layers that are known to take the same tensor */
    json_t *building; /* as in the baseline's trace, or NULL */
    text_list interned;
    struct revision pending;
    revision_list undo;
    revision_list redo;
};

NEVER_NULL struct plan *plan_new(const struct workspace *workspace);
void plan_free(struct plan *plan);

/* Takes in the workspace's new sites. Those that their file already swaps start out on. */
void plan_catch_up(struct plan *plan);

/* Checks a recipe, and gives its canonical text, which lives as long as the plan. */
int plan_intern(const char **out, struct plan *plan, const char *recipe);

/* A copy of any text that lives as long as the plan. NULL gives NULL. */
const char *plan_keep_text(struct plan *plan, const char *text);

/*
 * Changes gather until plan_commit, and are then undone together. A blocked site stays as it is.
 * A site that is switched off loses its own rules. A recipe's skip= and only= become rules.
 */
void plan_set(struct plan *plan, size_t site, const char *choice);
void plan_switch(struct plan *plan, size_t site, bool on);
void plan_set_style(struct plan *plan, enum style style);
void plan_set_scheme(struct plan *plan, const char *name);

/* The first is for the sites that are SITE_ON. The second makes every site that is on so. */
void plan_set_recipe(struct plan *plan, const char *interned);
void plan_use_recipe(struct plan *plan, const char *interned);

/* A rule is copied, and becomes the last. rules.h makes them from text. */
void plan_add_rule(struct plan *plan, const struct rule *rule);
void plan_add_rules(struct plan *plan, const rule_list *rules);
void plan_remove_rule(struct plan *plan, size_t index);

/* Takes away the rules that are for one site alone, or for ALL_SITES those that are for all. */
void plan_remove_rules_of(struct plan *plan, size_t site);

/* Notes the module paths that a site runs in, for the plan's files. It is no change. */
void plan_set_paths(struct plan *plan, size_t site, const text_list *paths);

/* Puts every site as its file has it, and forgets the rules, the scheme and the lost sites. */
void plan_reset(struct plan *plan);

/* The same, but switches every site off. */
void plan_clear(struct plan *plan);

/* Makes the plan that selection, without committing. */
void plan_adopt(struct plan *plan, const struct selection *selection);

/* undo.c. Like plan_commit, for changes that only restore a state: they cannot be undone. */
void plan_settle(struct plan *plan);

/* These three return whether anything changed. */
bool plan_commit(struct plan *plan);
bool plan_undo(struct plan *plan);
bool plan_redo(struct plan *plan);

static inline bool plan_is_on(const struct plan *plan, size_t site)
{
    return plan->choices.items[site] != SITE_OFF;
}

/* A site's own recipe, which holds in each layer that no rule matches; or NULL if it is off. */
const char *plan_recipe_of(const struct plan *plan, size_t site);

/* Its recipe in one layer, or NULL if it is off there. It is valid until the plan changes. */
const char *plan_layer_recipe(const struct plan *plan, size_t site, const char *path);

size_t plan_count(const struct plan *plan);

/* The selection borrows the plan's recipes, so the plan must outlive it. */
void plan_select(struct selection *out, const struct plan *plan);

/* One message for each site that is on, but that the plan's style cannot write. */
void plan_list_unwritable(text_list *out, const struct plan *plan);

#endif
