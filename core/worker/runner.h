/*
 * Measures selections of one workspace, keeping the model loaded between runs wherever that gives
 * the same numbers as a fresh process. Use a runner from one job at a time.
 */
#ifndef CORE_RUNNER_H
#define CORE_RUNNER_H

#include "core/patch/patch.h"
#include "core/results/result.h"
#include "core/workspace/evaluator.h"
#include "requests.h"

struct run_options {
    const char *python;   /* or NULL to choose one */
    const char *device;   /* cpu, cuda or cuda:N; auto or NULL takes a GPU if there is one */
    const char *launcher; /* such as "srun --gres=gpu:1", or NULL */
    const char *log_path;
    int workers;    /* for trials; 0 is 1 */
    double timeout; /* seconds for each step, or 0 */
};

enum {
    MOST_PACKAGE_ROUNDS = 2 /* of opening a workspace again for runner_found_packages */
};

struct runner;

/* The workspace must be fully open and have an evaluator. It and the options outlive the runner. */
NEVER_NULL struct runner *runner_new(const struct workspace *workspace,
                                     const struct run_options *options);
void runner_free(struct runner *runner);

/* Loads the model and measures the baseline, unless that has been done. */
int runner_prepare(struct runner *runner, const struct selection *selection, struct job *job);

/* `extras` are of enum run_extra. */
int runner_run(struct result **out, struct runner *runner, const struct selection *selection,
               unsigned extras, struct job *job);

/* Adds the metrics on held-out samples to a result, if the evaluator has any. */
int runner_hold_out(struct result *result, struct runner *runner, const struct selection *selection,
                    struct job *job);

/* A run with statistics, and perhaps then verified. If only that fails, there is still a result. */
int runner_measure(struct result **out, struct runner *runner, const struct selection *selection,
                   bool verifies, struct job *job);

/*
 * If has_calibration_to_save, it calibrates where need be, and writes the values beside the plan or
 * patch `path`. The selection's patch then names that file.
 * `runner` is NULL where there is no evaluator.
 */
int runner_save_calibration(text_list *notes, struct runner *runner, struct selection *selection,
                            const char *path, struct job *job);

/*
 * Builds a patch that is to be written or committed, with its calibrated values in it. With a
 * runner, it fails unless the patch gives the selection's result by itself. `result` is then that
 * result, also after a failure; or NULL if there was nothing to measure.
 */
int runner_build_for_tree(struct patch *out, struct result **result, text_list *notes,
                          struct runner *runner, struct selection *selection, struct job *job);

/* Runs the exported patch in a fresh process, and updates the result's standing. */
int runner_verify(struct result *result, struct runner *runner, const struct selection *selection,
                  struct job *job);

/* Whether the baseline has shown sites in installed packages, which a new workspace would have. */
bool runner_found_packages(const struct runner *runner);

/* NULL until there is a baseline. */
struct trace *runner_trace(const struct runner *runner);

/* A digest of the weights and the inputs behind the baseline; NULL until there is one. */
const char *runner_computed(const struct runner *runner);

/* It needs a baseline. They are the baseline's against itself. */
const metric_list *runner_metrics(const struct runner *runner);

/* "cuda:0" or "cpu". It needs a baseline. */
const char *runner_device(const struct runner *runner);

bool runner_lost_worker(const struct runner *runner); /* at its last failure */
bool runner_is_warm(const struct runner *runner);

/* "NVIDIA H100" or "CPU"; NULL until the model has been loaded. */
const char *runner_device_name(const struct runner *runner);

int check_device(const char *device);

#endif
