#include "harm.h"

#include <math.h>

/* A layer that made a NaN or an infinity outweighs all others, and shares still add up. */
#define GREATEST_HARM 1e30

static double layer_harm(const struct harm *harm, size_t site, const char *path)
{
    const char *recipe = plan_layer_recipe(harm->plan, site, path);

    recipe = recipe ? recipe : plan_recipe_of(harm->plan, site);
    double value =
        estimated_harm(harm->estimates, site, path, recipe ? recipe : harm->plan->recipe);
    return isinf(value) ? GREATEST_HARM : value;
}

static double share_of(const struct harm *harm, double value)
{
    return harm->total > 0 ? value / harm->total : value;
}

double add_shares(double sum, double share)
{
    return isnan(sum) ? share : isnan(share) ? sum : sum + share;
}

/* Returns how many layers count. */
static size_t add_up(struct harm *harm, const struct trace *baseline)
{
    size_t count = 0;

    for (size_t site = 0; site < baseline->site_count; site++) {
        harm->by_site[site] = NAN;
        each_item (layer, &baseline->sites[site].layers) {
            bool counts = harm->counts_all || plan_layer_recipe(harm->plan, site, layer->path);
            double value = counts ? layer_harm(harm, site, layer->path) : NAN;

            harm->by_site[site] = add_shares(harm->by_site[site], value);
            count += !isnan(value);
        }
        harm->total = add_shares(harm->total, harm->by_site[site]);
    }
    return count;
}

void harm_weigh(struct harm *out, const struct estimates *estimates, const struct plan *plan,
                const struct selection *selection, const struct trace *baseline)
{
    *out = (struct harm){.estimates = estimates,
                         .plan = plan,
                         .counts_all = !selection->count,
                         .by_site = allocate(baseline->site_count, sizeof *out->by_site),
                         .prediction = predict_delta(estimates, selection, baseline)};

    size_t count = add_up(out, baseline);

    /* Shares among the few layers whose fixes happen to be the new recipe would mislead. */
    if (out->prediction.unknown_count > count) {
        harm_free(out);
        return;
    }
    out->mean = count ? 1.0 / (double)count : NAN;
}

void harm_free(struct harm *harm)
{
    free(harm->by_site);
    *harm = (struct harm){0};
}

double layer_harm_share(const struct harm *harm, size_t site, const char *path)
{
    return harm->estimates ? share_of(harm, layer_harm(harm, site, path)) : NAN;
}

double site_harm_share(const struct harm *harm, size_t site)
{
    return harm->estimates ? share_of(harm, harm->by_site[site]) : NAN;
}
