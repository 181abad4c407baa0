#include "trace.h"

#include "base/text.h"

#include <stdio.h>

const struct layer *activity_find(const struct activity *activity, const char *path)
{
    each_item (layer, &activity->layers)
        if (same_text(layer->path, path))
            return layer;
    return NULL;
}

static struct weight read_weight(const json_t *entry)
{
    static const char *const kinds[] = {"linear", "convolution", "other"};
    int kind = find_name(json_member_text(entry, "weight_kind"), kinds, COUNT(kinds));
    const json_t *shape = json_object_get(entry, "weight");
    size_t rank = json_array_size(shape);
    uint64_t sizes[3] = {0};

    for (size_t i = 0; i < rank && rank <= COUNT(sizes); i++)
        sizes[COUNT(sizes) - rank + i] = (uint64_t)json_integer_value(json_array_get(shape, i));
    return (struct weight){sizes[0],
                           sizes[1],
                           sizes[2],
                           json_member_number(entry, "weight_bytes"),
                           (enum weight_kind)MAX(kind, 0),
                           json_member_number(entry, "weight_count"),
                           json_is_true(json_object_get(entry, "weight_tied"))};
}

static void keep_first(char **slot, const char *text)
{
    if (!*slot && *text)
        *slot = copy_text(text);
}

static struct structure read_structure(const json_t *entry)
{
    struct structure structure = {.place = (int)json_member_count(entry, "place")};

    keep_first(&structure.group, json_member_text(entry, "group"));
    keep_first(&structure.alike, json_member_text(entry, "alike"));
    keep_first(&structure.norm, json_member_text(entry, "norm"));
    keep_first(&structure.kept, json_member_text(entry, "kept"));
    keep_first(&structure.unfit_reason, json_member_text(entry, "unfit_reason"));
    json_read_texts(&structure.unfit_schemes, json_object_get(entry, "unfit_schemes"));
    return structure;
}

static void structure_free(struct structure *structure)
{
    free(structure->group);
    free(structure->alike);
    free(structure->norm);
    free(structure->kept);
    free(structure->unfit_reason);
    text_list_free(&structure->unfit_schemes);
}

static void read_fitting(struct layer *layer, const json_t *entry)
{
    const char *key = NULL;
    json_t *item = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(entry, "gains"), i, item) {
        struct fit_gain gain = {.error = json_member_number(item, "error")};

        snprintf(gain.method, sizeof gain.method, "%s", json_member_text(item, "method"));
        list_push(&layer->gains, gain);
    }
    json_object_foreach (json_object_get(entry, "static"), key, item) {
        struct static_amax amax = {.amax = json_number_value(item)};

        snprintf(amax.key, sizeof amax.key, "%s", key);
        list_push(&layer->static_amaxes, amax);
    }
}

/* Each process of a command reports on its own, so a layer may come more than once. */
static void add_layer(struct activity *activity, const json_t *entry, bool may_be_known)
{
    const char *path = json_member_text(entry, "path");
    struct layer *layer = may_be_known ? (struct layer *)activity_find(activity, path) : NULL;
    int precise = find_name(json_member_text(entry, "precise"), precise_names, PRECISE_COUNT);

    if (!layer) {
        list_push(&activity->layers,
                  (struct layer){.path = copy_text(path),
                                 .weight = read_weight(entry),
                                 .structure = read_structure(entry),
                                 .products = json_incref(json_object_get(entry, "products")),
                                 .lags = json_incref(json_object_get(entry, "lags"))});
        layer = list_last(&activity->layers);
        read_fitting(layer, entry);
    }

    layer->calls += json_member_count(entry, "calls");
    layer->flops += json_member_number(entry, "flops");
    layer->backward_flops += json_member_number(entry, "backward_flops");
    layer->precise = precise > 0 ? (enum precise)precise : layer->precise;
    layer->is_rounded |= json_is_true(json_object_get(entry, "rounded"));
    layer->is_rounded_backward |= json_is_true(json_object_get(entry, "rounded_backward"));
    keep_first(&layer->bypassed, json_member_text(entry, "bypassed"));
    keep_first(&layer->recipe, json_member_text(entry, "recipe"));
    statistics_add(&layer->statistics, json_object_get(entry, "tensors"));

    activity->calls += json_member_count(entry, "calls");
    activity->flops += json_member_number(entry, "flops");
    statistics_add(&activity->statistics, json_object_get(entry, "tensors"));
}

void activity_add(struct activity *activity, const json_t *entry)
{
    const json_t *part = NULL;
    size_t i = 0;

    if (!activity->operands)
        activity->operands = copy_text(json_member_text(entry, "operands"));

    json_array_foreach (json_object_get(entry, "members"), i, part)
        list_push(&activity->members, (size_t)json_integer_value(part));

    const json_t *traffic = json_object_get(entry, "traffic");
    activity->traffic.operand_count += json_member_number(traffic, "operand_count");
    activity->traffic.operand_bytes += json_member_number(traffic, "operand_bytes");
    activity->traffic.result_bytes += json_member_number(traffic, "result_bytes");

    bool is_repeat = activity->layers.count > 0;
    json_array_foreach (json_object_get(entry, "layers"), i, part)
        add_layer(activity, part, is_repeat);
}

void activity_free(struct activity *activity)
{
    each_item (layer, &activity->layers) {
        free(layer->path);
        free(layer->bypassed);
        structure_free(&layer->structure);
        free(layer->recipe);
        free(layer->statistics.items);
        free(layer->gains.items);
        free(layer->static_amaxes.items);
        json_decref(layer->products);
        json_decref(layer->lags);
    }
    free(activity->layers.items);
    free(activity->members.items);
    free(activity->statistics.items);
    free(activity->operands);
}

static int compare_unreached(const void *left, const void *right)
{
    const struct unreached *a = left;
    const struct unreached *b = right;

    return (a->share < b->share) - (a->share > b->share);
}

struct trace *trace_read(const json_t *report, size_t site_count)
{
    struct trace *trace = allocate(1, sizeof *trace);
    const char *place = NULL;
    json_t *entry = NULL;
    size_t i = 0;

    trace->holders = 1;
    trace->sites = allocate(site_count, sizeof *trace->sites);
    trace->site_count = site_count;
    trace->flops = json_member_number(report, "flops");
    trace->building = json_incref(json_object_get(report, "building"));
    trace->is_untrained =
        json_is_true(json_object_get(json_object_get(report, "model"), "untrained"));
    trace->parameters = json_member_number(json_object_get(report, "model"), "parameters");
    trace->generates = json_is_true(json_object_get(json_object_get(report, "model"), "generates"));
    trace->trains = json_is_true(json_object_get(report, "trains"));
    trace->calibrates = json_is_true(json_object_get(report, "calibrates"));
    trace->revision = copy_text(json_member_text(report, "revision"));
    trace->writing = copy_text(json_member_text(report, "writing"));
    trace->stored_recipes = json_incref(json_object_get(report, "stored_recipes"));
    json_read_texts(&trace->uncounted, json_object_get(report, "uncounted"));

    json_array_foreach (json_object_get(report, "sites"), i, entry)
        if (json_member_count(entry, "site") < site_count)
            activity_add(&trace->sites[json_member_count(entry, "site")], entry);
    for (size_t site = 0; site < site_count; site++)
        trace->calls += trace->sites[site].calls;

    json_object_foreach (json_object_get(report, "unreached"), place, entry)
        list_push(
            &trace->unreached,
            (struct unreached){copy_text(place), json_number_value(entry) / MAX(trace->flops, 1)});
    list_sort(&trace->unreached, compare_unreached);
    return trace;
}

struct trace *trace_hold(struct trace *trace)
{
    if (trace)
        trace->holders++;
    return trace;
}

void unreached_free(unreached_list *list)
{
    each_item (unreached, list)
        free(unreached->place);
    free(list->items);
}

void trace_free(struct trace *trace)
{
    if (!trace || --trace->holders > 0)
        return;

    for (size_t site = 0; site < trace->site_count; site++)
        activity_free(&trace->sites[site]);
    unreached_free(&trace->unreached);
    text_list_free(&trace->uncounted);
    json_decref(trace->stored_recipes);
    json_decref(trace->building);
    free(trace->revision);
    free(trace->writing);
    free(trace->sites);
    free(trace);
}

double trace_selected_share(const struct trace *trace, const struct selection *selection,
                            size_t site)
{
    enum site_kind kind = workspace_site(selection->workspace, site).site->kind;
    double flops = 0;

    each_item (layer, &trace->sites[site].layers)
        if (recipe_rounds_kind(selection_layer_recipe(selection, site, layer->path), kind))
            flops += layer->flops;
    return flops > 0 && trace->flops > 0 ? flops / trace->flops : 0;
}
