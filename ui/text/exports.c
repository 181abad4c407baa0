#include "exports.h"

#include "core/export/layers.h"
#include "core/plan/layer_rules.h"
#include "core/system/paths.h"
#include "describe.h"

enum {
    MOST_LISTED_ALIKE = 3
};

static void add_path(struct buffer *out, const char *path)
{
    buffer_add_text(out, "  ");
    add_field(out, *path ? path : "the model's own forward()");
}

/* A layer that many blocks have takes one line. */
static void add_alike(struct buffer *out, const text_list *paths, const text_list *globs,
                      const char *glob)
{
    text_list alike = {0};

    for (size_t i = 0; i < paths->count; i++)
        if (same_text(globs->items[i], glob))
            list_push(&alike, paths->items[i]);

    if (alike.count > MOST_LISTED_ALIKE) {
        add_path(out, alike.items[0]);
        buffer_format(out, ", and the same in %zu more blocks\n", alike.count - 1);
    } else {
        each_item (path, &alike) {
            add_path(out, *path);
            buffer_add_byte(out, '\n');
        }
    }
    free(alike.items);
}

static void add_layers(struct buffer *out, const objection_list *objections, const char *reason)
{
    text_list paths = {0};
    text_list globs = {0};
    text_list distinct = {0};

    each_item (objection, objections) {
        if (same_text(objection->reason, reason)) {
            list_push(&paths, (char *)objection->path);
            list_push(&globs, glob_for_every_block(objection->path));
            keep_once(&distinct, *list_last(&globs));
        }
    }
    each_item (glob, &distinct)
        add_alike(out, &paths, &globs, *glob);

    text_list_free(&distinct);
    text_list_free(&globs);
    free(paths.items);
}

void describe_objections(struct buffer *out, const objection_list *objections)
{
    text_list reasons = {0};

    each_item (objection, objections)
        keep_once(&reasons, objection->reason);

    each_item (reason, &reasons) {
        buffer_add_text(out, "Refused, because ");
        add_field(out, *reason);
        buffer_add_text(out, ":\n");
        add_layers(out, objections, *reason);
    }
    text_list_free(&reasons);
}

bool describe_nearest(struct buffer *out, const struct selection *nearest,
                      const struct trace *baseline)
{
    quantised_list layers = {0};

    list_quantised(&layers, nearest, baseline);
    char *contents = summarise_quantised(&layers);

    buffer_format(out, "The nearest plan that vLLM can run has %s.",
                  layers.count ? contents : "no quantised layer");
    free(contents);
    free(layers.items);
    return layers.count > 0;
}

void describe_size(struct buffer *out, const struct checkpoint *checkpoint)
{
    double bytes = (double)checkpoint->bytes;

    buffer_format(out, "%.3g %s in %zu shard%s, %.0f%% of its size in bf16",
                  bytes / (bytes < 999e6 ? 1e6 : 1e9), bytes < 999e6 ? "MB" : "GB",
                  checkpoint->shards, plural(checkpoint->shards),
                  100 * bytes / (double)MAX(checkpoint->bf16_bytes, 1));
}

static void add_comparison(struct buffer *out, const metric_list *ours, const metric_list *loaded,
                           bool is_brief)
{
    int width = (int)strlen("metric");

    each_item (metric, ours)
        width = MAX(width, field_width(metric->name));

    buffer_format(out, "\n%-*s %12s %12s %12s\n", width, "metric", "baseline", "fp8swap",
                  "transformers");
    for (size_t i = 0; i < MIN(ours->count, loaded->count); i++) {
        if (is_brief && i > 0 && !same_text(ours->items[i].measure, "kl"))
            continue;
        add_padded_field(out, ours->items[i].name, width);
        buffer_format(out, " %12.6g %12.6g %12.6g\n", ours->items[i].baseline,
                      ours->items[i].patched, loaded->items[i].patched);
    }
}

static void add_lines(struct buffer *out, const text_list *lines)
{
    each_item (line, lines) {
        add_field(out, *line);
        buffer_add_byte(out, '\n');
    }
}

static void add_measurement(struct buffer *out, const struct result *result, bool is_brief)
{
    describe_main_metrics(out, &result->metrics, result, is_brief ? &(text_list){0} : NULL);
    if (result->is_untrained)
        buffer_add_text(out, UNTRAINED_WARNING);
    buffer_add_byte(out, '\n');
    describe_conditions(out, result);
    buffer_add_text(out, ".\nMeasured on ");
    add_field(out, result->data);
    buffer_add_text(out, ".\n");
    add_lines(out, &result->notes);
}

void describe_checkpoint(struct buffer *out, const struct checkpoint *checkpoint, bool is_brief)
{
    const struct result *result = checkpoint->run.result;
    char *folder = path_for_display(checkpoint->folder);

    if (result->metrics.count)
        add_measurement(out, result, is_brief);
    else
        buffer_add_text(out, "Its accuracy was not measured.\n");

    if (checkpoint->loaded.count) {
        buffer_add_text(out, "\nThe checkpoint, loaded by transformers in a fresh process:");
        add_comparison(out, &result->metrics, &checkpoint->loaded, is_brief);
    }

    buffer_add_text(out, "\nWrote ");
    add_field(out, folder);
    buffer_format(out, ": %s.\nIt is ", checkpoint->contents);
    describe_size(out, checkpoint);
    buffer_add_text(out, ".\n");
    add_lines(out, &checkpoint->notes);

    buffer_add_text(out, "To serve it: vllm serve ");
    add_shell_word(out, *folder == '~' ? checkpoint->folder : folder);
    buffer_add_byte(out, '\n');
    free(folder);
}
