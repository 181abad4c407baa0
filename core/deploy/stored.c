#include "stored.h"

#include "core/plan/layer_rules.h"
#include "roles.h"

/* A module's other sites, such as its adds, are no part of the checkpoint. */
static const char *stored_recipe(struct site_ref ref, const struct layer *layer,
                                 const struct trace *baseline)
{
    const char *recipe = json_string_value(json_object_get(baseline->stored_recipes, layer->path));

    return recipe && layer_role(ref, layer) != LAYER_WEIGHTLESS ? recipe : NULL;
}

static int select_site(struct plan *plan, size_t site, const struct trace *baseline)
{
    struct site_ref ref = workspace_site(plan->workspace, site);
    layer_choices layers = {0};
    int status = 0;

    each_item (layer, &baseline->sites[site].layers) {
        const char *recipe = stored_recipe(ref, layer, baseline);

        if (recipe && (status = plan_intern(&recipe, plan, recipe)) < 0)
            break;
        if (recipe && !recipe_rounds_kind(recipe, ref.site->kind))
            recipe = NULL;

        const struct scheme *scheme = scheme_of_recipe(recipe);
        if (scheme && !plan->scheme) {
            plan_set_scheme(plan, scheme->name);
            plan_set_recipe(plan, recipe);
        }
        list_push(&layers, (struct layer_choice){layer->path, recipe});
    }

    if (status == 0 && layers.count && !site_obstacle(ref, plan->style))
        plan_choose_layers(plan, site, &layers);
    free(layers.items);
    return status;
}

int plan_use_stored(struct plan *plan, const struct trace *baseline)
{
    plan_clear(plan);
    for (size_t site = 0; site < baseline->site_count; site++)
        if (select_site(plan, site, baseline) < 0)
            return -1;
    return 0;
}
