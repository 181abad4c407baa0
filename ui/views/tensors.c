#include "tensors.h"

#include "base/text.h"
#include "ui/text/describe.h"
#include "ui/text/gain.h"

#include <math.h>

enum {
    SPARK_BINS = 20, /* the binades below the format's max that a table row has room for */
    LOWER_MARGIN = 6,
    UPPER_MARGIN = 2,
    LEAST_ROOM = 8, /* rows, from which one can be spared */
};

static double greatest_bin(const struct fp8emu_statistics *counts)
{
    double greatest = 1;

    for (int bin = 0; bin < FP8EMU_BINS; bin++)
        greatest = fmax(greatest, (double)counts->exponents[bin]);
    return greatest;
}

static int bin_of(float value)
{
    return MAX(0, MIN(FP8EMU_BINS - 1, ilogbf(value) - FP8EMU_FIRST_BIN_EXPONENT));
}

void draw_tensor_heading(struct pen *pen, const char *first)
{
    pen_format(pen, ROLE_DIM, " %-9s%-9s%-8s SQNR dB clipped flushed exponents", first, "format",
               "block");
    pen_finish(pen);
}

static void draw_counts(struct pen *pen, const struct fp8emu_statistics *counts, const char *name)
{
    struct fp8emu_format format;
    struct buffer text = {0};

    describe_sqnr(&text, 8, statistics_sqnr(counts));
    describe_share(&text, 8, (double)counts->clipped / (double)counts->count);
    describe_share(&text, 8, (double)counts->flushed / (double)counts->count);
    pen_format(pen, ROLE_TEXT, "%s ", buffer_text(&text));
    buffer_free(&text);

    if (fp8emu_format_find(&format, name) < 0)
        return;

    int top = bin_of(format.max);
    for (int bin = MAX(0, top + 1 - MIN(SPARK_BINS, pen->end - pen->x)); bin <= top; bin++)
        pen_text(pen, ROLE_TYPE,
                 glyph_filled((double)counts->exponents[bin] / greatest_bin(counts)));
}

void draw_tensor_row(struct pen *pen, const char *text, const statistics_list *statistics,
                     const struct site_tensor *tensor)
{
    fp8emu_recipe *recipe = recipe_open(text ? text : "none");
    const char *format = fp8emu_recipe_get(recipe, tensor->role, "format");
    bool is_cast = !same_text(format, "none");

    pen_format(pen, is_cast ? ROLE_TEXT : ROLE_DIM, "%-9s%-9s%-8s", tensor->label, format,
               is_cast ? fp8emu_recipe_get(recipe, tensor->role, "block") : "");

    const struct fp8emu_statistics *counts =
        statistics ? statistics_find(statistics, tensor->key) : NULL;
    if (counts && counts->count)
        draw_counts(pen, counts, format);
    else if (is_cast)
        pen_text(pen, ROLE_DIM,
                 statistics && tensor->is_gradient ? " no backward pass ran" : " not run yet");

    pen_finish(pen);
    fp8emu_recipe_free(recipe);
}

void draw_site_gain(const struct session *session, struct area *area, size_t site)
{
    struct buffer text = {0};

    if (trace_share(session->model.trace, site) == 0 || area->height < LEAST_ROOM)
        return;

    describe_site_gain(&text, session->plan, session->model.trace, site, chosen_gpu(session));
    struct area rows = take_bottom(area, !text.length ? 0 : (int)text.length < area->width ? 1 : 2);
    take_left(&rows, 1);
    draw_wrapped(rows, ROLE_DIM, buffer_text(&text), 0);
    buffer_free(&text);
}

/* The range of the format is marked beneath the bars, and bars outside it stand out. */
void draw_exponents(struct area area, const struct fp8emu_statistics *counts, const char *name)
{
    struct fp8emu_format format;

    if (area.height < 3 || fp8emu_format_find(&format, name) < 0)
        return;

    int least = bin_of(format.least_subnormal);
    int top = bin_of(format.max);
    int first = MAX(0, least - LOWER_MARGIN);
    int end = MIN(FP8EMU_BINS, top + UPPER_MARGIN + 1);
    int width = MAX(1, MIN(4, (area.width - 2) / (end - first)));
    struct pen labels = pen_at(take_bottom(&area, 1), 0);
    struct pen range = pen_at(take_bottom(&area, 1), 0);

    for (int bin = first; bin < end; bin++) {
        int x = area.x + 1 + (bin - first) * width;
        bool is_inside = bin >= least && bin <= top;
        double height = area.height * (double)counts->exponents[bin] / greatest_bin(counts);

        for (int row = 0; row < area.height; row++) {
            struct pen pen = pen_at(area, area.height - 1 - row);

            pen.x = x;
            pen_fill(&pen, is_inside ? ROLE_TYPE : ROLE_WARNING, glyph_filled(height - row),
                     x + width);
        }

        pen_fill(&range, ROLE_TEXT, " ", x);
        pen_fill(&range, ROLE_DIM,
                 !is_inside                          ? " "
                 : bin < bin_of(format.least_normal) ? "-"
                                                     : "=",
                 x + width);
        if ((bin + FP8EMU_FIRST_BIN_EXPONENT) % (width > 1 ? 4 : 8) == 0) {
            pen_fill(&labels, ROLE_TEXT, " ", x);
            pen_format(&labels, ROLE_DIM, "2^%d", bin + FP8EMU_FIRST_BIN_EXPONENT);
        }
    }
}
