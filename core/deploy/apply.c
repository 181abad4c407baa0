#include "apply.h"

#include "core/plan/layer_rules.h"
#include "roles.h"

static void select_projections(struct selection *out, size_t site, const struct trace *baseline)
{
    struct site_ref ref = workspace_site(out->workspace, site);
    layer_choices layers = {0};

    each_item (layer, &baseline->sites[site].layers) {
        bool is_on = layer->calls && is_projection(layer_role(ref, layer));

        list_push(&layers, (struct layer_choice){layer->path, is_on ? out->recipe : NULL});
    }
    if (layers.count && !site_obstacle(ref, out->style))
        selection_choose_layers(out, site, &layers);
    free(layers.items);
}

bool engines_serve(const struct workspace *workspace, const struct trace *baseline)
{
    double lead = 0;

    for (size_t site = 0; site < baseline->site_count; site++) {
        each_item (layer, &baseline->sites[site].layers) {
            enum layer_role role = layer_role(workspace_site(workspace, site), layer);

            if (role == LAYER_PROJECTION)
                lead += layer->flops;
            else if (role == LAYER_UNUSUAL_PROJECTION || role == LAYER_CONVOLUTION)
                lead -= layer->flops;
        }
    }
    return lead > 0;
}

static bool holds_kv_cache(const struct workspace *workspace, size_t site, const char *recipe)
{
    return recipe && workspace_site(workspace, site).site->kind == KIND_ATTENTION &&
           is_kv_cache(recipe);
}

int select_scheme(struct selection *out, const struct scheme *scheme, const char *recipe,
                  const struct selection *earlier, const struct trace *baseline)
{
    selection_empty(out, earlier);
    out->scheme = scheme->name;
    out->recipe = selection_keep_text(out, recipe);

    for (size_t site = 0; site < baseline->site_count; site++)
        select_projections(out, site, baseline);
    if (!out->count)
        return fail("The scheme %s selects a model's projections, but no site here ran one. Open "
                    "the code that builds the model's nn.Linear layers.",
                    scheme->name);

    for (size_t site = 0; site < baseline->site_count; site++)
        if (!out->recipes[site] && holds_kv_cache(out->workspace, site, earlier->recipes[site]))
            selection_set(out, site, selection_keep_text(out, earlier->recipes[site]));
    each_item (rule, &earlier->rules)
        if (rule->site == ALL_SITES)
            rules_add(&out->rules, rule);
    return 0;
}

int plan_use_scheme(struct plan *plan, const struct scheme *scheme,
                    const struct scheme_options *options, const struct trace *baseline)
{
    struct selection earlier;
    struct selection chosen;
    char *recipe = NULL;

    if (recipe_with_options(&recipe, scheme->recipe, options) < 0)
        return -1;

    plan_select(&earlier, plan);
    int status = select_scheme(&chosen, scheme, recipe, &earlier, baseline);
    if (status == 0) {
        plan_set_recipe(plan, plan_keep_text(plan, recipe));
        plan_adopt(plan, &chosen);
    }
    if (status == 0 && options->kv_cache)
        status = plan_set_kv_cache(plan, options->kv_cache, baseline);

    selection_free(&chosen);
    selection_free(&earlier);
    free(recipe);
    return status;
}

/* A site that rounds more than K and V keeps doing so. */
static int add_kv_cache(struct plan *plan, size_t site, const char *scales)
{
    char *recipe = NULL;
    int status = recipe_with_kv_cache(&recipe, plan_recipe_of(plan, site), scales);

    if (status == 0)
        plan_set(plan, site, plan_keep_text(plan, recipe));
    free(recipe);
    return status;
}

static bool has_static_keys(const struct plan *plan, size_t site)
{
    const char *text = plan_recipe_of(plan, site);

    return text && workspace_site(plan->workspace, site).site->kind == KIND_ATTENTION &&
           cast_in(text, FP8EMU_KEY).amax == FP8EMU_AMAX_STATIC;
}

int plan_set_kv_cache(struct plan *plan, const char *scales, const struct trace *baseline)
{
    size_t count = 0;

    for (size_t site = 0; site < baseline->site_count; site++) {
        struct site_ref ref = workspace_site(plan->workspace, site);

        if (!scales && has_static_keys(plan, site))
            plan_set(plan, site, is_kv_cache(plan_recipe_of(plan, site)) ? SITE_OFF : SITE_ON);
        if (!scales || ref.site->kind != KIND_ATTENTION || !trace_calls(baseline, site) ||
            site_obstacle(ref, plan->style))
            continue;

        if (has_latent_attention(baseline))
            return fail("This model has latent attention, for which engines cache the latent and "
                        "not K and V. fp8swap cannot emulate that cache. Leave out --kv-cache.");
        if (add_kv_cache(plan, site, scales) < 0)
            return -1;
        count++;
    }
    if (scales && !count)
        return fail("The KV cache is emulated at attention sites, such as "
                    "F.scaled_dot_product_attention, but none ran. This model has no attention, or "
                    "spells it out as two products.");
    return 0;
}

bool plan_has_kv_cache(const struct plan *plan)
{
    for (size_t site = 0; site < plan->choices.count; site++)
        if (has_static_keys(plan, site))
            return true;
    return false;
}
