/* What is known of a site once its file's place in the workspace is. */
#include "workspace.h"

#include "base/text.h"

char *site_id(struct site_ref ref)
{
    return format_text("%s:%s:%s:%u", ref.file->path, site_scope(ref), kind_names[ref.site->kind],
                       ref.site->ordinal);
}

static bool is_part_of_evaluate(struct site_ref ref)
{
    return ref.file->is_evaluator &&
           (same_text(site_scope(ref), "evaluate") || starts_with(site_scope(ref), "evaluate."));
}

enum site_status site_status(struct site_ref ref)
{
    return is_part_of_evaluate(ref) ? STATUS_BLOCKED : ref.site->status;
}

/* fp8swap.apply also reaches a product with the module's own parameter, which the text shows. */
static bool is_in_reach_of_apply(struct site_ref ref)
{
    const char *text = site_text(ref);
    bool takes_own_weight = strstr(text, "self.") && strstr(text, "weight");

    return ref.site->is_layer ||
           (ref.site->kind == KIND_MATMUL && (takes_own_weight || strstr(text, "grouped_mm")));
}

enum obstacle site_obstacle(struct site_ref ref, enum style style)
{
    if (ref.site->obstacle)
        return ref.site->obstacle;
    if (is_part_of_evaluate(ref))
        return OBSTACLE_EVALUATOR;
    if (ref.site->recipe)
        return OBSTACLE_NONE;

    if (style == STYLE_APPLY)
        return is_in_reach_of_apply(ref) ? OBSTACLE_NONE : OBSTACLE_NO_LAYER;
    if (style == STYLE_MPEMU)
        return ref.file->is_package ? OBSTACLE_PACKAGE : ref.site->mpemu_obstacle;
    return ref.file->is_package && !ref.file->host ? OBSTACLE_NO_HOST : OBSTACLE_NONE;
}

char *site_refusal(struct site_ref ref, enum style style)
{
    return format_text("%s:%u: this %s is left as it is: %s.", ref.file->path, ref.site->line,
                       kind_names[ref.site->kind], obstacle_reasons[site_obstacle(ref, style)]);
}
