/* The user's decisions about a workspace: which sites are on, with which recipe, in which style. */
#ifndef CORE_PLAN_H
#define CORE_PLAN_H

#include "core/workspace/workspace.h"
#include "recipe.h"

/*
 * A decision for one site. Besides these two, it can be a recipe of the site's own: a string from
 * plan_intern, which lives as long as the plan.
 */
#define SITE_OFF NULL
extern const char SITE_ON[]; /* with the plan's recipe, whatever that is at the time */

struct decision {
    size_t site;
    const char *choice;
};

/* What one step of undo puts back. */
struct revision {
    LIST(struct decision) decisions;
    const char *recipe;
    enum style style;
};

struct plan {
    const struct workspace *workspace;
    LIST(const char *) choices; /* one for each site */
    const char *recipe;
    enum style style;
    unsigned long generation; /* grows with every change */

    struct json_t *lost; /* stored entries that match no site now, kept for when they do again */
    text_list interned;
    struct revision pending;
    LIST(struct revision) undo;
    LIST(struct revision) redo;
};

/* A plan at one moment, with recipes resolved. A job may use it while the plan moves on. */
struct selection {
    const struct workspace *workspace;
    const char **recipes; /* one for each site; NULL where it is off or cannot be swapped */
    size_t count;         /* of those that are on */
    const char *recipe;   /* the plan's own */
    enum style style;
};

NEVER_NULL struct plan *plan_new(const struct workspace *workspace);
void plan_free(struct plan *plan);

/* Takes in the workspace's new sites. Those that their file already swaps start out on. */
void plan_catch_up(struct plan *plan);

/* Checks a recipe, and gives its canonical text, which lives as long as the plan. */
int plan_intern(const char **out, struct plan *plan, const char *recipe);

/* Changes gather until plan_commit, and are then undone together. A blocked site stays as it is. */
void plan_set(struct plan *plan, size_t site, const char *choice);
void plan_switch(struct plan *plan, size_t site, bool on);
void plan_set_recipe(struct plan *plan, const char *interned);
void plan_set_style(struct plan *plan, enum style style);

/* Switches a site on with its recipe, or the plan's, followed by more settings such as "q=none". */
int plan_amend(struct plan *plan, size_t site, const char *settings);

/* Adds a glob of module paths to what the plan's recipe, and each site's own, skips. */
int plan_skip(struct plan *plan, const char *glob);

/* Switches a site on or off under one module path, and leaves its other paths as they are. */
int plan_switch_path(struct plan *plan, size_t site, const char *path, bool on);
bool plan_path_is_on(const struct plan *plan, size_t site, const char *path);

/* Puts every site as its file has it, and forgets the lost ones. */
void plan_reset(struct plan *plan);
void plan_forget_lost(struct plan *plan);

/* Like plan_commit, for changes that only restore an earlier state: they cannot be undone. */
void plan_settle(struct plan *plan);

/* These three return whether anything changed. */
bool plan_commit(struct plan *plan);
bool plan_undo(struct plan *plan);
bool plan_redo(struct plan *plan);

static inline bool plan_is_on(const struct plan *plan, size_t site)
{
    return plan->choices.items[site] != SITE_OFF;
}

/* The recipe that a site would be swapped with, or NULL. */
const char *plan_recipe_of(const struct plan *plan, size_t site);

size_t plan_count(const struct plan *plan);

/* The selection borrows the plan's recipes, so the plan must outlive it. */
void plan_select(struct selection *out, const struct plan *plan);
void selection_free(struct selection *selection);

/* Makes the plan that selection, without committing. */
void plan_adopt(struct plan *plan, const struct selection *selection);

/* One message for each site that is on, but that the plan's style cannot write. */
void plan_list_unwritable(text_list *out, const struct plan *plan);

#endif
