#include "report.h"

#include "core/system/paths.h"

#include <ctype.h>
#include <math.h>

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
        buffer_add_byte(out, '\n');
    }
}

void describe_result(struct buffer *out, const struct result *result)
{
    size_t ran = 0;

    each_item (site, &result->sites)
        ran += site->calls > 0;

    add_table(out, &result->metrics);
    buffer_add_byte(out, '\n');
    describe_conditions(out, result);
    buffer_format(out, ".\n%zu of %zu selected site%s ran, in %.2f s.\n%s\n", ran,
                  result->sites.count, plural(result->sites.count), result->seconds,
                  standing_texts[result->standing]);

    if (result->standing == STANDING_DIFFERS)
        add_table(out, &result->fresh_metrics);
    each_item (note, &result->notes)
        buffer_format(out, "%s\n", *note);
}

void describe_patch(struct buffer *out, const struct patch *patch)
{
    buffer_format(out, "%zu site%s in %zu file%s", patch->site_count, plural(patch->site_count),
                  patch->changes.count, plural(patch->changes.count));
}

static void add_quoted(struct buffer *out, const char *word)
{
    bool is_plain = true;

    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("/._-+", *at);

    buffer_add_text(out, is_plain ? "" : "'");
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\'");
        buffer_add_byte(out, *word);
    }
    buffer_add_text(out, is_plain ? "" : "'");
}

void describe_next_steps(struct buffer *out, const struct workspace *workspace, const char *saved,
                         enum style style)
{
    char *folder = patch_folder(workspace);
    char *package = python_package_root();

    if (saved) {
        char *path = path_absolute(saved);

        buffer_add_text(out, "\nApply it with: git -C ");
        add_quoted(out, folder);
        buffer_add_text(out, " apply ");
        add_quoted(out, path);
        free(path);
    }

    if (style == STYLE_FP8SWAP) {
        buffer_add_text(out, "\nPatched code imports fp8swap: export PYTHONPATH=");
        add_quoted(out, package);
    }
    free(package);
    free(folder);
}

void add_on_one_line(struct buffer *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, " \t\r\n");
        size_t gap = strspn(text + length, " \t\r\n");

        buffer_add(out, text, length);
        buffer_add_text(out, gap ? " " : "");
        text += length + gap;
    }
}
