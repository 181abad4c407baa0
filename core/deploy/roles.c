#include "roles.h"

#include "base/table.h"
#include "base/text.h"
#include "core/results/precise.h"

#include <ctype.h>

/* Engines know modules by their names too. */
static const char *const head_names[] = {
    "lm_head",           "head",         "embed_out", "output",
    "output_projection", "output_layer", "proj_out",  "decoder",
    "classifier",        "qa_outputs",   "score",     "fc",
};

static const char *const router_names[] = {"router", "shared_expert_gate", "weights_proj"};

/* The length of a path up to the end of its first part with that name, or 0. */
static size_t length_through(const char *path, const char *name)
{
    for (const char *at = path; *at; at += *at == '.') {
        size_t length = strcspn(at, ".");

        at += length;
        if (length == strlen(name) && starts_with(at - length, name))
            return (size_t)(at - path);
    }
    return 0;
}

static bool is_in_numbered_block(const char *path)
{
    for (const char *at = path; *at; at++)
        if (isdigit((unsigned char)*at) && (at == path || at[-1] == '.'))
            return true;
    return false;
}

static bool is_head(const char *path)
{
    return length_through(path, "lm_head") || length_through(path, "classifier") ||
           (find_name(after_last_dot(path), head_names, COUNT(head_names)) >= 0 &&
            !is_in_numbered_block(path));
}

enum layer_role layer_role(struct site_ref ref, const struct layer *layer)
{
    if (layer_precise(ref, layer) ||
        find_name(after_last_dot(layer->path), router_names, COUNT(router_names)) >= 0)
        return LAYER_PRECISE;
    if (!layer->weight.inputs || ref.site->kind == KIND_ADD || ref.site->kind == KIND_FUSION)
        return ref.site->kind == KIND_ATTENTION ? LAYER_ATTENTION : LAYER_WEIGHTLESS;
    if (layer->weight.kind == WEIGHT_CONVOLUTION)
        return LAYER_CONVOLUTION;
    if (layer->structure.kept && layer->weight.kind == WEIGHT_LINEAR)
        return LAYER_KEPT;
    if (is_head(layer->path))
        return LAYER_HEAD;
    return layer->weight.kind == WEIGHT_OTHER && !length_through(layer->path, "experts")
               ? LAYER_UNUSUAL_PROJECTION
               : LAYER_PROJECTION;
}

bool has_latent_attention(const struct trace *baseline)
{
    for (size_t site = 0; site < baseline->site_count; site++)
        each_item (layer, &baseline->sites[site].layers)
            if (same_text(after_last_dot(layer->path), "kv_b_proj"))
                return true;
    return false;
}

static int compare_members(const void *left, const void *right)
{
    return ((const struct group_member *)left)->layer->structure.place -
           ((const struct group_member *)right)->layer->structure.place;
}

/* `names` numbers the groups of several layers, and `places` says where each is in the list. */
struct grouper {
    group_list *groups;
    struct table names;
    LIST(size_t) places;
};

static void add_to_group(struct grouper *grouper, struct site_ref ref, struct group_member member)
{
    const char *path = member.layer->path;
    const struct structure *structure = &member.layer->structure;
    size_t experts = length_through(path, "experts");
    char *name = !is_projection(layer_role(ref, member.layer)) ? NULL
                 : experts                                     ? copy_bytes(path, experts)
                           : copy_text(structure->alike ? structure->alike : structure->group);
    size_t place = grouper->groups->count;

    if (name) {
        uint32_t number = table_add(&grouper->names, name, strlen(name));

        if (number == grouper->places.count)
            list_push(&grouper->places, place);
        place = grouper->places.items[number];
    }
    if (place == grouper->groups->count)
        list_push(grouper->groups,
                  (struct layer_group){.name = copy_text(name ? name : path),
                                       .is_fused = name && !experts && !structure->alike});
    list_push(&grouper->groups->items[place].members, member);
    free(name);
}

void list_groups(group_list *out, const struct workspace *workspace, const struct trace *baseline)
{
    struct grouper grouper = {.groups = out};

    for (size_t site = 0; site < baseline->site_count; site++)
        each_item (layer, &baseline->sites[site].layers)
            add_to_group(&grouper, workspace_site(workspace, site),
                         (struct group_member){site, layer});

    each_item (group, out)
        if (group->is_fused)
            list_sort(&group->members, compare_members);
    table_free(&grouper.names);
    free(grouper.places.items);
}

void groups_free(group_list *groups)
{
    each_item (group, groups) {
        free(group->name);
        free(group->members.items);
    }
    free(groups->items);
    *groups = (group_list){0};
}
