/* Each layer's share of the estimated harm, and the delta that is predicted for the plan. */
#ifndef UI_HARM_H
#define UI_HARM_H

#include "core/plan/plan.h"
#include "core/results/estimates.h"

/*
 * Shares are of the plan's own harm. While nothing is on, they are of the
 * harm that all would do. Zeroed, nothing is estimated.
 */
struct harm {
    const struct estimates *estimates;
    const struct plan *plan;
    double total;
    double mean;     /* of the shares of the layers that count */
    bool counts_all; /* and not only those that are on */
    double *by_site; /* NaN for a site that does not count */
    struct prediction prediction;
};

/* `selection` is the plan's. Weigh it anew whenever the plan has changed. */
void harm_weigh(struct harm *out, const struct estimates *estimates, const struct plan *plan,
                const struct selection *selection, const struct trace *baseline);
void harm_free(struct harm *harm);

/* NaN if it was not estimated under its recipe. For a layer that is off, it is what it would add.
 */
double layer_harm_share(const struct harm *harm, size_t site, const char *path);
double site_harm_share(const struct harm *harm, size_t site);

/* A sum in which NaN stands for nothing. */
double add_shares(double sum, double share);

#endif
