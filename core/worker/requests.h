/* The messages that the runner sends to a worker. */
#ifndef CORE_REQUESTS_H
#define CORE_REQUESTS_H

#include "core/plan/plan.h"
#include "core/results/trace.h"
#include "core/system/json.h"

/* What an evaluation does besides giving metrics. */
enum run_extra {
    RUN_STATISTICS = 1, /* of each cast; and after a NaN, the site that made it */
    RUN_DIGEST = 2,     /* which verifying needs */
    RUN_HOLDOUT = 4,    /* on the evaluator's other samples */
};

/* `selection` is what is on while the model loads, or NULL. `device` is as in run_options. */
json_t *load_request(const struct workspace *workspace, const char *device, int lane,
                     const char *scratch, const struct selection *selection);

json_t *evaluate_request(const struct selection *selection, const struct trace *baseline,
                         unsigned extras);

/* The same members under another "op", to which the caller adds its own. */
json_t *operation_request(const char *op, const char *label, const struct selection *selection,
                          const struct trace *baseline);

/* With no switch on. */
json_t *plain_request(const char *label);

#endif
