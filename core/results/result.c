#include "result.h"

#include "base/text.h"
#include "notes.h"

#include <math.h>

const char *const standing_names[STANDING_COUNT] = {"warm", "cold", "verified", "differs"};

static void read_lists(struct result *result, const json_t *object)
{
    const json_t *entry = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(object, "depth"), i, entry) {
        const json_t *error = json_object_get(entry, "error");

        list_push(&result->depth,
                  (struct block_error){copy_text(json_member_text(entry, "path")),
                                       json_is_number(error) ? json_number_value(error) : NAN});
    }
    json_array_foreach (json_object_get(object, "texts"), i, entry)
        list_push(&result->texts,
                  (struct generated_text){
                      copy_text(json_member_text(entry, "name")),
                      copy_text(json_member_text(entry, "prompt")),
                      copy_text(json_member_text(entry, "baseline")),
                      copy_text(json_member_text(entry, "patched")),
                      (long)json_integer_value(json_object_get(entry, "first_difference"))});
    json_read_texts(&result->notes, json_object_get(object, "notes"));
}

struct result *result_new(const json_t *object)
{
    struct result *result = allocate(1, sizeof *result);
    json_t *calibration = json_object_get(object, "calibration");
    json_t *tokens = json_object_get(object, "tokens");
    json_t *writing = json_object_get(object, "writing");
    json_t *training = json_object_get(object, "training");
    const json_t *timing = json_object_get(object, "timing");

    result->device = copy_text(json_member_text(object, "device"));
    result->device_name = copy_text(json_member_text(object, "device_name"));
    result->torch_version = copy_text(json_member_text(object, "torch"));
    result->data = copy_text(json_member_text(object, "data"));
    result->calibration = json_is_object(calibration) ? json_incref(calibration) : NULL;
    result->tokens = json_array_size(tokens) ? json_incref(tokens) : NULL;
    result->writing = json_object_size(writing) ? json_incref(writing) : NULL;
    result->training = json_object_size(training) ? json_incref(training) : NULL;
    result->bf16_kl = json_member_number(object, "bf16_kl");
    result->first_sample = copy_text(json_member_text(object, "first_sample"));
    result->misses_budget = json_is_true(json_object_get(object, "misses_budget"));
    result->is_untrained = json_is_true(json_object_get(object, "untrained"));
    result->weights_not_run = json_member_number(object, "weights_not_run");
    result->budget_metric = copy_text(json_member_text(object, "budget_metric"));
    result->revision = copy_text(json_member_text(object, "revision"));
    result->written = copy_text(json_member_text(object, "written"));
    result->scheme = copy_text(json_member_text(object, "scheme"));
    result->digest = copy_text(json_member_text(object, "digest"));
    result->seconds = json_member_number(object, "seconds");
    result->baseline_seconds = json_member_number(timing, "baseline");
    result->patched_seconds = json_member_number(timing, "patched");
    for (int i = 0; i < 2; i++) {
        const json_t *profile =
            json_object_get(json_object_get(object, "fusion"), i ? "after" : "before");

        result->profiles[i] = (struct profile){json_member_count(profile, "launches"),
                                               json_member_number(profile, "seconds"),
                                               json_member_count(profile, "joined_bytes")};
    }
    read_lists(result, object);
    return result;
}

/* Only the baseline counts FLOPs, and lists more than one kind of operands. */
static void take_from_baseline(struct activity *activity, const struct activity *baseline)
{
    activity->flops = baseline->flops;
    activity->traffic = baseline->traffic;
    if (baseline->operands)
        replace_text(&activity->operands, copy_text(baseline->operands));

    each_item (layer, &activity->layers) {
        size_t index = (size_t)(layer - activity->layers.items);
        bool is_in_step = index < baseline->layers.count &&
                          same_text(layer->path, baseline->layers.items[index].path);
        const struct layer *counted =
            is_in_step ? &baseline->layers.items[index] : activity_find(baseline, layer->path);

        if (counted) {
            layer->flops = counted->flops;
            layer->backward_flops = counted->backward_flops;
            layer->weight = counted->weight;
        }
    }
}

static double rounded_flops(const struct activity *activity)
{
    double flops = 0;

    each_item (layer, &activity->layers) {
        bool is_halved = layer->is_rounded_backward && layer->products &&
                         count_rounded_backward(layer->recipe) == 1;

        flops += (layer->is_rounded ? layer->flops - layer->backward_flops : 0) +
                 (layer->is_rounded_backward ? layer->backward_flops / (1 + is_halved) : 0);
    }
    return flops;
}

/* A fusion emulates the FLOPs of its members, as far as they did not do so themselves. */
static void add_fused_share(struct result_site *fusion, double *shares,
                            const struct trace *baseline)
{
    uint64_t calls = 0;

    each_item (layer, &fusion->activity.layers)
        calls += layer->is_rounded ? layer->calls : 0;

    each_item (member, &fusion->activity.members) {
        if (*member >= baseline->site_count || !trace_calls(baseline, *member))
            continue;

        double whole = trace_share(baseline, *member);
        double share = fmin(whole - shares[*member],
                            whole * (double)calls / (double)trace_calls(baseline, *member));
        shares[*member] += share;
        fusion->share += share;
    }
}

static void count_flops(struct result *result, const struct trace *baseline)
{
    double *shares = allocate(baseline->site_count, sizeof *shares);

    each_item (site, &result->sites)
        shares[site->number] = site->share =
            baseline->flops > 0 ? rounded_flops(&site->activity) / baseline->flops : 0;
    each_item (site, &result->sites)
        add_fused_share(site, shares, baseline);

    for (size_t site = 0; site < baseline->site_count; site++) {
        result->flops_emulated += shares[site];
        result->flops_off += trace_share(baseline, site) - shares[site];
    }

    /* Shares that make up the whole may not sum to exactly that. */
    result->flops_emulated = result->flops_emulated > 1 - 1e-12 ? 1 : result->flops_emulated;
    result->flops_off = result->flops_off < 1e-12 ? 0 : fmin(result->flops_off, 1);
    free(shares);
}

static void name_recipe(struct result *result, const struct selection *selection)
{
    text_list recipes = {0};

    each_item (site, &result->sites) {
        if (!site->activity.layers.count)
            keep_once(&recipes, site->recipe);
        each_item (layer, &site->activity.layers)
            keep_once(&recipes, selection_layer_recipe(selection, site->number, layer->path));
    }
    result->recipe = copy_text(recipes.count > 1 ? "mixed"
                               : recipes.count   ? *recipes.items
                                                 : selection->recipe);
    text_list_free(&recipes);
}

/* Returns how many of the selected sites ran. */
static size_t read_sites(struct result *result, struct trace *trace,
                         const struct selection *selection, const struct trace *baseline)
{
    size_t ran = 0;

    for (size_t site = 0; site < trace->site_count; site++) {
        const char *recipe = selection->recipes[site];
        if (!recipe)
            continue;

        struct site_ref ref = workspace_site(selection->workspace, site);
        struct result_site entry = {site_id(ref), copy_text(recipe), site, 0, trace->sites[site]};

        trace->sites[site] = (struct activity){0};
        take_from_baseline(&entry.activity, &baseline->sites[site]);
        list_push(&result->sites, entry);
        ran += entry.activity.calls > 0;
    }
    return ran;
}

static void read_culprit(struct result *result, const json_t *culprit,
                         const struct workspace *workspace)
{
    size_t site = (size_t)json_integer_value(json_array_get(culprit, 0));
    const char *path = json_string_value(json_array_get(culprit, 1));
    bool is_known = path && site < workspace->site_count;

    result->first_nan = is_known ? site_id(workspace_site(workspace, site)) : copy_text("");
    result->first_nan_path = copy_text(is_known ? path : "");
}

int result_read(struct result **out, const json_t *reply, const struct selection *selection,
                const struct trace *baseline)
{
    struct result *result = result_new(reply);
    const char *other_copy = json_member_text(reply, "other_copy");
    int status = 0;

    replace_text(&result->scheme, copy_text(selection->scheme ? selection->scheme : ""));
    result->is_untrained = baseline->is_untrained;
    metrics_read(&result->metrics, json_object_get(reply, "metrics"));
    read_culprit(result, json_object_get(reply, "culprit"), selection->workspace);
    each_item (unreached, &baseline->unreached)
        list_push(&result->unreached,
                  (struct unreached){copy_text(unreached->place), unreached->share});
    if (selection->style == STYLE_MPEMU)
        list_push(&result->notes,
                  format_text("This is fp8swap's emulation on the sites of the mpemu "
                              "patch. mpemu itself rounds differently."));

    struct trace *trace = trace_read(reply, selection->workspace->site_count);
    text_list caveats = {0};

    list_caveats(&caveats, selection, baseline);
    list_bypassed(&caveats, selection, baseline, trace);
    size_t ran = read_sites(result, trace, selection, baseline);
    count_flops(result, baseline);
    name_recipe(result, selection);
    outline_make(&result->outline, selection, baseline);
    trace_free(trace);

    if (*other_copy)
        status = fail("The evaluator imported another copy of the code: %s, not the one in %s. "
                      "Open that copy, or have the evaluator import this one.",
                      other_copy, selection->workspace->root);
    else if (selection->count && !ran)
        status =
            fail("No selected site ran on floating tensors (%zu selected), so there is no delta "
                 "to show. %s",
                 selection->count,
                 baseline->calls
                     ? "The filter ran:yes lists the sites that did."
                     : "Nor did any other: check that the evaluator uses the code that is open.");

    each_item (caveat, &caveats) {
        if (status < 0)
            set_error("%s %s", last_error(), *caveat);
        list_push(&result->notes, *caveat);
    }
    free(caveats.items);

    if (status < 0)
        result_free(result);
    *out = status < 0 ? NULL : result;
    return status;
}

/* A script may print its time, or the like, beside metrics that do repeat. */
static bool agrees_but_for_noise(const metric_list *metrics, const metric_list *fresh)
{
    size_t steady = 0;

    for (size_t i = 0; i < metrics->count && metrics->count == fresh->count; i++) {
        if (metrics->items[i].noise != 0)
            continue;
        if (metrics->items[i].patched != fresh->items[i].patched)
            return false;
        steady++;
    }
    return steady > 0 && steady < metrics->count;
}

struct result *result_unmeasured(const struct selection *selection, const struct trace *baseline)
{
    struct result *result = result_new(NULL);

    replace_text(&result->scheme, copy_text(selection->scheme ? selection->scheme : ""));
    result->recipe = copy_text(selection->recipe);
    outline_make(&result->outline, selection, baseline);
    return result;
}

void result_drop_layers(struct result *result)
{
    each_item (site, &result->sites) {
        struct activity dropped = {0};
        text_list recipes = {0};
        size_t kept = 0;

        each_item (layer, &site->activity.layers) {
            size_t known = recipes.count;

            keep_once(&recipes, layer->recipe);
            if (recipes.count > known)
                site->activity.layers.items[kept++] = *layer;
            else
                list_push(&dropped.layers, *layer);
        }

        site->activity.layers.count = site->activity.layers.capacity = kept;
        site->activity.layers.items =
            reallocate(site->activity.layers.items, kept + 1, sizeof(struct layer));
        activity_free(&dropped);
        text_list_free(&recipes);
    }
}

void result_verify(struct result *result, const json_t *reply)
{
    metrics_free(&result->fresh_metrics);
    metrics_read(&result->fresh_metrics, json_object_get(reply, "metrics"));

    bool agrees = same_text(result->digest, json_member_text(reply, "digest")) ||
                  agrees_but_for_noise(&result->metrics, &result->fresh_metrics);
    result->standing = agrees ? STANDING_VERIFIED : STANDING_DIFFERS;
    if (agrees)
        metrics_free(&result->fresh_metrics);
}

const struct result_site *result_find(const struct result *result, const char *id)
{
    each_item (site, &result->sites)
        if (same_text(site->id, id))
            return site;
    return NULL;
}

void result_free(struct result *result)
{
    if (!result)
        return;

    each_item (site, &result->sites) {
        free(site->id);
        free(site->recipe);
        activity_free(&site->activity);
    }
    each_item (block, &result->depth)
        free(block->path);
    each_item (text, &result->texts) {
        free(text->name);
        free(text->prompt);
        free(text->baseline);
        free(text->patched);
    }
    free(result->depth.items);
    free(result->texts.items);
    metrics_free(&result->metrics);
    metrics_free(&result->fresh_metrics);
    metrics_free(&result->held_out_metrics);
    unreached_free(&result->unreached);
    outline_free(&result->outline);
    text_list_free(&result->notes);
    json_decref(result->frontier);
    json_decref(result->calibration);
    json_decref(result->tokens);
    json_decref(result->writing);
    json_decref(result->training);

    char *texts[] = {result->device,    result->device_name,    result->torch_version,
                     result->data,      result->recipe,         result->digest,
                     result->first_nan, result->first_nan_path, result->first_sample,
                     result->scheme,    result->written,        result->budget_metric,
                     result->revision};
    for (size_t i = 0; i < COUNT(texts); i++)
        free(texts[i]);
    free(result->sites.items);
    free(result);
}
