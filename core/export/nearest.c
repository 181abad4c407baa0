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

static bool fits_group(const struct scheme *scheme, const struct layer_group *group)
{
    bool fits = true;

    each_item (member, &group->members) {
        char *reason = shape_objection(scheme, member->layer,
                                       group->is_fused && member != list_last(&group->members));

        fits &= !reason;
        free(reason);
    }
    return fits;
}

/* The first scheme fits any shape, and wins a tie. */
static const struct scheme *nearest_scheme(const char *recipe, const struct layer_group *group)
{
    const struct scheme *best = schemes;
    int most = -1;

    for (const struct scheme *scheme = schemes; scheme->name; scheme++) {
        int score = scheme == schemes || fits_group(scheme, group) ? likeness(recipe, scheme) : -1;

        best = score > most ? scheme : best;
        most = MAX(most, score);
    }
    return best;
}

/* The scheme's recipe, with weights that are still fitted and smoothed as `earlier` asks. */
static const char *recipe_in_scheme(struct selection *out, const struct scheme *scheme,
                                    const char *earlier)
{
    fp8emu_recipe *parsed = recipe_open(earlier);
    const char *smooth = fp8emu_recipe_get(parsed, FP8EMU_FACTOR_B, "smooth");
    struct scheme_options options = {.fit = fp8emu_recipe_get(parsed, FP8EMU_FACTOR_B, "fit"),
                                     .smooth = same_text(smooth, "none") ? NULL : smooth};
    char *text = NULL;
    const char *kept = recipe_with_options(&text, scheme->recipe, &options) == 0
                           ? selection_keep_text(out, text)
                           : scheme->recipe;

    fp8emu_recipe_free(parsed);
    free(text);
    return kept;
}

/* NULL where the group is to be off. */
static const char *choose_for_group(struct selection *out, const struct selection *selection,
                                    const struct layer_group *group)
{
    const struct scheme *best = NULL;
    const char *chosen = NULL;

    each_item (member, &group->members) {
        const char *recipe = selection_layer_recipe(selection, member->site, member->layer->path);
        struct site_ref ref = workspace_site(selection->workspace, member->site);

        if (layer_role(ref, member->layer) != LAYER_PROJECTION ||
            !recipe_rounds_kind(recipe, KIND_LINEAR))
            return NULL;

        const struct scheme *scheme = nearest_scheme(recipe, group);
        if (!best || scheme->weight_bits > best->weight_bits) {
            best = scheme;
            chosen =
                scheme == scheme_of_recipe(recipe) ? recipe : recipe_in_scheme(out, scheme, recipe);
        }
    }
    return chosen;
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
        const char *chosen = changes ? choose_for_group(out, selection, group) : NULL;

        each_item (member, &group->members) {
            const char *path = member->layer->path;
            const char *recipe =
                changes ? chosen : selection_layer_recipe(selection, member->site, path);

            list_push(&choices[member->site], (struct layer_choice){path, recipe});
            is_changed[member->site] |= changes;
        }
        if (chosen && !scheme_of_recipe(out->recipe))
            out->recipe = selection_keep_text(out, chosen);
        if (chosen && !out->scheme)
            out->scheme = scheme_of_recipe(chosen)->name;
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
