/* Every finished run, kept as a numbered file. docs/formats.md describes them. */
#ifndef CORE_HISTORY_H
#define CORE_HISTORY_H

#include "history_files.h"
#include "result.h"

struct kept_run {
    long number; /* 0 if it could not be stored */
    char *time;  /* in UTC, as ISO 8601 */
    char *workspace_name;
    char *model; /* as plan_owner gives it */
    char *program_version;
    text_list arguments; /* of `fp8swap run`, for the code and the evaluator */
    json_t *plan;
    struct result *result;
};

typedef LIST(struct kept_run) run_list;

/* Takes over the result and the plan. The run is made even if storing it fails. */
int history_keep(struct kept_run *out, const struct workspace *workspace, struct result *result,
                 json_t *plan);

/* The same without storing it, so it has no number. */
void history_describe(struct kept_run *out, const struct workspace *workspace,
                      struct result *result, json_t *plan);

/* The latest runs, the oldest first; of one workspace and its model, or for NULL of all. They are
 * without their layers. */
void history_list(run_list *out, text_list *notices, const struct workspace *workspace);

/* The newest run of the plan's code and model that measured exactly that plan. */
bool history_find_plan(struct kept_run *out, const struct plan *plan);

int history_find(struct kept_run *out, const char *number);
void kept_run_free(struct kept_run *run);

#endif
