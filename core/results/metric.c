#include "metric.h"

#include "base/text.h"

#include <math.h>
#include <strings.h>

static const char *const direction_names[] = {"lower", NULL, "higher"};

static const char *const certainty_names[CERTAINTY_COUNT] = {"unknown", "clear", "within_noise",
                                                             "too_few_samples"};

/* The first of these that a name holds tells which way is better. */
static const struct {
    const char *word;
    enum direction direction;
} hints[] = {
    {"err", LOWER_IS_BETTER},          {"loss", LOWER_IS_BETTER},
    {"perplexity", LOWER_IS_BETTER},   {"ppl", LOWER_IS_BETTER},
    {"entropy", LOWER_IS_BETTER},      {"nll", LOWER_IS_BETTER},
    {"kl", LOWER_IS_BETTER},           {"mse", LOWER_IS_BETTER},
    {"rmse", LOWER_IS_BETTER},         {"mae", LOWER_IS_BETTER},
    {"wer", LOWER_IS_BETTER},          {"fid", LOWER_IS_BETTER},
    {"acc", HIGHER_IS_BETTER},         {"top", HIGHER_IS_BETTER},
    {"similarity", HIGHER_IS_BETTER},  {"agreement", HIGHER_IS_BETTER},
    {"f1", HIGHER_IS_BETTER},          {"auc", HIGHER_IS_BETTER},
    {"bleu", HIGHER_IS_BETTER},        {"rouge", HIGHER_IS_BETTER},
    {"precision", HIGHER_IS_BETTER},   {"recall", HIGHER_IS_BETTER},
    {"psnr", HIGHER_IS_BETTER},        {"reward", HIGHER_IS_BETTER},
    {"correlation", HIGHER_IS_BETTER},
};

/* At the start of one of the name's words, so that "power" does not hold "wer". */
static bool holds_word(const char *name, const char *word)
{
    for (const char *at = name; (at = strcasestr(at, word)); at++)
        if (at == name || strchr(" _-./@", at[-1]))
            return true;
    return false;
}

static enum direction find_direction(const char *told, const char *name)
{
    int named = find_name(told, direction_names, COUNT(direction_names));

    if (named >= 0)
        return (enum direction)(named - 1);
    for (size_t i = 0; i < COUNT(hints); i++)
        if (holds_word(name, hints[i].word))
            return hints[i].direction;
    return EITHER_IS_WORSE;
}

enum certainty metric_certainty(const struct metric *metric)
{
    double delta = metric_delta(metric);
    bool has_interval = metric->high > metric->low;

    if (!isfinite(delta) || (delta == 0 && !has_interval))
        return CERTAINTY_CLEAR;
    if (fabs(delta) <= metric->noise && metric->noise > 0)
        return CERTAINTY_WITHIN_NOISE;
    if (metric->samples && metric->samples < LEAST_SAMPLES)
        return CERTAINTY_TOO_FEW_SAMPLES;
    if (has_interval && metric->low <= 0 && metric->high >= 0)
        return CERTAINTY_WITHIN_NOISE;
    return metric->high >= metric->low ? CERTAINTY_CLEAR : CERTAINTY_UNKNOWN;
}

double metric_harm(const struct metric *metric, enum direction direction)
{
    double delta = metric_delta(metric);

    if (!isfinite(delta))
        return INFINITY;
    return direction == EITHER_IS_WORSE ? fabs(delta) : -direction * delta;
}

double metric_sqnr(const struct metric *metric)
{
    return -20 * log10(metric->patched);
}

const struct metric *metrics_find(const metric_list *metrics, const char *name)
{
    each_item (metric, metrics)
        if (!name || strcasecmp(metric->name, name) == 0)
            return metric;
    each_item (metric, metrics)
        if (strcasecmp(metric->measure, name) == 0)
            return metric;

    set_error("The evaluator gives no metric '%s'. Name one of these:", name ? name : "");
    each_item (metric, metrics)
        add_to_error(metric->name, metric == list_last(metrics));
    return NULL;
}

struct metric metric_copy(const struct metric *metric)
{
    struct metric copy = *metric;

    copy.name = copy_text(metric->name);
    copy.measure = copy_text(metric->measure);
    return copy;
}

void metric_free(struct metric *metric)
{
    free(metric->name);
    free(metric->measure);
}

void metrics_free(metric_list *metrics)
{
    each_item (metric, metrics)
        metric_free(metric);
    free(metrics->items);
    *metrics = (metric_list){0};
}

static double number_in_text(const json_t *row, const char *key)
{
    return *json_member_text(row, key) ? strtod(json_member_text(row, key), NULL) : NAN;
}

void metrics_read(metric_list *out, const json_t *rows)
{
    const json_t *row = NULL;
    size_t i = 0;

    json_array_foreach (rows, i, row) {
        const char *output = json_member_text(row, "output");
        const char *measure = json_member_text(row, "measure");

        list_push(out, (struct metric){format_text("%s%s%s", output, *measure ? "." : "", measure),
                                       copy_text(measure), number_in_text(row, "baseline"),
                                       number_in_text(row, "patched"), number_in_text(row, "low"),
                                       number_in_text(row, "high"), 0,
                                       find_direction(json_member_text(row, "better"),
                                                      *measure ? measure : output),
                                       json_member_count(row, "samples")});
    }
}

static double number_or_nan(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

struct metric metric_from_json(const char *name, const json_t *values)
{
    const json_t *interval = json_object_get(values, "interval");

    return (struct metric){.name = copy_text(name),
                           .measure = copy_text(json_member_text(values, "measure")),
                           .baseline = number_or_nan(json_object_get(values, "baseline")),
                           .patched = number_or_nan(json_object_get(values, "patched")),
                           .low = number_or_nan(json_array_get(interval, 0)),
                           .high = number_or_nan(json_array_get(interval, 1)),
                           .noise = json_member_number(values, "noise"),
                           .direction = find_direction(json_member_text(values, "better"), ""),
                           .samples = json_member_count(values, "samples")};
}

void metrics_from_json(metric_list *out, json_t *object)
{
    const char *name = NULL;
    json_t *values = NULL;

    json_object_foreach (object, name, values)
        list_push(out, metric_from_json(name, values));
}

json_t *metric_to_json(const struct metric *metric)
{
    json_t *values =
        json_pack("{s:o, s:o, s:o, s:s*}", "baseline", json_finite(metric->baseline), "patched",
                  json_finite(metric->patched), "delta", json_finite(metric_delta(metric)),
                  "better", direction_names[metric->direction + 1]);

    if (*metric->measure)
        json_object_set_new(values, "measure", json_text(metric->measure));
    if (same_text(metric->measure, "relative_error"))
        json_object_set_new(values, "sqnr_db", json_finite(metric_sqnr(metric)));
    if (isfinite(metric->low) && isfinite(metric->high))
        json_object_set_new(values, "interval", json_pack("[f, f]", metric->low, metric->high));
    if (metric->noise != 0)
        json_object_set_new(values, "noise", json_finite(metric->noise));
    if (metric->samples)
        json_object_set_new(values, "samples", json_integer((json_int_t)metric->samples));
    if (metric_certainty(metric) && metric_delta(metric) != 0)
        json_object_set_new(values, "certainty",
                            json_text(certainty_names[metric_certainty(metric)]));
    return values;
}

json_t *metrics_to_json(const metric_list *metrics)
{
    json_t *object = json_object();

    each_item (metric, metrics)
        json_object_set_new(object, metric->name, metric_to_json(metric));
    return object;
}
