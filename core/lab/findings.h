/* What an experiment found: panels of a table, a chart and a conclusion; and the same as JSON. */
#ifndef CORE_FINDINGS_H
#define CORE_FINDINGS_H

#include "core/system/json.h"

enum {
    MOST_SERIES = 6
};

struct point {
    double x;
    double y;
};

struct series {
    char *name;
    LIST(struct point) points;
    bool is_joined;
    const char *guide; /* if set, it is only a faint guide, drawn in this mark behind the others */
};

/*
 * The label has the unit. A chart with no label for y is a number line. With none for x, it shares
 * the axis of the chart below; and an empty one takes no row.
 */
struct axis {
    const char *label;
    bool is_logarithmic;
};

struct panel {
    text_list rows; /* of the table, the heading first, with tabs between cells */
    struct axis x;
    struct axis y;
    bool is_zoomed; /* y need not start at zero */
    struct series series[MOST_SERIES];
    int series_count;
    char *conclusion;
};

struct findings {
    LIST(struct panel) panels;
    json_t *json;
};

/* The panel stays where it is until the next is added. */
NEVER_NULL struct panel *add_panel(struct findings *findings, struct axis x, struct axis y);
PRINTF_LIKE(2) void add_row(struct panel *panel, const char *format, ...);
NEVER_NULL struct series *add_series(struct panel *panel, const char *name, bool is_joined);
void add_point(struct series *series, double x, double y);

/* Appends to the array under `key` in the JSON. */
void add_record(struct findings *findings, const char *key, json_t *record);

void findings_free(struct findings *findings);

#endif
