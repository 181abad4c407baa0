#include "candidates.h"

#include "core/plan/layer_rules.h"
#include "core/results/precise.h"

void offer_sites(struct selection *out, const struct plan *plan, const site_list *sites)
{
    plan_select(out, plan);
    for (size_t site = 0; site < plan->choices.count; site++)
        selection_set(out, site, NULL);
    out->is_offered = allocate(plan->choices.count, sizeof *out->is_offered);

    each_item (site, sites) {
        struct site_ref ref = workspace_site(plan->workspace, *site);
        const char *own = plan_recipe_of(plan, *site);

        out->is_offered[*site] =
            !own && ref.site->kind != KIND_ADD && !site_obstacle(ref, plan->style);
        selection_set(out, *site, out->is_offered[*site] ? plan->recipe : own);
    }
}

int settle_candidates(struct selection *out, struct runner *runner,
                      const struct selection *selection, const char *verb, struct job *job)
{
    selection_copy(out, selection);
    if (runner_prepare(runner, selection, job) < 0)
        return -1;

    const struct trace *baseline = runner_trace(runner);
    for (size_t site = 0; site < baseline->site_count; site++) {
        struct site_ref ref = workspace_site(selection->workspace, site);
        bool is_offered = selection->is_offered && selection->is_offered[site];
        bool has_layer_on = false;
        bool has_precise = false;
        layer_choices layers = {0};

        each_item (layer, &baseline->sites[site].layers) {
            bool is_out = is_offered && layer_precise(ref, layer);
            const char *recipe = selection_layer_recipe(selection, site, layer->path);

            list_push(&layers, (struct layer_choice){layer->path, is_out ? NULL : recipe});
            has_layer_on |= layer->calls && recipe;
            has_precise |= is_out;
        }

        if (!has_layer_on)
            selection_set(out, site, NULL);
        else if (has_precise)
            selection_choose_layers(out, site, &layers);
        free(layers.items);
    }

    if (out->count)
        return 0;
    return fail("None of these sites ran on floating tensors%s, so there is nothing to %s. The "
                "filter ran:yes lists the sites that did.",
                selection->rules.count ? " in a layer that the rules leave on" : "", verb);
}
