#include "cursor.h"

enum {
    FAR = 1 << 28
};

/* How many rows an action moves by; 0 if it is no movement. */
static int distance_of(enum action action, int page)
{
    switch (action) {
    case ACTION_UP:
        return -1;
    case ACTION_DOWN:
        return 1;
    case ACTION_PAGE_UP:
        return -MAX(page - 1, 1);
    case ACTION_PAGE_DOWN:
        return MAX(page - 1, 1);
    case ACTION_TOP:
        return -FAR;
    case ACTION_BOTTOM:
        return FAR;
    default:
        return 0;
    }
}

static size_t clamp(long long place, size_t count)
{
    return place < 0 || !count ? 0 : MIN((size_t)place, count - 1);
}

bool cursor_move(struct cursor *cursor, enum action action, size_t count)
{
    int distance = distance_of(action, cursor->area.height);

    cursor->at = clamp((long long)cursor->at + distance, count);
    if (abs(distance) > 1)
        cursor->top = clamp((long long)cursor->top + distance, count);
    return distance != 0;
}

/* Half a page at a time: on a slow line, scrolling by single rows would repaint at every key. */
size_t cursor_show(struct cursor *cursor, struct area area, size_t count)
{
    size_t height = (size_t)MAX(area.height, 1);

    cursor->area = area;
    cursor->at = clamp((long long)cursor->at, count);
    if (cursor->at < cursor->top || cursor->at >= cursor->top + height)
        cursor->top = cursor->at - MIN(cursor->at, height / 2);
    cursor->top = MIN(cursor->top, count - MIN(count, height));
    return MIN(count, cursor->top + (size_t)area.height);
}

bool cursor_click(struct cursor *cursor, int y, int x, size_t count)
{
    if (!area_holds(cursor->area, y, x) || cursor->top + (size_t)(y - cursor->area.y) >= count)
        return false;

    cursor->at = cursor->top + (size_t)(y - cursor->area.y);
    return true;
}

bool scroll_move(int *scroll, enum action action, int page)
{
    int distance = distance_of(action, page);

    *scroll = MAX(0, MIN(*scroll + distance, FAR));
    return distance != 0;
}
