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
void close_session(struct app *app);

/* True, and the action is put off until later, while a scan is under way. */
bool must_wait_for_scan(struct app *app, enum action action);

/* measuring.c */
handler start_run, start_verify;
void load_model(struct app *app);

/* keeping.c */
handler save_patch, copy_patch, write_patch, commit_patch, revert_files;

/* planning.c */
handler set_recipe, switch_style, undo, redo, clear_plan, export_plan, import_plan;

/* editing.c */
void edit_source(struct app *app, const struct source_file *file, uint32_t line);

/* dispatch.c */
handler set_theme;

#endif
