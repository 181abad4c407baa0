/* A result as lines of text. */
#include "describe.h"

#include "gain.h"
#include "training.h"

enum {
    MOST_RULES = 12,
    MOST_LISTED = 200,
    MOST_UNREACHED = 4,
};

static const char *const standing_texts[] = {
    [STANDING_WARM] = "Warm: measured in the loaded model, and not yet repeated from the patch.",
    [STANDING_COLD] = "Cold: measured in a fresh process, and not yet repeated from the patch.",
    [STANDING_DIFFERS] =
        "Not verified: in a fresh process the patch gave the numbers below. Use those.",
};

void describe_conditions(struct buffer *out, const struct result *result)
{
    bool is_text_only = result->weights_not_run > 0;

    if (is_text_only && result->flops_emulated >= 0.9995)
        buffer_add_text(out, "all");
    else
        describe_share(out, 0, result->flops_emulated);
    buffer_format(out, " of %smatrix FLOPs emulated, %s, on %s",
                  is_text_only ? "the text path's " : "",
                  *result->scheme ? result->scheme : result->recipe, result->device_name);
    if (is_text_only) {
        buffer_add_text(out, "; ");
        describe_share(out, 0, result->weights_not_run);
        buffer_add_text(out, " of the weights did not run");
    }
}

void describe_held_out(struct buffer *out, const struct result *result)
{
    const struct metric *metric = metrics_find(&result->held_out_metrics, result->budget_metric);

    if (metric) {
        buffer_add_text(out, "Held out: ");
        add_field(out, metric->name);
        buffer_add_text(out, " ");
        describe_delta(out, metric);
        buffer_add_text(out, result->misses_budget ? ", over the budget." : ", within the budget.");
    }
}

const char *standing_of(const struct result *result)
{
    bool is_missed = result->misses_budget && result->standing != STANDING_DIFFERS;

    return is_missed ? "over the budget" : standing_names[result->standing];
}

double unreached_share(const struct result *result)
{
    double share = 0;

    each_item (place, &result->unreached)
        share += place->share;
    return share;
}

static void add_other_flops(struct buffer *out, const struct result *result)
{
    if (result->flops_off < 1e-12 && !result->unreached.count)
        return;

    buffer_add_text(out, "The other FLOPs: ");
    describe_share(out, 0, result->flops_off < 1e-12 ? 0 : result->flops_off);
    buffer_add_text(out, " switched off, ");
    describe_share(out, 0, unreached_share(result));
    buffer_add_text(out, " unreached.\n");

    for (size_t i = 0; i < MIN(result->unreached.count, MOST_UNREACHED); i++) {
        buffer_add_text(out, i ? ", " : "No site reaches the FLOPs of ");
        add_field(out, result->unreached.items[i].place);
        buffer_add_text(out, " (");
        describe_share(out, 0, result->unreached.items[i].share);
        buffer_add_byte(out, ')');
    }
    if (result->unreached.count)
        buffer_add_text(out, result->unreached.count > MOST_UNREACHED ? ", and more.\n" : ".\n");
}

/* Takes over a sentence that may hold the user's text, and keeps it on one line. */
static void add_line(struct buffer *out, char *sentence)
{
    add_field(out, sentence);
    buffer_add_byte(out, '\n');
    free(sentence);
}

static void add_profiles(struct buffer *out, const struct profile *before,
                         const struct profile *after)
{
    buffer_format(out, "Fusing took it from %llu launches and %.3g ms to %llu and %.3g ms%s.\n",
                  (unsigned long long)before->launches, 1e3 * before->seconds,
                  (unsigned long long)after->launches, 1e3 * after->seconds,
                  after->seconds > before->seconds ? ", which is slower" : "");
    if (after->joined_bytes)
        buffer_format(out, "Joined weights take up to %.3g MB, for the length of a call.\n",
                      1e-6 * (double)after->joined_bytes);
}

static void add_findings(struct buffer *out, const struct result *result)
{
    if (*result->first_nan)
        add_line(out, format_text("The first NaN or overflow came from %s%s%s.", result->first_nan,
                                  *result->first_nan_path ? ", in " : "", result->first_nan_path));
    if (result->patched_seconds > 0)
        buffer_format(out,
                      "On tensor cores it took %.3g ms with its casts, and the baseline %.3g ms.\n",
                      1e3 * result->patched_seconds, 1e3 * result->baseline_seconds);
    if (result->profiles[0].launches)
        add_profiles(out, &result->profiles[0], &result->profiles[1]);
    if (result->evaluations)
        buffer_format(out, "Tuning took %d evaluation%s.\n", result->evaluations,
                      plural((size_t)result->evaluations));
}

/* With `budgets` it is brief, but keeps all that bears on how the deltas should be read. */
static void add_result(struct buffer *out, const struct result *result, const text_list *budgets)
{
    bool is_brief = budgets != NULL;
    size_t start = out->length;
    size_t ran = 0;

    each_item (site, &result->sites)
        ran += site->activity.calls > 0;

    describe_held_out(out, result);
    buffer_add_text(out, out->length > start ? "\n\n" : "");
    describe_main_metrics(out, &result->metrics, result, budgets);
    if (!is_brief)
        describe_yardstick(out, result);
    if (result->training) {
        describe_training(out, result);
        buffer_add_byte(out, '\n');
    }
    if (result->is_untrained)
        buffer_add_text(out, UNTRAINED_WARNING);
    buffer_add_byte(out, '\n');
    describe_conditions(out, result);
    buffer_add_text(out, ".\n");
    if (!is_brief || result->unreached.count)
        add_other_flops(out, result);
    if (!is_brief || ran < result->sites.count || *result->data)
        add_line(out, format_text("%zu of %zu selected site%s ran, in %.2f s%s%s.", ran,
                                  result->sites.count, plural(result->sites.count), result->seconds,
                                  *result->data ? ", on " : "", result->data));
    if (!is_brief && *result->revision)
        add_line(out, format_text("The model is at commit %s.", result->revision));
    if (!is_brief)
        describe_first_sample(out, result);
    add_findings(out, result);

    if (result->standing == STANDING_VERIFIED)
        buffer_format(out, "%s exported patch gave the same %s in a fresh process.\n",
                      result->misses_budget ? "The" : "Verified: the",
                      result->training ? "first loss" : "bits");
    else
        buffer_format(out, "%s\n", standing_texts[result->standing]);
    if (result->standing == STANDING_DIFFERS)
        describe_main_metrics(out, &result->fresh_metrics, result, budgets);
    if (!is_brief && result->held_out_metrics.count) {
        buffer_add_text(out, "\nOn samples that the search did not use:\n");
        describe_metrics(out, &result->held_out_metrics);
    }
    each_item (note, &result->notes)
        add_line(out, copy_text(*note));
}

void describe_result(struct buffer *out, const struct result *result)
{
    add_result(out, result, NULL);
}

void describe_verdict(struct buffer *out, const struct result *result, const struct gpu *gpu,
                      const text_list *budgets)
{
    add_result(out, result, budgets);
    describe_texts(out, result, false);
    describe_gain_in_a_line(out, &result->outline, gpu);
}

void describe_rules(struct buffer *out, const json_t *plan)
{
    const json_t *rules = json_object_get(plan, "rules");
    size_t count = json_array_size(rules);

    if (count)
        buffer_format(out, "%zu rule%s%s:\n", count, plural(count),
                      count > 1 ? "; the last that matches a layer wins" : "");
    for (size_t i = 0; i < MIN(count, MOST_RULES); i++) {
        const json_t *rule = json_array_get(rules, i);
        const char *recipe = json_member_text(rule, "recipe");
        const char *site = json_member_text(rule, "site");

        add_line(out,
                 format_text("  %s = %s%s%s", json_member_text(rule, "glob"),
                             *recipe ? recipe : "the site's recipe", *site ? ", at " : "", site));
    }
    if (count > MOST_RULES)
        buffer_format(out, "  and %zu more\n", count - MOST_RULES);
}

/* The end of an id tells the most, so it loses its folders first, and then its file. */
static void add_id(struct buffer *out, const char *id, int room)
{
    const char *rest = id;

    while (room > 0 && (int)strlen(rest) > room && strchr(rest, '/'))
        rest = strchr(rest, '/') + 1;
    if (room > 0 && (int)strlen(rest) > room && strchr(rest, ':'))
        rest = strchr(rest, ':') + 1;
    buffer_add_text(out, "  ");
    add_field(out, rest);
}

char *recipes_of_site(const struct result_site *site)
{
    text_list recipes = {0};
    struct buffer text = {0};
    bool has_recipes = false;

    each_item (layer, &site->activity.layers) {
        has_recipes |= layer->recipe != NULL;
        if (!same_text(layer->recipe, NO_RECIPE))
            keep_once(&recipes, layer->recipe);
    }

    each_item (recipe, &recipes)
        buffer_format(&text, "%s%s", text.length ? " and " : "", *recipe);
    if (!recipes.count)
        buffer_add_text(&text, has_recipes ? NO_RECIPE : site->recipe);
    text_list_free(&recipes);
    return buffer_take(&text);
}

void describe_sites(struct buffer *out, const struct result *result, int width)
{
    static const char heading[] = "  calls  FLOPs  SQNR dB  clipped  flushed  ";
    size_t listed = 0;

    each_item (site, &result->sites) {
        const statistics_list *statistics = &site->activity.statistics;

        if (!site->activity.calls || listed++ >= MOST_LISTED)
            continue;
        if (listed == 1)
            buffer_format(out, "\n%ssite\n", heading);

        buffer_format(out, "%7llu", (unsigned long long)site->activity.calls);
        describe_share(out, 7, site->share);
        describe_sqnr(out, 9, statistics_worst_sqnr(statistics));
        describe_share(out, 9, statistics_clipped(statistics));
        describe_share(out, 9, statistics_flushed(statistics));
        add_id(out, site->id, width - (int)strlen(heading));

        char *recipes = recipes_of_site(site);
        buffer_format(out, same_text(recipes, result->recipe) ? "\n" : "  (%s)\n", recipes);
        free(recipes);
    }
    if (listed > MOST_LISTED)
        buffer_format(out, "and %zu more\n", listed - MOST_LISTED);
}

void describe_kept_run(struct buffer *out, const struct kept_run *run, const struct gpu *gpu,
                       int width)
{
    describe_result(out, run->result);
    describe_gain(out, &run->result->outline, gpu);
    describe_writing(out, run->result);
    describe_texts(out, run->result, true);
    buffer_add_text(out, json_array_size(json_object_get(run->plan, "rules")) ? "\n" : "");
    describe_rules(out, run->plan);
    describe_sites(out, run->result, width);
}

char *describe_time(const struct job_status *status)
{
    bool is_long = status->seconds_left >= 120;

    if (status->seconds_left < 0)
        return format_text("%.0f s", status->seconds);
    return format_text("%.0f s, %.0f %s left", status->seconds,
                       status->seconds_left / (is_long ? 60 : 1), is_long ? "min" : "s");
}
