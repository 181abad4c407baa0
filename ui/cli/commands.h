/* The headless commands, and the start that they share. */
#ifndef UI_COMMANDS_H
#define UI_COMMANDS_H

#include "ui/options.h"

#define DEFAULT_SELECTION "kind:linear,matmul,attention"

enum exit_code scan_command(const struct options *options);
enum exit_code patch_command(const struct options *options);
enum exit_code run_command(const struct options *options);
enum exit_code doctor_command(const struct options *options);

struct batch {
    const struct options *options;
    struct workspace *workspace;
    struct plan *plan;
    struct runner *runner; /* if there is an evaluator */
    struct selection selection;
};

/* Opens the targets, and measures the baseline if a filter needs that. Close it either way. */
int batch_open(struct batch *out, const struct options *options);

/* Applies the options to the plan, and fills in the selection. */
int batch_select(struct batch *batch);

const struct trace *batch_trace(const struct batch *batch);

/* Closes the batch, and reports a failure if `status` is one. */
enum exit_code batch_close(struct batch *batch, int status);

#endif
