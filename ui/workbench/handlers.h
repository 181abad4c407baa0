/* What the actions do that belong to no one view. Each has the signature of a handler. */
#ifndef UI_HANDLERS_H
#define UI_HANDLERS_H

#include "app.h"

/* `argument` is NULL unless the action takes one, or has been confirmed. */
typedef void handler(struct app *app, const char *argument);

/* opening.c */
handler open_target, open_demo, rescan, update_clone, choose_evaluator;
void open_request(struct app *app, const struct open_request *request, bool is_launch);

/* The files now hold the plan's swaps, so it starts afresh from them. */
void rescan_after_writing(struct app *app);

/* Takes in what the scan has found since the last frame. */
void follow_scan(struct app *app);

/* True, and the action is put off until later, while a scan is under way. */
bool must_wait_for_scan(struct app *app, enum action action);

/* session.c. Retiring stops all that uses the session, and hands it over; closing also frees it. */
void begin_session(struct app *app, struct workspace *workspace);
struct session retire_session(struct app *app);
void free_session(struct session session);
void close_session(struct app *app);

/* measuring.c */
handler start_run, start_verify;
void load_model(struct app *app);

/* False, and the action is put off or an evaluator asked for, until the model is free to run. */
bool claim_model(struct app *app, enum action action, const char *argument);

/* For the conclusion of any task on the model. The first takes over the result and the plan. */
void record_run(struct app *app, struct result *result, json_t *plan, unsigned long generation,
                const char *error);
void settle_model(struct app *app, const char *error);
bool is_worth_recording(const struct app *app, const char *error);
void forget_runs(struct app *app);

/* searching.c */
handler rank_sites, rank_layers, rank_recipes, tune_sites;

/* keeping.c */
handler save_patch, copy_patch, write_patch, commit_patch, revert_files;

/* planning.c */
handler set_recipe, set_row_recipe, skip_paths, switch_style, undo, redo, clear_plan, export_plan,
    import_plan;

/* The sites that an action on "this" site means, in whichever view is shown. */
void current_sites(site_list *out, const struct app *app);

/* editing.c */
void edit_source(struct app *app, const struct source_file *file, uint32_t line);

/* dispatch.c */
handler set_theme;

#endif
