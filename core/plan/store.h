/* Plans as files. docs/formats.md describes them. store.c writes them, and restore.c reads. */
#ifndef CORE_STORE_H
#define CORE_STORE_H

#include "plan.h"

#define PLAN_FORMAT "fp8swap-plan"

enum {
    PLAN_VERSION = 2
};

/* A plan's decisions at one moment, for a job to write while the plan moves on. */
struct plan_copy {
    const struct workspace *workspace;
    const char **choices;
    size_t site_count;
    rule_list rules;
    const char *recipe;
    const char *scheme;
    const char *calibration; /* the name of the file of calibrated values, or NULL */
    enum style style;
    json_t *lost;
    json_t *paths;
    json_t *groups;
    bool only_changes; /* leaves out the swaps that the files already have */
};

void plan_copy(struct plan_copy *out, const struct plan *plan, bool only_changes);
void plan_copy_free(struct plan_copy *copy);

/* Appends the JSON text, with one site or rule a line so that it reads well in a diff. */
void plan_serialise(struct buffer *out, const struct plan_copy *copy);

/* The model that a workspace's plan and runs belong to. It is "" for the demo, and with none. */
NEVER_NULL char *plan_owner(const struct workspace *workspace);

/* Whether two objects agree in each of the keys, which end with NULL. */
bool same_members(const json_t *a, const json_t *b, const char *const *keys);

/* Whether two of what plan_to_json gives swap the same sites in the same way. */
bool same_stored_decisions(const json_t *a, const json_t *b);

/* What an exported file holds, but for the name of its calibrated values. */
json_t *plan_to_json(const struct plan *plan);

/* The file for the calibrated values of a plan or a patch: NAME.calibration.safetensors. */
NEVER_NULL char *calibration_beside(const char *path);

/* Whether a selection needs such a file, and it can be had: from the model, or with the plan. */
bool has_calibration_to_save(const struct selection *selection);

/* If so, the plan names calibration_beside(path), which runner_save_calibration writes. */
int plan_export(const struct plan *plan, const char *path);

/*
 * Applies a plan file, without committing. Sites that have moved are found again; for each that
 * is lost, a message is appended to `lost`. A file that cannot be read changes nothing.
 */
int plan_import(text_list *lost, struct plan *plan, const char *path);

/* The same, from what plan_to_json gave. */
int plan_apply(text_list *lost, struct plan *plan, const json_t *root);

/* Gives each lost site's decision to its suggestion in nearest.h. Returns how many; no commit. */
size_t plan_accept_nearest(struct plan *plan);

/* Gives a new plan the decisions, undo and redo of one from an earlier scan of the same code. */
void plan_carry_over(text_list *lost, struct plan *plan, const struct plan *earlier);

/* Looks for the lost sites again, after the workspace has grown. It is no step of undo. */
void plan_find_lost(text_list *lost, struct plan *plan);

#endif
