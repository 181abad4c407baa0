#include "findings.h"

struct panel *add_panel(struct findings *findings, struct axis x, struct axis y)
{
    list_push(&findings->panels, (struct panel){.x = x, .y = y});
    return list_last(&findings->panels);
}

void add_row(struct panel *panel, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    list_push(&panel->rows, format_text_v(format, arguments));
    va_end(arguments);
}

struct series *add_series(struct panel *panel, const char *name, bool is_joined)
{
    if (panel->series_count == MOST_SERIES)
        abort();

    panel->series[panel->series_count] =
        (struct series){.name = copy_text(name), .is_joined = is_joined};
    return &panel->series[panel->series_count++];
}

void add_point(struct series *series, double x, double y)
{
    list_push(&series->points, (struct point){x, y});
}

void add_record(struct findings *findings, const char *key, json_t *record)
{
    if (!json_object_get(findings->json, key))
        json_object_set_new(findings->json, key, json_array());
    json_array_append_new(json_object_get(findings->json, key), record);
}

void findings_free(struct findings *findings)
{
    each_item (panel, &findings->panels) {
        for (int i = 0; i < panel->series_count; i++) {
            free(panel->series[i].name);
            free(panel->series[i].points.items);
        }
        text_list_free(&panel->rows);
        free(panel->conclusion);
    }
    free(findings->panels.items);
    json_decref(findings->json);
    *findings = (struct findings){0};
}
