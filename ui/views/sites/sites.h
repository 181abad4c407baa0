/* The state of Code, which its files share. */
#ifndef UI_SITES_H
#define UI_SITES_H

#include "rows.h"
#include "ui/views/cursor.h"
#include "ui/views/view.h"

struct sites_state {
    struct rows rows;
    struct cursor cursor;
    bool is_built;  /* the rows are those of the session as it is */
    bool has_moved; /* until it has, the cursor keeps to the first site */
    struct row_place place;

    bool has_range;
    size_t range_anchor;
    bool is_reviewing;
    bool hides_preview;

    const struct source_file *previewed;
    uint32_t preview_top;
    int preview_height;
};

/* list.c */
void draw_sites(const struct pane *pane, struct area area);
int box_column(const struct row *row);

/* preview.c */
void draw_preview(const struct pane *pane, struct area area, const struct row *row);

#endif
