/* The inside of a runner: one lane for each worker that it may have. */
#ifndef CORE_LANES_H
#define CORE_LANES_H

#include "core/patch/patch.h"
#include "runner.h"
#include "trial_store.h"
#include "worker.h"

struct lane {
    struct worker *worker;
    struct selection loaded_with; /* what was on while the worker loaded; or zeroed */
    bool was_lost;  /* its last failure was the worker's death, not the evaluator's error */
    double seconds; /* that its last evaluation took, or 0 */
    json_t *ahead;  /* the trials that will follow its next one, to be run with it; or NULL */
    bool is_quiet;
    bool saw_change; /* of the model or its data, so that the baseline no longer holds */
};

struct runner {
    const struct workspace *workspace;
    const struct run_options *options;
    char *python;
    char *scratch;
    char *device; /* that the baseline ran on */
    char *device_name;
    struct stamp evaluator_stamp;

    /* Known from the baseline. */
    struct trace *trace;
    metric_list metrics;
    bool *is_instrumented; /* by site, like the next */
    bool *is_early;        /* it acts while the model loads, so switching it means loading again */
    bool repeats;
    bool is_cold; /* by its nature: each evaluation is a new process */
    bool has_holdout;
    size_t plans_at_once; /* that one pass over a streamed model can serve */
    bool found_packages;
    char *digest;               /* of the baseline's outputs */
    char *computed;             /* a digest of the weights and the inputs behind them */
    struct trial_store *trials; /* NULL until there is a search */
    size_t reused_trials;
    char *store_problem; /* why trials could not be stored, or NULL */

    struct lane *lanes;
    int lane_count;
};

void lane_stop(struct lane *lane);

/* Starts a worker that runs the patch, or for NULL, the instrumented code. The caller frees the
 * reply. */
int lane_load(json_t **reply, struct runner *runner, struct lane *lane, const struct patch *patch,
              struct job *job);

/* Like worker_call. After a failure the lane has no worker. */
int lane_call(json_t **reply, struct lane *lane, json_t *request, struct job *job);

/* Needs a baseline. Different lanes may do this at once. */
int lane_run(struct result **out, struct runner *runner, struct lane *lane,
             const struct selection *selection, unsigned extras, struct job *job);

/* Like lane_call in the first lane, for a request that is answered from the plain model. */
int runner_ask(json_t **reply, struct runner *runner, const struct selection *selection,
               json_t *request, struct job *job);

#endif
