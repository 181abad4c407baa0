#include "layers.h"

#include "base/table.h"
#include "base/text.h"
#include "core/deploy/roles.h"
#include "core/plan/layer_rules.h"
#include "core/results/precise.h"

static void set_layers_of_site(struct plan *plan, const struct trace *baseline,
                               const layer_list *layers, size_t site, const char *choice)
{
    const char *own = plan_recipe_of(plan, site);
    const char *on = own && !same_text(own, NO_RECIPE) ? own : plan->recipe;
    const char *recipe = choice == SITE_ON ? on : same_text(choice, NO_RECIPE) ? NULL : choice;
    layer_choices choices = {0};
    struct table named = {0};

    each_item (layer, layers) {
        if (layer->site == site) {
            table_add(&named, layer->path, strlen(layer->path));
            list_push(&choices, (struct layer_choice){layer->path, recipe});
        }
    }
    each_item (layer, &baseline->sites[site].layers)
        if (table_find(&named, layer->path, strlen(layer->path)) == TABLE_ABSENT)
            list_push(&choices, (struct layer_choice){layer->path,
                                                      plan_layer_recipe(plan, site, layer->path)});

    plan_choose_layers(plan, site, &choices);
    table_free(&named);
    free(choices.items);
}

void plan_set_layers(struct plan *plan, const struct trace *baseline, const layer_list *layers,
                     const char *choice)
{
    bool *is_done = allocate(plan->choices.count, sizeof *is_done);

    each_item (layer, layers) {
        if (!is_done[layer->site])
            set_layers_of_site(plan, baseline, layers, layer->site, choice);
        is_done[layer->site] = true;
    }
    free(is_done);
}

static bool is_precise(const struct plan *plan, const struct trace *baseline,
                       const struct layer_ref *ref)
{
    const struct layer *layer = activity_find(&baseline->sites[ref->site], ref->path);

    return layer && layer_precise(workspace_site(plan->workspace, ref->site), layer);
}

bool plan_toggle_layers(struct plan *plan, const struct trace *baseline, const layer_list *layers)
{
    layer_list missing = {0};
    bool all_are_precise = true;

    each_item (layer, layers)
        all_are_precise &= is_precise(plan, baseline, layer);
    each_item (layer, layers)
        if (!plan_layer_recipe(plan, layer->site, layer->path) &&
            !site_obstacle(workspace_site(plan->workspace, layer->site), plan->style) &&
            (all_are_precise || !is_precise(plan, baseline, layer)))
            list_push(&missing, *layer);

    bool on = missing.count > 0;
    plan_set_layers(plan, baseline, on ? &missing : layers, on ? SITE_ON : SITE_OFF);
    free(missing.items);
    return on;
}

void plan_leave_precise_layers(struct plan *plan, const struct trace *baseline, size_t site)
{
    if (!baseline || !plan_is_on(plan, site) || site_precise(plan->workspace, baseline, site))
        return;

    /* The rules name the precise layers alone, so that they overrule no other. */
    each_item (layer, &baseline->sites[site].layers) {
        if (!layer->precise)
            continue;

        struct rule rule = {glob_for_every_block(layer->path), NO_RECIPE, site, false, NULL};
        each_item (other, &baseline->sites[site].layers)
            if (!other->precise && rule_matches(&rule, other->path))
                replace_text(&rule.glob, glob_for_path(layer->path));
        plan_add_rule(plan, &rule);
        free(rule.glob);
    }
}

size_t plan_switch_group_on(struct plan *plan, const struct trace *baseline, const site_list *sites)
{
    size_t left_out = 0;

    each_item (site, sites) {
        if (plan_is_on(plan, *site))
            continue;
        if (site_precise(plan->workspace, baseline, *site)) {
            left_out++;
            continue;
        }

        plan_switch(plan, *site, true);
        plan_leave_precise_layers(plan, baseline, *site);
    }
    return left_out;
}

bool plan_group_is_on(const struct plan *plan, const struct trace *baseline, const site_list *sites)
{
    bool has_some = false;

    each_item (site, sites) {
        if (site_status(workspace_site(plan->workspace, *site)) == STATUS_BLOCKED)
            continue;
        if (!plan_is_on(plan, *site) && !site_precise(plan->workspace, baseline, *site))
            return false;
        has_some |= plan_is_on(plan, *site);
    }
    return has_some;
}

static void learn_groups(struct plan *plan, const struct trace *baseline)
{
    group_list groups = {0};

    json_array_clear(plan->groups);
    list_groups(&groups, plan->workspace, baseline);
    each_item (group, &groups) {
        json_t *paths = json_array();

        each_item (member, &group->members)
            json_array_append_new(paths, json_text(member->layer->path));
        if (group->is_fused && group->members.count > 1)
            json_array_append(plan->groups, paths);
        json_decref(paths);
    }
    groups_free(&groups);
}

void plan_learn_paths(struct plan *plan, const struct trace *baseline)
{
    learn_groups(plan, baseline);
    json_object_clear(plan->paths);
    json_decref(plan->building);
    plan->building = json_incref(baseline->building);

    for (size_t site = 0; site < baseline->site_count; site++) {
        text_list paths = {0};

        each_item (layer, &baseline->sites[site].layers)
            list_push(&paths, layer->path);
        if (paths.count)
            plan_set_paths(plan, site, &paths);
        free(paths.items);
    }
}
