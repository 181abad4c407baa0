/* Charts in ASCII. Each series has a mark of its own, so none needs colour to be told apart. */
#include "page.h"

#include <math.h>
#include <stdio.h>

enum {
    MARGIN = 8,      /* for the figures of the y axis */
    TICK_SPACE = 11, /* columns, at least, from one figure of the x axis to the next */
    NUMBER_LINE_ROWS = 3,
};

static const char *const marks[MOST_SERIES] = {"o", "x", "+", "*", "#", "@"};
static const char *const number_line_marks[MOST_SERIES] = {"|", "x", "O", "*", "#", "@"};

/* Maps values to cells. The ends are logarithms on a logarithmic axis. */
struct scale {
    double low;
    double high;
    int cells;
    bool is_logarithmic;
};

struct plot {
    struct page *page;
    int top;
    int left;
    struct scale x;
    struct scale y;
};

static double warped(const struct scale *scale, double value)
{
    return scale->is_logarithmic ? log10(value) : value;
}

static double place_of(const struct scale *scale, double value)
{
    return (warped(scale, value) - scale->low) / (scale->high - scale->low) * (scale->cells - 1);
}

static struct scale fit_scale(const struct panel *panel, bool is_y, int cells)
{
    struct scale scale = {INFINITY, -INFINITY, MAX(cells, 1),
                          (is_y ? panel->y : panel->x).is_logarithmic};

    for (int i = 0; i < panel->series_count; i++) {
        each_item (point, &panel->series[i].points) {
            double value = warped(&scale, is_y ? point->y : point->x);

            scale.low = isfinite(value) ? fmin(scale.low, value) : scale.low;
            scale.high = isfinite(value) ? fmax(scale.high, value) : scale.high;
        }
    }

    /* A linear y axis starts at zero, so that heights can be compared. */
    scale.low = !isfinite(scale.low) || (is_y && !scale.is_logarithmic && !panel->is_zoomed)
                    ? fmin(scale.low, 0)
                    : scale.low;
    scale.high = scale.high > scale.low ? scale.high : scale.low + 1;
    return scale;
}

/* Round values, at least `space` cells apart. */
static double tick_step(const struct scale *scale, int space)
{
    double least = (scale->high - scale->low) * space / MAX(scale->cells - 1, 1);
    double power = pow(10, floor(log10(least)));

    if (scale->is_logarithmic)
        return ceil(least);
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* The value of a tick, counting from 0, or NaN. With too few round values, the ends are shown. */
static double tick_at(const struct scale *scale, int space, int index)
{
    double step = tick_step(scale, space);
    double first = ceil(scale->low / step - 1e-9);
    double tick = (first + index) * step + 0.0;

    if ((first + 1) * step > scale->high + 1e-9 * step)
        tick = index == 0 ? scale->low : index == 1 ? scale->high : INFINITY;
    if (tick > scale->high + 1e-9 * step)
        return NAN;
    return scale->is_logarithmic ? pow(10, tick) : tick;
}

static const char *figure(char text[24], double value, int digits)
{
    snprintf(text, 24, fabs(value) >= 100 && fabs(value) < 1e6 ? "%.*f" : "%.*g",
             fabs(value) >= 100 && fabs(value) < 1e6 ? 0 : digits, value);
    return text;
}

static void put(const struct plot *plot, double x, double y, int ink, const char *mark)
{
    if (isfinite(x) && isfinite(y))
        page_write(plot->page, plot->top + plot->y.cells - 1 - (int)lround(y),
                   plot->left + (int)lround(x), ink, mark);
}

static void draw_x_figures(const struct plot *plot, int row, bool has_ticks)
{
    char text[24];

    for (int i = 0; !isnan(tick_at(&plot->x, TICK_SPACE, i)); i++) {
        double value = tick_at(&plot->x, TICK_SPACE, i);
        int column = plot->left + (int)lround(place_of(&plot->x, value));
        int length = (int)strlen(figure(text, value, 5));

        page_write(plot->page, has_ticks ? row - 1 : -1, column, INK_FAINT, "+");
        page_write(plot->page, row, MAX(0, MIN(column - length / 2, plot->page->width - length)),
                   INK_FAINT, text);
    }
}

static void draw_axes(const struct plot *plot, const struct panel *panel)
{
    int bottom = plot->top + plot->y.cells;
    char text[24];

    for (int row = plot->top; row < bottom; row++)
        page_write(plot->page, row, plot->left - 1, INK_FAINT, "|");
    for (int i = 0; !isnan(tick_at(&plot->y, 2, i)); i++) {
        double value = tick_at(&plot->y, 2, i);
        int row = bottom - 1 - (int)lround(place_of(&plot->y, value));

        figure(text, value, panel->is_zoomed ? 3 : 2);
        page_write(plot->page, row, plot->left - 1 - (int)strlen(text), INK_FAINT, text);
        page_write(plot->page, row, plot->left - 1, INK_FAINT, "+");
    }

    if (!panel->x.label)
        return;
    for (int column = plot->left - 1; column < plot->left + plot->x.cells; column++)
        page_write(plot->page, bottom, column, INK_FAINT, "-");
    draw_x_figures(plot, bottom + 1, true);
    page_write(plot->page, bottom + 2,
               plot->left + (plot->x.cells - (int)strlen(panel->x.label)) / 2, INK_FAINT,
               panel->x.label);
}

static void join_points(const struct plot *plot, const struct series *series, int ink)
{
    for (size_t i = 1; series->is_joined && i < series->points.count; i++) {
        const struct point *ends = &series->points.items[i - 1];
        double x[] = {place_of(&plot->x, ends[0].x), place_of(&plot->x, ends[1].x)};
        double y[] = {place_of(&plot->y, ends[0].y), place_of(&plot->y, ends[1].y)};
        int steps = isfinite(x[0] + x[1] + y[0] + y[1])
                        ? (int)ceil(fmax(fabs(x[1] - x[0]), fabs(y[1] - y[0])))
                        : 0;

        for (int step = 1; step < steps; step++)
            put(plot, x[0] + (x[1] - x[0]) * step / steps, y[0] + (y[1] - y[0]) * step / steps, ink,
                series->guide ? series->guide : ".");
    }
}

static int ink_of(const struct panel *panel, int index)
{
    return panel->series[index].guide ? INK_FAINT : INK_SERIES + index;
}

static void draw_series(const struct plot *plot, const struct panel *panel,
                        const char *const *symbols)
{
    for (int i = 0; i < panel->series_count; i++)
        join_points(plot, &panel->series[i], ink_of(panel, i));

    for (int are_guides = 1; are_guides >= 0; are_guides--) {
        for (int i = 0; i < panel->series_count; i++) {
            const char *guide = panel->series[i].guide;

            each_item (point, &panel->series[i].points)
                if ((guide != NULL) == are_guides)
                    put(plot, place_of(&plot->x, point->x), place_of(&plot->y, point->y),
                        ink_of(panel, i), guide ? guide : symbols[i]);
        }
    }
}

static void draw_legend(struct page *page, int row, const char *label, const struct panel *panel,
                        const char *const *symbols)
{
    int column = page_write(page, row, 0, INK_FAINT, label);

    for (int i = 0; i < panel->series_count; i++) {
        const struct series *series = &panel->series[i];

        if (*series->name) {
            column = page_write(page, row, column + 3, ink_of(panel, i),
                                series->guide ? series->guide : symbols[i]);
            column = page_write(page, row, column + 1, ink_of(panel, i), series->name);
        }
    }
}

void page_add_chart(struct page *page, const struct panel *panel, int rows)
{
    bool is_line = !panel->y.label;
    int top = page_grow(page, is_line ? NUMBER_LINE_ROWS : rows);
    int left = is_line ? 1 : MARGIN;
    int axis_rows = !panel->x.label ? 0 : *panel->x.label ? 3 : 2;
    struct plot plot = {page, top + 1, left, fit_scale(panel, false, page->width - left - 1),
                        fit_scale(panel, true, is_line ? 1 : rows - 1 - axis_rows)};

    draw_legend(page, top, is_line ? panel->x.label : panel->y.label, panel,
                is_line ? number_line_marks : marks);
    if (is_line) {
        for (int column = 0; column < page->width; column++)
            page_write(page, plot.top, column, INK_FAINT, "-");
        draw_x_figures(&plot, plot.top + 1, false);
    } else {
        draw_axes(&plot, panel);
    }
    draw_series(&plot, panel, is_line ? number_line_marks : marks);
}
