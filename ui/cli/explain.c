/* fp8swap explain */
#include "commands.h"
#include "console.h"

#include "core/search/explain.h"
#include "ui/text/describe.h"
#include "ui/text/explanations.h"

#include <math.h>

struct work {
    struct batch batch;
    layer_list named;
    struct estimates *estimates;
};

/* By a module's path, a site's id, or PATH@ID. */
static void find_layers(layer_list *out, const struct batch *batch, const char *name)
{
    const struct trace *trace = batch_trace(batch);

    for (size_t site = 0; site < trace->site_count; site++) {
        char *id =
            trace_calls(trace, site) ? site_id(workspace_site(batch->workspace, site)) : NULL;

        each_item (layer, &trace->sites[site].layers) {
            char *both = format_text("%s@%s", layer->path, id ? id : "");

            if (id &&
                (same_text(name, layer->path) || same_text(name, id) || same_text(name, both)))
                list_push(out, (struct layer_ref){site, layer->path});
            free(both);
        }
        free(id);
    }
}

/* Only the named layers stay on. If none of them is, they all go on. */
static int select_named(struct work *work)
{
    struct batch *batch = &work->batch;
    layer_list on = {0};

    find_layers(&work->named, batch, batch->options->layer);
    if (!work->named.count)
        return fail("No layer or site that ran is named '%s'. `fp8swap rank --split --estimate` "
                    "lists the layers; without --layer, the worst is explained.",
                    batch->options->layer);

    each_item (layer, &work->named)
        if (plan_layer_recipe(batch->plan, layer->site, layer->path))
            list_push(&on, *layer);
    if (on.count) {
        free(work->named.items);
        work->named.items = on.items;
        work->named.count = work->named.capacity = on.count;
        return 0;
    }

    plan_set_layers(batch->plan, batch_trace(batch), &work->named, SITE_ON);
    selection_free(&batch->selection);
    plan_select(&batch->selection, batch->plan);
    return 0;
}

static int explain(void *argument, struct job *job)
{
    struct work *work = argument;
    struct batch *batch = &work->batch;

    if (!batch->options->layer)
        return explain_worst(&work->estimates, batch->runner, &batch->selection, 1, job);
    if (runner_prepare(batch->runner, &batch->selection, job) < 0 || select_named(work) < 0)
        return -1;
    return try_fixes(&work->estimates, batch->runner, &batch->selection, &work->named, job);
}

static const struct estimate *find_worst(const struct work *work)
{
    const struct estimate *worst = NULL;

    each_item (layer, &work->estimates->layers) {
        bool is_named = !work->named.count;

        each_item (named, &work->named)
            is_named |= named->site == layer->site && same_text(named->path, layer->path);
        if (is_named && layer->has_fixes && layer->explanation &&
            (!worst || layer->harm > worst->harm))
            worst = layer;
    }
    return worst;
}

static json_t *fixes_to_json(const fix_list *fixes, const struct estimates *estimates)
{
    json_t *array = json_array();

    each_item (fix, fixes)
        json_array_append_new(
            array, json_pack("{s:s, s:s, s:o, s:I, s:f}", "name", fix->word, "recipe", fix->recipe,
                             "harm", json_finite(estimated_delta(estimates, fix->harm)), "bytes",
                             (json_int_t)llround(fix->bytes), "flops", fix->flops));
    return array;
}

static void print_as_json(struct explained layer, const char *id, const fix_list *fixes,
                          const struct estimates *estimates)
{
    const struct estimate *estimate = layer.estimate;
    json_t *shares = json_pack("{s:f, s:f}", "weight", 0.0, "input", 0.0);
    struct buffer sentences = {0};
    const json_t *operand = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(estimate->explanation, "operands"), i, operand) {
        const char *key = json_is_true(json_object_get(operand, "is_weight")) ? "weight" : "input";

        json_object_set_new(
            shares, key,
            json_finite(json_member_number(shares, key) + json_member_number(operand, "share")));
    }

    describe_cause(&sentences, layer);
    json_t *object = json_pack(
        "{s:o, s:o, s:s, s:o, s:o, s:s, s:o, s:o, s:o}", "path", json_text(estimate->path), "site",
        json_text(id), "recipe", estimate->recipe, "metric", json_text(estimates->metric), "harm",
        json_finite(estimated_delta(estimates, estimate->harm)), "cause",
        cause_names[diagnose(estimate->explanation).cause], "text", json_text(sentences.data),
        "shares", shares, "fixes", fixes_to_json(fixes, estimates));
    json_object_update(object, estimate->explanation);
    print_json(object);
    buffer_free(&sentences);
}

static const char *ascii_cell(double level)
{
    static const char *const cells[] = {" ", ".", ":", "-", "=", "+", "*", "#", "@"};

    return cells[(int)ceil(level * 8)];
}

static void print_as_text(struct explained layer, const char *id, const fix_list *fixes,
                          const struct estimates *estimates)
{
    const struct estimate *estimate = layer.estimate;
    struct buffer text = {0};

    add_field(&text, *estimate->path ? estimate->path : id);
    buffer_add_text(&text, " adds about ");
    buffer_format(&text, "%.2g to ", estimated_delta(estimates, estimate->harm));
    add_field(&text, estimates->metric);
    buffer_add_text(&text, ".\n");
    describe_cause(&text, layer);

    buffer_add_text(&text, "\n\n");
    describe_charts(&text, layer, ascii_cell, ascii_cell);
    buffer_add_byte(&text, '\n');
    describe_fixes(&text, fixes, estimate->harm);

    if (*estimate->path && fixes->count) {
        char *glob = glob_for_path(estimate->path);
        char *rule = format_text("%s=%s", glob, fixes->items->recipe);

        buffer_add_text(&text, "\nTo use the first, add: --rule ");
        add_shell_word(&text, rule);
        buffer_add_byte(&text, '\n');
        free(rule);
        free(glob);
    }
    print("%s", buffer_text(&text));
    buffer_free(&text);
}

static int present(const struct work *work)
{
    const struct batch *batch = &work->batch;
    const struct estimate *worst = find_worst(work);
    fix_list fixes = {0};

    if (work->estimates->unavailable)
        return fail(
            "Nothing can be explained, as %s. `fp8swap rank --split` measures each layer instead.",
            work->estimates->unavailable);
    if (!worst)
        return fail(
            "There is nothing to explain: this recipe rounds nothing there that reaches the "
            "model's output, or the harm is not finite. Try another --recipe.");

    char *id = site_id(workspace_site(batch->workspace, worst->site));
    if (work->named.count > 1)
        remark("%zu layers have that name. This is the most harmful: %s@%s", work->named.count,
               worst->path, id);

    list_tried_fixes(
        &fixes,
        (struct patient){
            &batch->selection, batch_trace(batch), {worst->site, worst->path}, worst->recipe},
        work->estimates);
    (batch->options->json ? print_as_json : print_as_text)(explained_in(batch->workspace, worst),
                                                           id, &fixes, work->estimates);
    fixes_free(&fixes);
    free(id);
    return 0;
}

enum exit_code explain_command(const struct options *options)
{
    struct work work = {0};
    int status = batch_measure(&work.batch, options, explain, &work);

    if (status == 0)
        status = present(&work);
    estimates_free(work.estimates);
    free(work.named.items);
    return batch_close(&work.batch, status);
}
