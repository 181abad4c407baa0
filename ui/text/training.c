#include "training.h"

#include "base/text.h"
#include "describe.h"

#include <math.h>

#define WIDE_RANGE 10.0 /* of the greatest loss to the least, from which the axis is log */

enum {
    AXIS_WIDTH = 9,
    LEAST_ROWS_FOR_TWO = 11,
    FIGURE_WIDTH = 9,
};

static const char *const runs[] = {"baseline", "patched"};

void describe_training_briefly(struct buffer *out, const json_t *training)
{
    buffer_add_text(out, json_member_text(training, "verdict"));
    if (json_member_count(training, "parts_at"))
        buffer_format(out, " from step %.0f", json_member_number(training, "parts_at"));
}

void describe_blame(struct buffer *out, const struct blame *blame)
{
    static const char *const names[] = {[FAULT_NOISE] = "Rounding noise",
                                        [FAULT_BIAS] = "Biased rounding",
                                        [FAULT_UNDERFLOW] = "Underflow",
                                        [FAULT_LAG] = "A delayed scale lags"};
    const struct product_figures *figures = &blame->figures;
    const char *tensor = blame->tensor->label;

    buffer_format(out, "%s in %s", names[blame->fault], products[blame->product].name);
    buffer_add_text(out, *blame->layer->path ? " of layer " : "");
    add_field(out, blame->layer->path);

    if (blame->fault == FAULT_LAG)
        buffer_format(
            out,
            ": in one step its %s was %.2g times as large as the scale allowed, and was clipped.",
            tensor, blame->lag);
    else if (blame->fault == FAULT_UNDERFLOW)
        buffer_format(out, ": its %s has no scale, and %.0f%% of it became zero at step %ld.",
                      tensor, 100 * figures->flushed, blame->step);
    else if (blame->fault == FAULT_BIAS)
        buffer_format(out,
                      ": at step %ld, %s was off by %.0f%% in a way that does not average out.",
                      blame->step, products[blame->product].result, 100 * figures->bias);
    else
        buffer_format(out, ": at step %ld, %s was off by %.2g%%, with no special cause.",
                      blame->step, products[blame->product].result, 100 * figures->error);
}

void describe_training(struct buffer *out, const struct result *result)
{
    const json_t *training = result->training;
    uint64_t seeds = json_member_count(training, "seeds");
    double margin = json_member_number(training, "margin");
    struct blame blame = blame_run(result, NULL);

    buffer_add_text(out, "Verdict: ");
    describe_training_briefly(out, training);
    if (same_text(json_member_text(training, "verdict"), "matches"))
        buffer_format(out, " within %.2g", margin);
    buffer_format(out, ", over %.0f steps and %zu seed%s.", json_member_number(training, "steps"),
                  (size_t)seeds, plural(seeds));
    if (json_member_count(training, "seeds_needed"))
        buffer_format(
            out,
            seeds > 1 ? " About %.0f seeds would settle it, to within %.2g."
                      : " One seed cannot tell this from chance: try %.0f. A match is within %.2g.",
            json_member_number(training, "seeds_needed"), margin);

    if (json_member_count(training, "spike_at"))
        buffer_format(out, " The loss spiked at step %.0f.",
                      json_member_number(training, "spike_at"));
    if (blame.fault) {
        buffer_add_byte(out, ' ');
        describe_blame(out, &blame);
    }
}

void describe_products(struct buffer *out, const struct layer *layer, long step)
{
    const json_t *sample = sample_near(layer, step);

    buffer_format(out, "step %-6.0f    error     bias  flushed  clipped\n",
                  json_member_number(sample, "step"));
    for (enum product product = 0; product < PRODUCT_COUNT; product++) {
        struct product_figures figures = figures_of(sample, product);
        double shares[] = {figures.error, figures.bias, figures.flushed, figures.clipped};

        buffer_format(out, "%-11s", products[product].name);
        each_row (share, shares) {
            if (isnan(*share))
                buffer_format(out, "%*s", FIGURE_WIDTH, "-");
            else
                describe_share(out, FIGURE_WIDTH, *share);
        }
        buffer_add_byte(out, '\n');
    }
}

/* The steps after `first`, up to `last`. */
struct span {
    long first;
    long last;
};

/* A run under way has one number for every "stride" steps. NaN if the curve does not get there. */
static double mean_loss(const json_t *training, const char *run, size_t seed, struct span span)
{
    const json_t *curve = json_array_get(json_object_get(training, run), seed);
    long stride = MAX((long)json_member_count(training, "stride"), 1);
    double sum = 0;
    long count = 0;

    for (long i = span.first / stride; i * stride < span.last && (size_t)i < json_array_size(curve);
         i++) {
        const json_t *loss = json_array_get(curve, (size_t)i);

        sum += json_number_value(loss);
        count += json_is_number(loss);
    }
    return count ? sum / (double)count : NAN;
}

struct spread {
    double least;
    double mean;
    double greatest;
};

/* Over the seeds: of one run's loss, or for NULL of the paired difference. */
static struct spread spread_over(const json_t *training, const char *run, struct span span)
{
    struct spread spread = {NAN, 0, NAN};
    int count = 0;

    for (size_t seed = 0; seed < json_array_size(json_object_get(training, runs[0])); seed++) {
        double loss = run ? mean_loss(training, run, seed, span)
                          : mean_loss(training, runs[1], seed, span) -
                                mean_loss(training, runs[0], seed, span);

        if (!isnan(loss)) {
            spread = (struct spread){fmin(spread.least, loss), spread.mean + loss,
                                     fmax(spread.greatest, loss)};
            count++;
        }
    }
    spread.mean = count ? spread.mean / count : NAN;
    return spread;
}

double loss_at(const json_t *training, const char *run, long step)
{
    return spread_over(training, run, (struct span){step - 1, step}).mean;
}

static struct series *add_guide(struct panel *panel, const char *name, const char *mark)
{
    struct series *series = add_series(panel, name, true);

    series->guide = mark;
    return series;
}

/* A point for each column. The NaN lifts the pen between the bars of the band. */
static void plot_run(struct series *curve, struct series *band, const json_t *training,
                     const char *run, long columns)
{
    long steps = (long)json_member_count(training, "steps");

    for (long i = 0; i < MIN(columns, steps); i++) {
        struct span span = {i * steps / MIN(columns, steps), (i + 1) * steps / MIN(columns, steps)};
        struct spread spread = spread_over(training, run, span);

        add_point(curve, (double)span.last, spread.mean);
        add_point(band, (double)span.last, spread.least);
        add_point(band, (double)span.last, spread.greatest);
        add_point(band, 0, NAN);
    }
}

static struct spread range_of(const struct panel *panel)
{
    struct spread range = {NAN, NAN, NAN};

    for (int i = 0; i < panel->series_count; i++) {
        each_item (point, &panel->series[i].points) {
            range.least = fmin(range.least, point->y);
            range.greatest = fmax(range.greatest, point->y);
        }
    }
    return range;
}

static void add_panel_to_page(struct page *page, struct panel *panel, long cursor, int rows)
{
    struct spread range = range_of(panel);
    struct series *line = add_guide(panel, "", "|");

    if (cursor) {
        add_point(line, (double)cursor, range.least);
        add_point(line, (double)cursor, range.greatest);
    }
    page_add_chart(page, panel, rows);
}

void page_add_curves(struct page *page, const json_t *training, long cursor, int rows)
{
    bool has_band = json_array_size(json_object_get(training, runs[0])) > 1;
    int lower = rows >= LEAST_ROWS_FOR_TWO ? MAX(rows / 3 + 1, 6) : 0;
    long columns = MAX(page->width - AXIS_WIDTH, 1);
    double margin = json_member_number(training, "margin");
    struct findings findings = {0};

    struct panel *panel =
        add_panel(&findings, (struct axis){lower ? NULL : "", false}, (struct axis){"loss", false});
    struct series *curves[] = {add_series(panel, "baseline", true),
                               add_series(panel, "this plan", true)};
    struct series *band = add_guide(panel, has_band ? "range of the seeds" : "", ":");
    for (int i = 0; i < 2; i++)
        plot_run(curves[i], band, training, runs[i], columns);

    struct spread range = range_of(panel);
    panel->is_zoomed = true;
    panel->y.is_logarithmic = range.least > 0 && range.greatest > WIDE_RANGE * range.least;
    add_panel_to_page(page, panel, cursor, rows - lower);

    if (lower) {
        panel = add_panel(&findings, (struct axis){"", false}, (struct axis){"by step", false});
        band = add_guide(panel, "", ":");
        plot_run(add_series(panel, "difference", true), band, training, NULL, columns);

        struct series *limits = add_guide(panel, margin > 0 ? "margin" : "zero", "-");
        for (int sign = -1; sign <= 1; sign += 2) {
            add_point(limits, 0, sign * margin);
            add_point(limits, json_member_number(training, "steps"), sign * margin);
            add_point(limits, 0, NAN);
        }
        add_panel_to_page(page, panel, cursor, lower);
    }
    findings_free(&findings);
}
