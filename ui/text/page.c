#include "page.h"

enum {
    MOST_COLUMNS = 8,
    COLUMN_GAP = 2,
    LOWEST_CHART = 9,
};

int page_grow(struct page *page, int rows)
{
    size_t used = (size_t)page->height * (size_t)page->width;
    size_t more = (size_t)rows * (size_t)page->width;

    page->cells = reallocate(page->cells, used + more + 1, 1);
    page->inks = reallocate(page->inks, used + more + 1, 1);
    memset(page->cells + used, ' ', more);
    memset(page->inks + used, INK_TEXT, more);
    page->height += rows;
    return page->height - rows;
}

int page_write(struct page *page, int row, int column, int ink, const char *text)
{
    for (; *text; text++, column++) {
        if (row >= 0 && row < page->height && column >= 0 && column < page->width) {
            page->cells[row * page->width + column] = *text;
            page->inks[row * page->width + column] = (uint8_t)ink;
        }
    }
    return column;
}

static void add_table(struct page *page, const text_list *rows)
{
    int widths[MOST_COLUMNS] = {0};

    for (int pass = 0; pass < 2; pass++) {
        each_item (text, rows) {
            char *copy = copy_text(*text);
            char *rest = copy;
            int row = pass ? page_grow(page, 1) : -1;

            for (int i = 0, column = 0; rest && i < MOST_COLUMNS;
                 column += widths[i++] + COLUMN_GAP) {
                const char *cell = strsep(&rest, "\t");

                widths[i] = MAX(widths[i], (int)strlen(cell));
                page_write(page, row, column, text == rows->items ? INK_FAINT : INK_TEXT, cell);
            }
            free(copy);
        }
    }
}

void page_add_paragraph(struct page *page, const char *text)
{
    int column = page->width;

    while (text && *text) {
        char *word = copy_bytes(text, strcspn(text, " "));

        if (column + (int)strlen(word) > page->width) {
            page_grow(page, 1);
            column = 0;
        }
        column = page_write(page, page->height - 1, column, INK_TEXT, word) + 1;
        text += strlen(word) + strspn(text + strlen(word), " ");
        free(word);
    }
}

void page_lay_out(struct page *out, const struct findings *findings, int width, int panel_height)
{
    *out = (struct page){.width = MAX(width, 1)};

    each_item (panel, &findings->panels) {
        page_grow(out, panel > findings->panels.items);
        int top = out->height;

        add_table(out, &panel->rows);
        page_add_paragraph(out, panel->conclusion);
        page_grow(out, panel_height - (out->height - top) > LOWEST_CHART + 2);
        page_add_chart(out, panel, MAX(LOWEST_CHART, panel_height - (out->height - top)));
    }
}

void page_free(struct page *page)
{
    free(page->cells);
    free(page->inks);
}
