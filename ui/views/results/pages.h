/* The pages that Results shows of the entry under its cursor. Each is a view of its own. */
#ifndef UI_RESULTS_PAGES_H
#define UI_RESULTS_PAGES_H

#include "ui/views/cursor.h"
#include "ui/views/view.h"

/* The first is of the session's ranking, and the others are of the pane's run. */
extern const struct view ranking_page, metrics_page, tokens_page, texts_page, frontier_page,
    curves_page;

/* curves.c. `cursor` is the step to mark, or 0. */
void draw_curves(struct area area, const json_t *training, long cursor);

/* What the metrics page keeps. Results sets `marked`. */
struct metrics_state {
    int scroll;
    int page;
    const struct kept_run *marked; /* to compare with, or NULL */
};

#endif
