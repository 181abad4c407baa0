#include "objections.h"

#include "base/text.h"
#include "core/results/notes.h"
#include "roles.h"

#include <inttypes.h>

static const char *const role_reasons[] = {
    [LAYER_UNUSUAL_PROJECTION] = "checkpoints hold only nn.Linear layers quantised",
    [LAYER_PRECISE] = "engines keep routers and products of positions in high precision",
    [LAYER_CONVOLUTION] = "engines do not quantise convolutions",
    [LAYER_ATTENTION] = "in attention, engines quantise only the KV cache, with static e4m3 scales",
    [LAYER_WEIGHTLESS] = "engines quantise only products with a weight",
};

/* The reason why a scheme's kernels cannot take a layer's shape, or NULL. The caller frees it. */
static char *shape_objection(const struct scheme *scheme, const struct layer *layer,
                             bool is_inner_part)
{
    const struct weight *weight = &layer->weight;

    if (text_list_has(&layer->structure.unfit_schemes, scheme->name))
        return format_text("%s cannot be used here: %s", scheme->name,
                           layer->structure.unfit_reason);
    if (scheme->input_multiple && weight->inputs % scheme->input_multiple)
        return format_text("%s needs a multiple of %u inputs, not %" PRIu64, scheme->name,
                           scheme->input_multiple, weight->inputs);

    /* Stacked experts are known by gate and up, each as wide as the down projection's input. */
    if (weight->experts && scheme->input_multiple && weight->outputs / 2 % scheme->input_multiple)
        return format_text("%s needs experts whose width is a multiple of %u, not %" PRIu64,
                           scheme->name, scheme->input_multiple, weight->outputs / 2);
    if (is_inner_part && scheme->fused_multiple && weight->outputs % scheme->fused_multiple)
        return format_text("%s needs a multiple of %u outputs in a fused layer, not %" PRIu64,
                           scheme->name, scheme->fused_multiple, weight->outputs);
    return NULL;
}

bool scheme_takes(const struct scheme *scheme, const member_list *members, bool is_fused)
{
    bool takes = true;

    each_item (member, members) {
        char *reason =
            shape_objection(scheme, member->layer, is_fused && member != list_last(members));

        takes &= !reason;
        free(reason);
    }
    return takes;
}

static bool is_split(const struct selection *selection, const struct layer_group *group)
{
    const struct group_member *first = group->members.items;
    bool is_on = selection_layer_recipe(selection, first->site, first->layer->path);
    const struct scheme *scheme =
        selection_layer_scheme(selection, first->site, first->layer->path);

    for (const struct group_member *member = first + 1; member <= list_last(&group->members);
         member++)
        if (is_on !=
                (selection_layer_recipe(selection, member->site, member->layer->path) != NULL) ||
            scheme != selection_layer_scheme(selection, member->site, member->layer->path))
            return true;
    return false;
}

static char *judge_layer(const struct selection *selection, bool is_latent,
                         const struct layer_group *group, const struct group_member *member)
{
    struct site_ref ref = workspace_site(selection->workspace, member->site);
    const char *recipe = selection_layer_recipe(selection, member->site, member->layer->path);
    enum layer_role role = recipe ? layer_role(ref, member->layer) : LAYER_PROJECTION;
    const struct scheme *scheme =
        selection_layer_scheme(selection, member->site, member->layer->path);
    const char *reason = role == LAYER_KEPT ? member->layer->structure.kept : role_reasons[role];

    if (!recipe || (role == LAYER_ATTENTION && is_kv_cache(recipe)))
        return is_latent && recipe
                   ? copy_text("engines cache the latent of this attention, and not K and V")
                   : NULL;
    if (reason || !scheme) {
        if (!recipe_rounds_kind(recipe, role == LAYER_ATTENTION ? KIND_ATTENTION : KIND_LINEAR))
            return NULL;
        return reason ? copy_text(reason) : format_text("no scheme has a kernel for %s", recipe);
    }
    return shape_objection(scheme, member->layer,
                           group->is_fused && member != list_last(&group->members));
}

static char *describe_split(const struct layer_group *group)
{
    if (group->members.items->layer->structure.alike)
        return format_text(
            "vLLM cannot tell the blocks of %s apart, so they must have the same scheme",
            group->name);
    if (!group->is_fused)
        return copy_text("all experts of a block must have the same scheme");
    return format_text("the parts of %s run as one layer, so they must have the same scheme",
                       after_last_dot(group->name));
}

static int compare_objections(const void *left, const void *right)
{
    const struct objection *a = left;
    const struct objection *b = right;

    return a->site == b->site ? strverscmp(a->path, b->path) : a->site < b->site ? -1 : 1;
}

void list_objections(objection_list *out, const struct selection *selection,
                     const struct trace *baseline)
{
    bool is_latent = has_latent_attention(baseline);
    group_list groups = {0};

    list_groups(&groups, selection->workspace, baseline);
    each_item (group, &groups) {
        bool splits = is_split(selection, group);

        each_item (member, &group->members) {
            char *reason = judge_layer(selection, is_latent, group, member);

            if (reason || splits)
                list_push(out, (struct objection){member->site, member->layer->path,
                                                  reason ? reason : describe_split(group)});
        }
    }
    list_sort(out, compare_objections);
    groups_free(&groups);
}

void objections_free(objection_list *objections)
{
    each_item (objection, objections)
        free(objection->reason);
    free(objections->items);
    *objections = (objection_list){0};
}

const char *find_objection(const objection_list *objections, size_t site, const char *path)
{
    each_item (objection, objections)
        if (objection->site == site && (!path || same_text(objection->path, path)))
            return objection->reason;
    return NULL;
}

static void note_objections(text_list *out, const objection_list *objections)
{
    text_list reasons = {0};

    each_item (objection, objections)
        keep_once(&reasons, objection->reason);

    each_item (reason, &reasons) {
        struct buffer note = {0};
        text_list paths = {0};

        each_item (objection, objections)
            if (same_text(objection->reason, *reason))
                list_push(&paths, (char *)objection->path);

        buffer_add_text(&note, "An engine could not run ");
        add_some_names(&note, &paths);
        buffer_format(&note, ": %s.", *reason);
        list_push(out, buffer_take(&note));
        free(paths.items);
    }
    text_list_free(&reasons);
}

static bool has_projection(const struct workspace *workspace, const struct trace *baseline)
{
    for (size_t site = 0; site < baseline->site_count; site++)
        each_item (layer, &baseline->sites[site].layers)
            if (layer_role(workspace_site(workspace, site), layer) == LAYER_PROJECTION)
                return true;
    return false;
}

void list_deployment_notes(text_list *out, const struct selection *selection,
                           const struct trace *baseline)
{
    const struct eval_settings *settings = selection->workspace->request.settings;
    const struct scheme *nearest = same_text(selection->recipe, DEFAULT_RECIPE)
                                       ? schemes
                                       : scheme_of_recipe(selection->recipe);
    bool may_hint = settings && settings->model && nearest;
    objection_list objections = {0};

    if (selection->scheme || may_hint)
        list_objections(&objections, selection, baseline);

    if (selection->scheme)
        note_objections(out, &objections);
    else if (objections.count && has_projection(selection->workspace, baseline))
        list_push(out, format_text("Serving engines do not run this selection as it is. For the "
                                   "delta of a deployed model, use --scheme %s.",
                                   nearest->name));
    objections_free(&objections);
}
