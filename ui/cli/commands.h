/* The headless commands, and the start that they share. */
#ifndef UI_COMMANDS_H
#define UI_COMMANDS_H

#include "core/results/history.h"
#include "core/search/ranking.h"
#include "ui/options/options.h"

enum exit_code scan_command(const struct options *options);
enum exit_code patch_command(const struct options *options);
enum exit_code run_command(const struct options *options);
enum exit_code rank_command(const struct options *options);
enum exit_code explain_command(const struct options *options);
enum exit_code tune_command(const struct options *options);
enum exit_code export_command(const struct options *options);
enum exit_code runs_command(const struct options *options);
enum exit_code recipe_command(const struct options *options);
enum exit_code lab_command(const struct options *options);
enum exit_code doctor_command(const struct options *options);

struct batch {
    const struct options *options;
    struct plan_request request;
    struct workspace *workspace;
    struct plan *plan;
    struct runner *runner; /* if there is an evaluator */
    struct selection selection;
};

/* Opens the targets, and measures the baseline if that is needed. Close it either way. */
int batch_open(struct batch *out, const struct options *options);

/* Appends the sites that any --select matches; with none, those of the filter `fallback`. */
void batch_find(site_list *out, const struct batch *batch, const char *fallback);

/* Applies a request to the plan, and fills in the selection. */
int batch_apply(struct batch *batch, const struct plan_request *request);

/* The same for the options' own request. It says what was left out, and does --save-plan. */
int batch_select(struct batch *batch);

/* Opens and selects, and then does the work. It fails if there is nothing to measure. */
int batch_measure(struct batch *out, const struct options *options, job_work *work, void *argument);

/* Writes the calibrated values, if any, beside the plan or patch `path`. */
int batch_save_calibration(struct batch *batch, struct selection *selection, const char *path);

/* Does --save-plan, if it was given. */
int batch_save_plan(struct batch *batch);

const struct trace *batch_trace(const struct batch *batch);

/* Closes the batch, and reports a failure if `status` is one. */
enum exit_code batch_close(struct batch *batch, int status);

/* run.c: takes a result over, keeps it with the batch's plan, prints it and writes its report. */
int batch_present(struct kept_run *out, struct batch *batch, struct result *result);
const struct gpu *gpu_of_run(const struct kept_run *run, const struct options *options);
json_t *run_to_json(const struct kept_run *run, const struct options *options);
void print_run(const struct kept_run *run, const struct options *options);

/* rank.c: `workspace` is NULL for a kept ranking, whose sites are then named by their ids. */
void print_ranking(const struct ranking *ranking, const struct workspace *workspace, bool as_json);

#endif
