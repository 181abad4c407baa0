/* Measures each site alone, one selection under each of several recipes, or each scheme. */
#ifndef CORE_RANK_H
#define CORE_RANK_H

#include "core/results/estimates.h"
#include "core/worker/runner.h"
#include "ranking.h"

struct rank_options {
    const char *metric;       /* NULL for the evaluator's first */
    bool splits;              /* each site by its module paths */
    const text_list *recipes; /* to compare: on all sites at once, or with `splits` in each layer */

    /* If not NULL, every scheme is compared, with these options, under the selection's rules. */
    const struct scheme_options *schemes;

    bool prefers_kl; /* with no metric named, KL where there are logits: it has the least noise */
    bool estimates;  /* predicts from one backward pass, and measures only where it cannot */
};

/* Sites that never ran are left out. What was measured stays, whatever happens. */
int rank_selection(struct ranking *ranking, struct runner *runner,
                   const struct selection *selection, const struct rank_options *options,
                   struct job *job);

#endif
