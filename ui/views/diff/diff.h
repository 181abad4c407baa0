/* The state of the diff, which its files share. */
#ifndef UI_DIFF_H
#define UI_DIFF_H

#include "lines.h"
#include "ui/views/cursor.h"
#include "ui/views/view.h"

struct diff_state {
    diff_line_list lines;
    struct cursor cursor;
    int shift; /* columns scrolled off to the left */
    char *search;
};

/* The first match of the search in a line, at or after `from`; or NULL. */
const char *diff_find(const struct diff_state *diff, const struct diff_line *line, size_t from);

/* draw.c */
void draw_diff(const struct pane *pane, struct area area);

#endif
