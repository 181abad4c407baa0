/* The table of actions, and what its rows name. */
#ifndef UI_HANDLERS_H
#define UI_HANDLERS_H

#include "app.h"

/* One use of an action. */
struct call {
    enum action action;
    const char *argument; /* NULL unless it was typed */
    bool is_confirmed;    /* the user has said yes to its question */
};

typedef void handler(struct app *app, struct call call);

/* What an action's prompt starts with. The caller frees it. */
typedef char *suggester(const struct app *app, enum action action);

struct action_row {
    struct action_info info;
    handler *handle; /* NULL for an action that only moves through a view, or changes its look */
    enum action_group group;
    const char *heading; /* begins a section of the help */
    bool needs_model;    /* while that is busy, the action waits */

    struct question question; /* has a label if the action takes an argument */
    const char *suggestion;
    suggester *suggest;
};

/* actions.c */
extern const struct action_row actions[ACTION_COUNT];

/* dispatch.c */
handler run_command_line, go_back, cancel, quit;
completer complete_command;

handler *handler_of(enum action action);

/* For an action that a view may give a meaning of its own. */
bool view_takes(struct app *app, struct call call);

/* tabs.c */
handler show_tab, next_tab, inspect_target;

/* asking.c */
void ask_for_argument(struct app *app, enum action action);
void answer_prompt(struct app *app, const struct input *input);

/* Opens the prompt again on an argument that was refused, with the last error beneath. */
void ask_again(struct app *app, struct call call);

/* True if the user has said yes already. Otherwise asks, and on a yes makes the call again. */
PRINTF_LIKE(3) bool confirmed(struct app *app, struct call call, const char *format, ...);

/* The same, but it asks only if there is a file at `path`. */
bool may_replace(struct app *app, struct call call, const char *path);

/* preferences.c */
handler choose_theme, choose_gpu, switch_mouse, redraw, suspend;
void set_theme(struct app *app, const char *name);

/* opening.c */
handler open_target, open_demo, rescan;
void open_recent(struct app *app, const struct recent *recent);
void open_at_launch(struct app *app);

/* Opens other code, and loads its model. */
void open_with_model(struct app *app, const struct open_request *request);

/* Scans the open code again with another evaluator: a file, or else these settings. */
void change_evaluator(struct app *app, const char *file, const struct eval_settings *settings,
                      bool runs);

/* The files now hold the plan's swaps, so it starts afresh from them. */
void rescan_after_writing(struct app *app);

/* Opens the code again if the baseline has shown sites in installed packages. */
bool take_in_packages(struct app *app);

/* Asks a job from before to stop, if the code that is being opened waits for one. */
bool cancel_followed(struct app *app);

/* Takes in what the scan has found since the last frame. */
void follow_scan(struct app *app);

/* True, and the action is put off until later, while a scan is under way. */
bool must_wait_for_scan(struct app *app, struct call call);
void put_off(struct app *app, struct call call);

/* evaluating.c */
handler choose_model, choose_command, choose_file, write_evaluator, change_setting, change_option;
suggester suggest_model, suggest_command;
completer complete_script, complete_evaluator;

/* opened.c. Retiring stops all that uses the code, and hands it over; closing also frees it. */
void begin_code(struct app *app, struct workspace *workspace);
struct opened retire_code(struct app *app);
void free_code(struct opened opened);
void close_code(struct app *app);

/* The session's selection, and the objections to it, follow the plan and the baseline. */
void update_selection(struct app *app);
void forget_selection(struct app *app);

/* background.c: the jobs that only fill a view. */
void build_shown_patch(struct app *app);
void forget_shown_patch(struct app *app);
void queue_experiment(struct app *app, struct effect effect);
void follow_background(struct app *app);
void stop_background(struct app *app);

/* measuring.c */
handler start_run;
void load_model(struct app *app);

/* False, and the action is put off or an evaluator asked for, until the model is free to run. */
bool claim_model(struct app *app, struct call call);

/* The same for an action that only needs to know the layers, while the model may be busy. */
bool has_baseline(struct app *app, struct call call);

/* False, and it says so, until the layers are known. A kept ranking may name some before that. */
bool knows_layers(struct app *app);

/* For the conclusion of any task on the model. `error` has no message if it succeeded. */
void settle_model(struct app *app, struct error error);

/* runs.c. Takes over the result and the plan; without a result, it records the error alone. */
handler report_run;
void record_run(struct app *app, struct result *result, json_t *plan, struct error error);

/* The same for a run that is in the history already. The record is valid until the next. */
struct run_record *add_run(struct app *app, struct kept_run run, struct error error);
void forget_runs(struct app *app);
void find_current_run(struct session *session);
void restore_run(struct app *app, const struct kept_run *run);

/* The run that the view points at, or else the last; or NULL. */
const struct kept_run *run_to_report(const struct app *app);

/* Takes over the text, and shows it in Results: with a run, or for NULL alone. */
void show_outcome(struct app *app, struct run_record *run, const char *title, struct buffer *text);

/* training.c. The last three stand in for fixing.c's where the command trains. */
void follow_training(struct app *app);
void take_training_recipe(struct app *app);
void offer_cures(struct app *app);
void complete_cure(completion_list *out, const char *text, const struct app *app);
void apply_cure(struct app *app, struct call call);

/* remembering.c. `computed` is the new baseline's digest, or NULL if there is none. */
void save_findings(const struct app *app);
void restore_findings(struct app *app);
void drop_outdated_findings(struct app *app, const char *computed);

/* loop.c: concludes the jobs that have ended, and does what has waited for them. */
void follow_jobs(struct app *app);

/* detaching.c. NULL if there was nothing to finish; else the caller ends it, with `messages`. */
struct detached *finish_detached(text_list *messages, struct app *app);

/* estimating.c. `recipes` are to be covered besides each layer's own. */
void estimate_harm(struct app *app, struct call call, const char *recipes);

/* fixing.c */
handler explain_target, apply_fix;
completer complete_fix;

/* In the background, so that the map has them when it is looked at. The model must be free. */
void try_worst_fixes(struct app *app);

/* ranking.c */
handler find_harm;
completer complete_harm;
void list_searches(struct app *app);
void show_search(struct app *app, long number);

/* The shown sites, as a search takes them. */
void offer_shown(struct selection *out, const struct app *app);

/* tuning.c */
handler tune_shown;
suggester suggest_budget;

/* keeping.c */
handler save_patch, keep_patch, change_files, export_plan;
suggester suggest_patch_path;

/* exporting.c */
handler export_to_folder, export_to_torchao;
suggester suggest_checkpoint;

/* shipping.c */
handler ship;
completer complete_shipping;

/* timing.c */
handler measure_speed;

/* choosing.c */
handler toggle_target, toggle_shown, toggle_alike, filter_sites;
suggester suggest_filter;

/* What a Hugging Face model opens with: to switch all these on gives the commands' default. */
#define MODEL_FILTER "ran:yes -kind:add"

/* Leaves the filter as it is if the text has a mistake. */
int set_filter(struct app *app, const char *text);

/* planning.c */
handler set_recipe, set_target_recipe, undo, redo, clear_plan, import_plan, take_spare_plan,
    accept_nearest;
suggester suggest_recipe;

/* Says the last error, and takes back whatever the failed change had done so far. */
void abandon_change(struct app *app);

/* Appends the canonical text of each recipe between spaces. */
int read_recipes(text_list *out, const char *text);

/* After a plan has been read: says what is lost, frees that, and offers the nearest sites. */
void report_lost(struct app *app, text_list *lost);

/* What the command line asks to have selected, as one step of undo. */
void apply_launch_options(struct app *app);

/* styles.c. The prompts that save a patch offer its styles, until they close. */
handler switch_style;
void offer_styles(struct app *app);
bool chooses_style(struct app *app, const struct input *input);
void end_style_offer(struct app *app, bool keeps_choice);

/* schemes.c */
handler choose_format, use_scheme;
completer complete_plan_format, complete_scheme;
suggester suggest_format;

/* With the recipe that it was ranked with. */
void adopt_scheme(struct app *app, const struct scheme *scheme, const char *recipe);

/* Reads settings such as "fit=gptq,smooth=0.5" over the command line's. `out` borrows from `words`.
 */
int read_scheme_options(struct scheme_options *out, const struct app *app, const text_list *words,
                        size_t first);

/* rules.c */
handler add_rule, remove_rule;
completer complete_rule, list_rules;

/* editing.c */
handler edit_target;

/* Returns whether the editor ended well. */
bool edit_file(struct app *app, const char *path, uint32_t line);

#endif
