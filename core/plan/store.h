/* Plans as files. docs/formats.md describes them. */
#ifndef CORE_STORE_H
#define CORE_STORE_H

#include "plan.h"

/* A plan's decisions at one moment, for a job to write while the plan moves on. */
struct plan_copy {
    const struct workspace *workspace;
    const char **choices;
    const char *recipe;
    enum style style;
    struct json_t *lost;
    bool only_changes; /* leaves out the swaps that the files already have */
};

void plan_copy(struct plan_copy *out, const struct plan *plan, bool only_changes);
void plan_copy_free(struct plan_copy *copy);

/* Appends the JSON text, with one site a line so that it reads well in a diff. */
void plan_serialise(struct buffer *out, const struct plan_copy *copy);

/* What an exported file holds. */
struct json_t *plan_to_json(const struct plan *plan);
int plan_export(const struct plan *plan, const char *path);

/*
 * Applies a plan file, without committing. Sites that have moved are found again; for each that
 * is lost, a message is appended to `lost`. A file that cannot be read changes nothing.
 */
int plan_import(text_list *lost, struct plan *plan, const char *path);

/* The same, from what plan_to_json gave. */
int plan_apply(text_list *lost, struct plan *plan, const struct json_t *root);

/* The same, from the plan of an earlier scan of the same code. */
void plan_carry_over(text_list *lost, struct plan *plan, const struct plan *earlier);

#endif
