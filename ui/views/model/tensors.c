/* What the casts of a layer's tensors counted. */
#include "model.h"

#include "base/text.h"
#include "ui/text/describe.h"

#include <math.h>

enum {
    SPARK_BINS = 20, /* the binades below the format's max that a table row has room for */
    LOWER_MARGIN = 6,
    UPPER_MARGIN = 2,
    TABLE_WIDTH = 80,
    HISTOGRAM_WIDTH = 50,
    HISTOGRAM_HEIGHT = 5,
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

/* `counts` is NULL until it has run with this recipe. */
static void draw_row(struct pen pen, const fp8emu_recipe *recipe,
                     const struct fp8emu_statistics *counts, const struct site_tensor *tensor)
{
    const char *format = fp8emu_recipe_get(recipe, tensor->role, "format");
    bool is_cast = !same_text(format, "none");

    pen_format(&pen, is_cast ? ROLE_TEXT : ROLE_DIM, " %-9s%-9s%-8s", tensor->label, format,
               is_cast ? fp8emu_recipe_get(recipe, tensor->role, "block") : "");
    if (counts && counts->count)
        draw_counts(&pen, counts, format);
    else if (is_cast)
        pen_text(&pen, ROLE_DIM, " not run yet");
    pen_finish(&pen);
}

/* The range of the format is marked beneath the bars, and bars outside it stand out. */
static void draw_exponents(struct area area, const struct fp8emu_statistics *counts,
                           const char *name)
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

/* Gradients have a row only once a backward pass has rounded them. */
void draw_tensors(const struct session *session, struct area area, struct layer_ref layer)
{
    const char *text = plan_layer_recipe(session->plan, layer.site, layer.path);
    fp8emu_recipe *recipe = recipe_open(text ? text : "none");
    const struct layer *measured = measured_layer(session, layer.site, layer.path);
    const statistics_list *statistics = measured ? &measured->statistics : &(statistics_list){0};
    const struct site_tensor *tensor =
        tensors_of_kind(workspace_site(session->workspace, layer.site).site->kind);
    const struct site_tensor *worst = NULL;
    bool is_beside = area.width >= TABLE_WIDTH + HISTOGRAM_WIDTH;
    struct area table = is_beside ? take_left(&area, TABLE_WIDTH) : area;
    struct pen pen = pen_at(take_top(&table, 1), 0);

    pen_text(&pen, ROLE_DIM, " tensor   format   block    SQNR dB clipped flushed exponents");
    for (; tensor->key; tensor++) {
        const struct fp8emu_statistics *counts = statistics_find(statistics, tensor->key);

        if (counts || !tensor->is_gradient)
            draw_row(pen_at(take_top(&table, 1), 0), recipe, counts, tensor);
        if (counts && statistics_sqnr(counts) == statistics_worst_sqnr(statistics))
            worst = tensor;
    }

    area = is_beside ? area : table;
    if (worst && area.height >= HISTOGRAM_HEIGHT) {
        draw_rule(take_top(&area, 1), frame_text("Exponents of %s, after scaling", worst->label),
                  "- subnormal, = normal");
        draw_exponents(area, statistics_find(statistics, worst->key),
                       fp8emu_recipe_get(recipe, worst->role, "format"));
    }
    fp8emu_recipe_free(recipe);
}
