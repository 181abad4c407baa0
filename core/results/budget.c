#include "budget.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

#define MOST_SAMPLES_NAMED 1e5

/* So that an accuracy that falls by exactly its budget is within it. */
#define SLACK (1 + 1e-9)

struct budget {
    int name_length;
    double amount;
    bool is_relative;
    enum direction direction;
};

static int parse(struct budget *out, const char *text)
{
    const char *equals = strrchr(text, '=');
    const char *amount = equals ? equals + 1 + strspn(equals + 1, " ") : "";
    char *end = NULL;

    *out = (struct budget){.amount = fabs(strtod(amount, &end))};
    out->name_length = equals ? (int)(equals - text) : 0;
    out->is_relative = *end == '%';
    out->direction = *amount == '+'   ? LOWER_IS_BETTER
                     : *amount == '-' ? HIGHER_IS_BETTER
                                      : EITHER_IS_WORSE;
    while (out->name_length && text[out->name_length - 1] == ' ')
        out->name_length--;

    if (!out->name_length || end == amount || end[out->is_relative] || !isfinite(out->amount))
        return fail(
            "A budget is METRIC=AMOUNT, such as perplexity=1%% or accuracy=0.005; not '%s'.", text);
    return 0;
}

int check_budget(const char *text)
{
    struct budget budget;

    return parse(&budget, text);
}

/* How one budget stands. */
struct usage {
    const struct metric *metric;
    enum direction direction;
    double harm;
    double allowed;
};

static int read_usage(struct usage *out, const char *text, const metric_list *metrics)
{
    struct budget budget;

    if (parse(&budget, text) < 0)
        return -1;

    char *name = copy_bytes(text, (size_t)budget.name_length);
    const struct metric *metric = metrics_find(metrics, name);
    free(name);
    if (!metric)
        return -1;

    /* A relative error is a share already. */
    bool is_share = same_text(metric->measure, "relative_error");
    if (budget.is_relative && metric->baseline == 0 && !is_share)
        return fail(
            "The baseline of %s is 0, so no share of it can be a budget. Give an amount, as in "
            "%s=0.01.",
            metric->name, metric->name);

    enum direction direction = budget.direction ? budget.direction : metric->direction;
    *out = (struct usage){metric, direction, metric_harm(metric, direction), budget.amount};
    if (budget.is_relative)
        out->allowed *= (is_share ? 1 : fabs(metric->baseline)) / 100;
    return 0;
}

static double load_of(struct usage usage)
{
    return usage.allowed > 0 ? usage.harm / (usage.allowed * SLACK) : usage.harm > 0 ? INFINITY : 0;
}

/* Of the 95% interval, or 0 if there is none. */
static double half_width(const struct metric *metric)
{
    return metric->high > metric->low ? (metric->high - metric->low) / 2 : 0;
}

int budget_load(double *out, const text_list *budgets, const metric_list *metrics)
{
    struct usage usage;

    *out = -INFINITY;
    each_item (text, budgets) {
        if (read_usage(&usage, *text, metrics) < 0)
            return -1;
        *out = fmax(*out, load_of(usage));
    }
    return 0;
}

static struct usage tightest_usage(const text_list *budgets, const metric_list *metrics)
{
    struct usage tightest = {0};
    struct usage usage;

    each_item (text, budgets)
        if (read_usage(&usage, *text, metrics) == 0 &&
            (!tightest.metric || load_of(usage) > load_of(tightest)))
            tightest = usage;
    return tightest;
}

double budget_standard_error(const text_list *budgets, const metric_list *metrics)
{
    struct usage usage = tightest_usage(budgets, metrics);

    return usage.allowed > 0 ? half_width(usage.metric) / 2 / usage.allowed : 0;
}

const char *tightest_budget(const text_list *budgets, const metric_list *metrics)
{
    const struct metric *metric = tightest_usage(budgets, metrics).metric;

    return metric ? metric->name : NULL;
}

double budget_limit(const text_list *budgets, const metric_list *metrics,
                    const struct metric *metric)
{
    struct usage usage;

    each_item (text, budgets)
        if (read_usage(&usage, *text, metrics) == 0 && usage.metric == metric)
            return usage.direction == HIGHER_IS_BETTER ? -usage.allowed : usage.allowed;
    return NAN;
}

/* An interval narrows with the square root of the samples. The figure has two digits. */
static void add_samples_needed(struct buffer *out, struct usage usage)
{
    double ratio = half_width(usage.metric) / fabs(usage.allowed - usage.harm);
    double needed = (double)usage.metric->samples * ratio * ratio;
    double unit = pow(10, fmax(floor(log10(needed)) - 1, 0));

    if (needed < MOST_SAMPLES_NAMED)
        buffer_format(out, " About %.0f samples would settle it; this has %" PRIu64 ".",
                      ceil(needed / unit) * unit, usage.metric->samples);
    else
        buffer_format(out, " Over %.0f samples would be needed to settle it.", MOST_SAMPLES_NAMED);
}

void list_budget_doubts(text_list *out, const text_list *budgets, const metric_list *metrics)
{
    struct usage usage;

    each_item (text, budgets) {
        if (read_usage(&usage, *text, metrics) < 0 ||
            !(fabs(usage.allowed - usage.harm) < half_width(usage.metric)))
            continue;

        struct buffer note = {0};
        buffer_format(&note, "The 95%% interval of %s, [%+.3g, %+.3g], crosses the budget %s.",
                      usage.metric->name, usage.metric->low, usage.metric->high, *text);
        if (usage.metric->samples)
            add_samples_needed(&note, usage);
        list_push(out, buffer_take(&note));
    }
}
