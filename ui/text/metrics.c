/* Metrics and their deltas. */
#include "describe.h"

#include "core/results/budget.h"

#include <math.h>

enum {
    FIRST_METRICS = 2
};

void describe_delta(struct buffer *out, const struct metric *metric)
{
    double delta = metric_delta(metric);

    buffer_format(out, delta == 0 ? "%.0f" : "%+.3g", delta);
    if (delta == 0 || isnan(delta) || same_text(metric->measure, "rank_correlation"))
        return;

    if (same_text(metric->measure, "relative_error"))
        buffer_format(out, " (SQNR %.1f dB)", metric_sqnr(metric));
    else if (same_text(metric->measure, "first_difference"))
        buffer_format(out, " (at %.3g of %.3g)", metric->patched, metric->baseline);
    else if (isfinite(delta) && metric->baseline != 0)
        buffer_format(out, fabs(delta / metric->baseline) < 1e-4 ? " (%+.1g%%)" : " (%+.2f%%)",
                      100 * delta / fabs(metric->baseline));
}

bool describe_interval(struct buffer *out, const struct metric *metric)
{
    if (metric->high > metric->low)
        buffer_format(out, "95%% in [%+.3g, %+.3g]", metric->low, metric->high);
    return metric->high > metric->low;
}

const char *metric_caveat(const struct metric *metric)
{
    static const char *const words[CERTAINTY_COUNT] = {
        [CERTAINTY_WITHIN_NOISE] = "within noise",
        [CERTAINTY_TOO_FEW_SAMPLES] = "too few samples",
    };

    return words[metric_certainty(metric)];
}

void describe_delta_fully(struct buffer *out, const struct metric *metric)
{
    describe_delta(out, metric);
    buffer_add_text(out, metric->high > metric->low ? ", " : "");
    describe_interval(out, metric);
    if (metric->noise != 0)
        buffer_format(out, ", noise %.2g", metric->noise);
    if (metric_caveat(metric))
        buffer_format(out, ": %s", metric_caveat(metric));
}

void describe_metrics(struct buffer *out, const metric_list *metrics)
{
    int width = (int)strlen("metric");

    each_item (metric, metrics)
        width = MAX(width, field_width(metric->name));

    buffer_format(out, "%-*s %12s %12s   %s\n", width, "metric", "baseline", "patched", "delta");
    each_item (metric, metrics) {
        add_padded_field(out, metric->name, width);
        buffer_format(out, " %12.6g %12.6g   ", metric->baseline, metric->patched);
        describe_delta_fully(out, metric);
        buffer_add_byte(out, '\n');
    }
}

void describe_main_metrics(struct buffer *out, const metric_list *metrics,
                           const struct result *result, const text_list *budgets)
{
    metric_list shown = {0};

    each_item (metric, metrics)
        if (!budgets || metric - metrics->items < FIRST_METRICS ||
            same_text(metric->measure, "kl") || same_text(metric->name, result->budget_metric) ||
            !isnan(budget_limit(budgets, metrics, metric)) || !isfinite(metric_delta(metric)))
            list_push(&shown, *metric);
    describe_metrics(out, &shown);
    free(shown.items);
}

void describe_yardstick(struct buffer *out, const struct result *result)
{
    const struct metric *kl = metrics_find(&result->metrics, "kl");

    if (kl && result->bf16_kl > 0)
        buffer_format(out,
                      "The plain model in bf16 has a KL of %.2g; this plan's is %.3g times that.\n",
                      result->bf16_kl, kl->patched / result->bf16_kl);
}

void describe_sqnr(struct buffer *out, int width, double decibels)
{
    if (isfinite(decibels))
        buffer_format(out, "%*.1f", width, fmax(decibels, -99));
    else
        buffer_format(out, "%*s", width, decibels > 0 ? "exact" : "-");
}

void describe_share(struct buffer *out, int width, double share)
{
    double nearest_end = fmin(share, 1 - share);
    int decimals = nearest_end < 1e-4              ? 0
                   : share < 0.01 || share > 0.999 ? 2
                                                   : share < 0.1 || share > 0.99;

    if (share > 0 && share < 1e-4)
        buffer_format(out, "%*s", width, "<0.01%");
    else
        buffer_format(out, "%*.*f%%", MAX(0, width - 1), decimals, 100 * share);
}
