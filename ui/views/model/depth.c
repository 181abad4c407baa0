/* The chart of how far each block's output is from the baseline's, in running order. */
#include "model.h"

#include "base/text.h"

#include <math.h>

enum {
    WIDEST_BAR = 6,
    AXIS_WIDTH = 8,
};

/* One bar stands for several blocks where there are more of them than columns. */
struct bar {
    double error; /* their greatest */
    bool is_marked;
};

static struct bar bar_of(const struct result *result, size_t index, size_t count, const char *block)
{
    struct bar bar = {0};

    for (size_t i = index * result->depth.count / count;
         i < (index + 1) * result->depth.count / count; i++) {
        double error = result->depth.items[i].error;

        bar.error = fmax(bar.error, isnan(error) ? INFINITY : error);
        bar.is_marked |= same_text(result->depth.items[i].path, block);
    }
    return bar;
}

static void draw_bars(const struct result *result, struct area area, double greatest,
                      const char *block)
{
    size_t count = MIN(result->depth.count, (size_t)MAX(area.width, 1));
    int width = MAX(1, MIN(WIDEST_BAR, area.width / MAX((int)count, 1)));

    for (size_t i = 0; i < count; i++) {
        struct bar bar = bar_of(result, i, count, block);
        double height = area.height * fmin(1, bar.error / greatest);
        enum role role = bar.is_marked ? ROLE_TITLE : isfinite(bar.error) ? ROLE_TYPE : ROLE_ERROR;

        for (int row = 0; row < area.height; row++) {
            struct pen pen = pen_at(area, area.height - 1 - row);

            pen.x += (int)i * width;
            pen_fill(&pen, role, glyph_filled(height - row), pen.x + width - (width > 2));
        }
    }
}

bool has_depth(const struct session *session)
{
    return last_result(session) && last_result(session)->kept.result->depth.count > 1;
}

void draw_depth(const struct session *session, struct area chart, const char *block)
{
    const struct result *result = last_result(session)->kept.result;
    const struct block_error *shown = list_last(&result->depth);
    double greatest = 1e-30;

    each_item (entry, &result->depth) {
        greatest = isfinite(entry->error) ? fmax(greatest, entry->error) : greatest;
        shown = same_text(entry->path, block) ? entry : shown;
    }

    draw_rule(take_top(&chart, 1), "Error of each block's output",
              frame_text("%.2g%% after %s", 100 * shown->error, shown->path));

    struct area axis = take_left(&chart, AXIS_WIDTH);
    struct pen top = pen_at(axis, 0);
    struct pen bottom = pen_at(axis, axis.height - 1);
    pen_format(&top, ROLE_DIM, "%6.3g%%", greatest > 1e-30 ? 100 * greatest : 0);
    pen_text(&bottom, ROLE_DIM, "      0");
    draw_bars(result, chart, greatest, block);
}
