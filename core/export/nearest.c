#include "check.h"

#include "base/text.h"
#include "core/deploy/roles.h"
#include "core/plan/layer_rules.h"

/* The weight's format outweighs the input's amax, and that outweighs the weight's blocks. */
static int likeness(const char *recipe, const struct scheme *scheme)
{
    struct fp8emu_description ours = cast_in(recipe, FP8EMU_FACTOR_B);
    struct fp8emu_description theirs = cast_in(scheme->recipe, FP8EMU_FACTOR_B);

    return 4 * same_text(ours.format.name, theirs.format.name) +
           2 * (cast_in(recipe, FP8EMU_FACTOR_A).amax ==
                cast_in(scheme->recipe, FP8EMU_FACTOR_A).amax) +
           (ours.block == theirs.block && ours.block_rows == theirs.block_rows &&
            ours.block_columns == theirs.block_columns);
}

/* The first scheme fits any shape, and wins a tie. */
static const struct scheme *nearest_scheme(const char *recipe, const struct layer_group *group)
{
    const struct scheme *best = schemes;
    int most = -1;

    for (const struct scheme *scheme = schemes; scheme->name; scheme++) {
        bool fits = scheme == schemes || scheme_takes(scheme, &group->members, group->is_fused);
        int score = fits ? likeness(recipe, scheme) : -1;

        best = score > most ? scheme : best;
        most = MAX(most, score);
    }
    return best;
}

/* NULL where the group is to be off. */
static const struct scheme *choose_for_group(char **recipe, const struct selection *selection,
                                             const struct layer_group *group)
{
    const struct scheme *best = NULL;

    each_item (member, &group->members) {
        const char *path = member->layer->path;
        const char *own = selection_layer_recipe(selection, member->site, path);
        struct site_ref ref = workspace_site(selection->workspace, member->site);

        if (layer_role(ref, member->layer) != LAYER_PROJECTION ||
            !recipe_rounds_kind(own, KIND_LINEAR))
            return NULL;

        const struct scheme *scheme = nearest_scheme(own, group);
        if (!best || scheme->weight_bits > best->weight_bits) {
            best = scheme;
            replace_text(recipe, scheme == selection_layer_scheme(selection, member->site, path)
                                     ? copy_text(own)
                                     : scheme_recipe_like(scheme, own));
        }
    }
    return best;
}

static bool has_objection(const objection_list *objections, const struct layer_group *group)
{
    each_item (member, &group->members)
        if (find_objection(objections, member->site, member->layer->path))
            return true;
    return false;
}

void select_nearest_exportable(struct selection *out, const struct selection *selection,
                               const struct trace *baseline)
{
    layer_choices *choices = allocate(baseline->site_count, sizeof *choices);
    bool *is_changed = allocate(baseline->site_count, sizeof *is_changed);
    objection_list objections = {0};
    group_list groups = {0};

    selection_copy(out, selection);
    list_export_objections(&objections, selection, baseline);
    list_groups(&groups, selection->workspace, baseline);
    each_item (group, &groups) {
        bool changes = has_objection(&objections, group);
        char *text = NULL;
        const struct scheme *scheme = changes ? choose_for_group(&text, selection, group) : NULL;
        const char *chosen = scheme ? selection_keep_text(out, text) : NULL;

        each_item (member, &group->members) {
            const char *path = member->layer->path;
            const char *recipe =
                changes ? chosen : selection_layer_recipe(selection, member->site, path);

            list_push(&choices[member->site], (struct layer_choice){path, recipe});
            is_changed[member->site] |= changes;
        }
        if (scheme && !scheme_of_recipe(out->recipe))
            out->recipe = chosen;
        if (scheme && !out->scheme)
            out->scheme = scheme->name;
        free(text);
    }

    for (size_t site = 0; site < baseline->site_count; site++) {
        if (is_changed[site])
            selection_choose_layers(out, site, &choices[site]);
        free(choices[site].items);
    }

    groups_free(&groups);
    objections_free(&objections);
    free(is_changed);
    free(choices);
}
