#include "describe.h"

#include "core/system/paths.h"

#include <math.h>

enum {
    LEAST_RECIPE_WIDTH = sizeof "recipe" - 1,
    MOST_LISTED = 200,
    MOST_UNREACHED = 4,
};

static const char *const standing_texts[] = {
    [STANDING_WARM] = "Warm: measured in the loaded model, and not yet repeated from the patch.",
    [STANDING_COLD] = "Cold: measured in a fresh process, and not yet repeated from the patch.",
    [STANDING_VERIFIED] = "Verified: the exported patch gave the same bits in a fresh process.",
    [STANDING_DIFFERS] =
        "Not verified: in a fresh process the exported patch gave this instead. Trust it.",
};

void describe_delta(struct buffer *out, const struct metric *metric)
{
    double delta = metric_delta(metric);

    buffer_format(out, delta == 0 ? "%.0f" : "%+.3g", delta);
    if (same_text(metric->measure, "relative_error") && delta > 0)
        buffer_format(out, " (SQNR %.1f dB)", metric_sqnr(metric));
    else if (delta != 0 && isfinite(delta) && metric->baseline != 0)
        buffer_format(out, fabs(delta / metric->baseline) < 1e-4 ? " (%+.1g%%)" : " (%+.2f%%)",
                      100 * delta / fabs(metric->baseline));
}

void describe_conditions(struct buffer *out, const struct result *result)
{
    buffer_format(out, "%.0f%% of matrix FLOPs emulated, %s, on %s", 100 * result->flops_emulated,
                  result->recipe, result->device_name);
}

static void add_table(struct buffer *out, const metric_list *metrics)
{
    int width = (int)strlen("metric");

    each_item (metric, metrics)
        width = MAX(width, (int)strlen(metric->name));

    buffer_format(out, "%-*s %12s %12s   %s\n", width, "metric", "baseline", "patched", "delta");
    each_item (metric, metrics) {
        buffer_format(out, "%-*s %12.6g %12.6g   ", width, metric->name, metric->baseline,
                      metric->patched);
        describe_delta(out, metric);
        if (metric->high > metric->low)
            buffer_format(out, ", 95%% in [%+.2g, %+.2g]", metric->low, metric->high);
        if (metric->noise != 0)
            buffer_format(out, ", noise %.2g", metric->noise);
        buffer_add_byte(out, '\n');
    }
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
    for (size_t i = 0; i < MIN(result->unreached.count, MOST_UNREACHED); i++) {
        buffer_format(out, "%s%s (", i ? ", " : "No site reaches the FLOPs of ",
                      result->unreached.items[i].place);
        describe_share(out, 0, result->unreached.items[i].share);
        buffer_add_byte(out, ')');
    }
    if (result->unreached.count)
        buffer_add_text(out, result->unreached.count > MOST_UNREACHED ? ", and more.\n" : ".\n");

    if (*result->first_nan)
        buffer_format(out, "The first NaN or overflow came from %s%s%s.\n", result->first_nan,
                      *result->first_nan_path ? ", in " : "", result->first_nan_path);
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

void describe_result(struct buffer *out, const struct result *result)
{
    size_t ran = 0;

    each_item (site, &result->sites)
        ran += site->activity.calls > 0;

    add_table(out, &result->metrics);
    buffer_add_byte(out, '\n');
    describe_conditions(out, result);
    buffer_format(out, ".\n%zu of %zu selected site%s ran, in %.2f s%s%s.\n", ran,
                  result->sites.count, plural(result->sites.count), result->seconds,
                  *result->data ? ", on " : "", result->data);
    add_findings(out, result);

    buffer_format(out, "%s\n", standing_texts[result->standing]);
    if (result->standing == STANDING_DIFFERS)
        add_table(out, &result->fresh_metrics);
    if (result->held_out_metrics.count) {
        buffer_add_text(out, "\nOn samples that the search did not use:\n");
        add_table(out, &result->held_out_metrics);
    }
    each_item (note, &result->notes)
        buffer_format(out, "%s\n", *note);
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
    if (share > 0 && share < 1e-4)
        buffer_format(out, "%*s", width, "<0.01%");
    else
        buffer_format(out, "%*.*f%%", MAX(0, width - 1),
                      share == 0 || share >= 0.1 ? 0
                      : share < 0.01             ? 2
                                                 : 1,
                      100 * share);
}

/* The end of an id tells the most, so it loses its folders first, and then its file. */
static void add_id(struct buffer *out, const char *id, int room)
{
    const char *rest = id;

    while (room > 0 && (int)strlen(rest) > room && strchr(rest, '/'))
        rest = strchr(rest, '/') + 1;
    if (room > 0 && (int)strlen(rest) > room && strchr(rest, ':'))
        rest = strchr(rest, ':') + 1;
    buffer_format(out, "  %s", rest);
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
        buffer_format(out, same_text(site->recipe, result->recipe) ? "\n" : "  (%s)\n",
                      site->recipe);
    }
    if (listed > MOST_LISTED)
        buffer_format(out, "and %zu more\n", listed - MOST_LISTED);
}

void describe_run_heading(struct buffer *out, int recipe_width)
{
    buffer_format(out, "run  sites  FLOPs  standing  %-*s  delta",
                  MAX(recipe_width, LEAST_RECIPE_WIDTH), "recipe");
}

void describe_briefly(struct buffer *out, const struct kept_run *run, int recipe_width)
{
    const struct result *result = run->result;

    buffer_format(out, "%3ld  %5zu  %4.0f%%  %-9s %-*s  ", run->number, result->sites.count,
                  100 * result->flops_emulated, standing_names[result->standing],
                  MAX(recipe_width, LEAST_RECIPE_WIDTH), result->recipe);
    if (result->metrics.count) {
        buffer_format(out, "%s ", result->metrics.items->name);
        describe_delta(out, result->metrics.items);
    }
}

static void add_changed_sites(struct buffer *out, const struct result *first,
                              const struct result *second)
{
    size_t length = out->length;

    each_item (site, &first->sites)
        if (!result_find(second, site->id))
            buffer_format(out, "- %s  (%s)\n", site->id, site->recipe);

    each_item (site, &second->sites) {
        const struct result_site *before = result_find(first, site->id);

        if (!before)
            buffer_format(out, "+ %s  (%s)\n", site->id, site->recipe);
        else if (!same_text(before->recipe, site->recipe))
            buffer_format(out, "~ %s  (%s to %s)\n", site->id, before->recipe, site->recipe);
    }
    if (out->length == length)
        buffer_add_text(out, "They have the same sites and recipes.\n");
}

void describe_difference(struct buffer *out, const struct kept_run *first,
                         const struct kept_run *second)
{
    bool have_one_baseline = true;

    buffer_format(out, "%-24s delta in run %-4ld delta in run %-4ld difference\n", "metric",
                  first->number, second->number);
    each_item (metric, &first->result->metrics) {
        const struct metric *other = metrics_find(&second->result->metrics, metric->name);

        if (other)
            buffer_format(out, "%-24s %-+17.4g %-+17.4g %+.4g\n", metric->name,
                          metric_delta(metric), metric_delta(other),
                          metric_delta(other) - metric_delta(metric));
        have_one_baseline &= other && other->baseline == metric->baseline;
    }

    for (int i = 0; i < 2; i++) {
        buffer_format(out, "\nRun %ld: ", (i ? second : first)->number);
        describe_conditions(out, (i ? second : first)->result);
    }
    buffer_add_text(out, have_one_baseline
                             ? "\n\n"
                             : "\nTheir baselines differ: so did the model, data or device.\n\n");
    add_changed_sites(out, first->result, second->result);
}

void describe_ranked(struct buffer *out, const struct ranked *entry,
                     const struct workspace *workspace, bool with_folders)
{
    if (entry->site == ALL_SITES) {
        buffer_add_text(out, entry->recipe);
        return;
    }

    struct site_ref ref = workspace_site(workspace, entry->site);
    buffer_format(out, "%s:%u  ", with_folders ? ref.file->path : path_name(ref.file->path),
                  ref.site->line);
    add_on_one_line(out, entry->path ? entry->path : site_text(ref));
}
