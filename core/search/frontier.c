#include "frontier.h"

void frontier_free(struct frontier *frontier)
{
    each_item (point, &frontier->points) {
        selection_free(&point->selection);
        metric_free(&point->measured);
    }
    free(frontier->points.items);
    free(frontier->metric);
    *frontier = (struct frontier){0};
}

static json_t *point_to_json(const struct frontier_point *point, const char *metric)
{
    json_t *object =
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:n, s:b}", "saving", json_finite(point->saving),
                  "flops_emulated", json_finite(point->flops), "bytes_saved",
                  json_finite(point->bytes_saved), "metric", json_text(metric), "predicted",
                  json_finite(point->predicted), "measured", "chosen", point->is_chosen);

    if (!point->is_measured)
        return object;

    json_t *values = metric_to_json(&point->measured);
    json_object_set(object, "measured", json_object_get(values, "delta"));
    json_object_set(object, "interval", json_object_get(values, "interval"));
    json_object_set_new(object, "within_budget", json_boolean(point->fits));
    json_decref(values);
    return object;
}

json_t *frontier_to_json(const struct frontier *frontier)
{
    json_t *points = json_array();

    each_item (point, &frontier->points)
        json_array_append_new(points, point_to_json(point, frontier->metric));
    return points;
}
