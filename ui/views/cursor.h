/* A place in a list, and the part of the list that is on screen. */
#ifndef UI_CURSOR_H
#define UI_CURSOR_H

#include "ui/session/actions.h"
#include "ui/terminal/draw.h"

struct cursor {
    size_t at;
    size_t top;
    struct area area; /* where the list was last drawn */
};

/* False if the action is no movement. */
bool cursor_move(struct cursor *cursor, enum action action, size_t count);

/* Scrolls so that the cursor is in the area. Call it before drawing, up to the row that it returns.
 */
size_t cursor_show(struct cursor *cursor, struct area area, size_t count);

/* Moves to a clicked row. False if there is none there. */
bool cursor_click(struct cursor *cursor, int y, int x, size_t count);

/* The same movements for text that has no cursor. The caller keeps `scroll` within the text. */
bool scroll_move(int *scroll, enum action action, int page);

#endif
