/* An experiment's findings as rows of ASCII cells, for the Lab view and for `fp8swap lab` alike. */
#ifndef UI_PAGE_H
#define UI_PAGE_H

#include "core/lab/findings.h"

/* What a cell belongs to. Series count on from the last. */
enum ink {
    INK_TEXT,
    INK_FAINT,
    INK_SERIES,
};

struct page {
    int width;
    int height;
    char *cells; /* row by row */
    uint8_t *inks;
};

/* A panel takes `panel_height` rows, or more if its chart would be too low to read. */
void page_lay_out(struct page *out, const struct findings *findings, int width, int panel_height);
void page_free(struct page *page);

/* Adds blank rows, and returns the first. */
int page_grow(struct page *page, int rows);

/* Whatever falls outside the page is dropped. Returns the column after the text. */
int page_write(struct page *page, int row, int column, int ink, const char *text);

/* Adds text, wrapped. It may be NULL. */
void page_add_paragraph(struct page *page, const char *text);

/* chart.c: adds a panel's chart in so many rows. A number line always takes three. */
void page_add_chart(struct page *page, const struct panel *panel, int rows);

#endif
