/* The trade-off that tuning found: plans from none to all, each with its saving and its delta. */
#ifndef CORE_FRONTIER_H
#define CORE_FRONTIER_H

#include "core/plan/selection.h"
#include "core/results/metric.h"

struct frontier_point {
    struct selection selection; /* for plan_adopt */
    double saving;              /* of what is maximised, as a share of the model's, from 0 to 1 */
    double flops;               /* the share of the model's matrix FLOPs that is rounded */
    double bytes_saved;         /* of weights */
    double predicted;           /* the delta of the frontier's metric, or NaN */

    bool is_measured;
    struct metric measured; /* the frontier's metric */
    bool fits;              /* it was measured within every budget */
    bool is_chosen;
};

/* Zeroed, it is empty. */
struct frontier {
    char *metric;
    double
        budget; /* the delta of that metric that is allowed, or NaN if the budget is on another */
    bool chosen_misses; /* the budget, when it was measured again or on held-out samples */
    bool saves_memory;
    LIST(struct frontier_point) points; /* by rising saving */
};

void frontier_free(struct frontier *frontier);

/* The points, as `tune --json` prints them. */
json_t *frontier_to_json(const struct frontier *frontier);

#endif
