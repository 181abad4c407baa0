#include "view.h"

static const enum role series_roles[MOST_SERIES] = {ROLE_TYPE,    ROLE_WARNING, ROLE_GOOD,
                                                    ROLE_KEYWORD, ROLE_TITLE,   ROLE_STRING};

void draw_charts(const struct page *page, struct area area, int scroll)
{
    for (int row = 0; row < MIN(area.height, page->height - scroll); row++) {
        struct pen pen = pen_at(area, row);

        for (int at = (row + scroll) * page->width; at < (row + scroll + 1) * page->width; at++) {
            int ink = page->inks[at];

            pen_bytes(&pen,
                      ink >= INK_SERIES ? series_roles[ink - INK_SERIES]
                      : ink             ? ROLE_DIM
                                        : ROLE_TEXT,
                      page->cells + at, 1);
        }
    }
}
