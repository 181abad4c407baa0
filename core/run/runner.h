/*
 * Measures selections of one workspace, keeping the model loaded between runs wherever that gives
 * the same numbers as a fresh process. Use a runner from one job at a time.
 */
#ifndef CORE_RUNNER_H
#define CORE_RUNNER_H

#include "result.h"

struct run_options {
    const char *python; /* or NULL to choose one */
    const char *device; /* cpu, cuda or cuda:N; auto or NULL takes a GPU if there is one */
    const char *log_path;
    double timeout; /* seconds for each step, or 0 */
};

struct runner;

/* The workspace must be fully open and have an evaluator. It and the options outlive the runner. */
NEVER_NULL struct runner *runner_new(const struct workspace *workspace,
                                     const struct run_options *options);
void runner_free(struct runner *runner);

/* Loads the model and measures the baseline, unless that has been done. */
int runner_prepare(struct runner *runner, const struct selection *selection, struct job *job);

int runner_run(struct result **out, struct runner *runner, const struct selection *selection,
               const char *default_recipe, struct job *job);

/* Runs the exported patch in a fresh process, and updates the result's standing. */
int runner_verify(struct result *result, struct runner *runner, const struct selection *selection,
                  struct job *job);

/* NULL until there is a baseline. */
const struct trace *runner_trace(const struct runner *runner);

bool runner_is_warm(const struct runner *runner);

/* "NVIDIA H100" or "CPU"; NULL until the model has been loaded. */
const char *runner_device_name(const struct runner *runner);

int check_device(const char *device);
int check_evaluator(const char *path);

#endif
