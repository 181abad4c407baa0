/* A result as `run --json` prints it, and as the history keeps it. */
#include "result.h"

#include "base/text.h"

static void add_fitting(json_t *object, const struct layer *layer)
{
    json_t *gains = layer->gains.count ? json_array() : NULL;
    json_t *amaxes = layer->static_amaxes.count ? json_object() : NULL;

    each_item (gain, &layer->gains)
        json_array_append_new(gains, json_pack("{s:o, s:o}", "method", json_text(gain->method),
                                               "error", json_finite(gain->error)));
    each_item (amax, &layer->static_amaxes)
        json_object_set_new(amaxes, amax->key, json_finite(amax->amax));
    json_object_update_new(object, json_pack("{s:o*, s:o*}", "gains", gains, "static", amaxes));
}

static json_t *layer_to_json(const struct layer *layer)
{
    json_t *object =
        json_pack("{s:o, s:I, s:f, s:o, s:b, s:o, s:o}", "path", json_text(layer->path), "calls",
                  (json_int_t)layer->calls, "flops", layer->flops, "recipe",
                  json_text(layer->recipe), "rounded", layer->is_rounded, "sqnr_db",
                  json_finite(statistics_worst_sqnr(&layer->statistics)), "tensors",
                  statistics_to_json(&layer->statistics));

    add_fitting(object, layer);
    json_object_update_new(
        object, json_pack("{s:O*, s:O*}", "products", layer->products, "lags", layer->lags));
    if (layer->backward_flops > 0) {
        json_object_set_new(object, "backward_flops", json_finite(layer->backward_flops));
        json_object_set_new(object, "rounded_backward", json_boolean(layer->is_rounded_backward));
    }
    return object;
}

static json_t *site_to_json(const struct result_site *site)
{
    const struct activity *activity = &site->activity;
    json_t *layers = json_array();
    json_t *traffic = json_pack("{s:f, s:f, s:f}", "operand_count", activity->traffic.operand_count,
                                "operand_bytes", activity->traffic.operand_bytes, "result_bytes",
                                activity->traffic.result_bytes);

    each_item (layer, &activity->layers)
        json_array_append_new(layers, layer_to_json(layer));

    return json_pack(
        "{s:o, s:I, s:o, s:f, s:o, s:o, s:f, s:f, s:o, s:o, s:o}", "id", json_text(site->id),
        "calls", (json_int_t)activity->calls, "recipe", json_text(site->recipe), "flops_emulated",
        site->share, "operands", json_text(activity->operands), "sqnr_db",
        json_finite(statistics_worst_sqnr(&activity->statistics)), "clipped",
        statistics_clipped(&activity->statistics), "flushed",
        statistics_flushed(&activity->statistics), "tensors",
        statistics_to_json(&activity->statistics), "traffic", traffic, "layers", layers);
}

static json_t *profile_to_json(const struct profile *profile)
{
    return json_pack("{s:I, s:f, s:I}", "launches", (json_int_t)profile->launches, "seconds",
                     profile->seconds, "joined_bytes", (json_int_t)profile->joined_bytes);
}

static void add_lists(json_t *object, const struct result *result)
{
    json_t *depth = result->depth.count ? json_array() : NULL;
    json_t *texts = result->texts.count ? json_array() : NULL;

    each_item (block, &result->depth)
        json_array_append_new(depth, json_pack("{s:o, s:o}", "path", json_text(block->path),
                                               "error", json_finite(block->error)));
    each_item (text, &result->texts)
        json_array_append_new(texts, json_pack("{s:s, s:s, s:s, s:s, s:I}", "name", text->name,
                                               "prompt", text->prompt, "baseline", text->baseline,
                                               "patched", text->patched, "first_difference",
                                               (json_int_t)text->first_difference));

    json_object_update_new(object,
                           json_pack("{s:o*, s:o*, s:O*, s:O*}", "depth", depth, "texts", texts,
                                     "tokens", result->tokens, "writing", result->writing));
}

static void add_what_applies(json_t *object, const struct result *result)
{
    if (result->outline.rows.count)
        json_object_set_new(object, "outline", outline_to_json(&result->outline));
    if (*result->scheme)
        json_object_set_new(object, "scheme", json_text(result->scheme));
    if (*result->revision)
        json_object_set_new(object, "revision", json_text(result->revision));
    if (*result->written)
        json_object_set_new(object, "written", json_text(result->written));
    if (result->training)
        json_object_set(object, "training", result->training);
    if (result->calibration)
        json_object_set(object, "calibration", result->calibration);
    if (result->frontier)
        json_object_set(object, "frontier", result->frontier);
    if (*result->first_sample)
        json_object_set_new(object, "first_sample", json_text(result->first_sample));
    if (result->profiles[0].launches)
        json_object_set_new(object, "fusion",
                            json_pack("{s:o, s:o}", "before", profile_to_json(&result->profiles[0]),
                                      "after", profile_to_json(&result->profiles[1])));
    if (result->standing == STANDING_DIFFERS)
        json_object_set_new(object, "fresh_metrics", metrics_to_json(&result->fresh_metrics));
    if (result->held_out_metrics.count)
        json_object_set_new(object, "held_out_metrics", metrics_to_json(&result->held_out_metrics));
    if (result->evaluations)
        json_object_update_new(object,
                               json_pack("{s:i, s:o, s:b}", "evaluations", result->evaluations,
                                         "budget_metric", json_text(result->budget_metric),
                                         "misses_budget", result->misses_budget));
    if (result->bf16_kl > 0)
        json_object_set_new(object, "bf16_kl", json_real(result->bf16_kl));
    if (result->is_untrained)
        json_object_set_new(object, "untrained", json_true());
    if (result->weights_not_run > 0)
        json_object_set_new(object, "weights_not_run", json_real(result->weights_not_run));
    if (*result->first_nan)
        json_object_set_new(object, "first_nan",
                            json_pack("{s:o, s:o}", "id", json_text(result->first_nan), "path",
                                      json_text(result->first_nan_path)));
    if (result->patched_seconds > 0)
        json_object_set_new(object, "timing",
                            json_pack("{s:f, s:f}", "baseline", result->baseline_seconds, "patched",
                                      result->patched_seconds));
}

json_t *result_to_json(const struct result *result)
{
    json_t *sites = json_array();
    json_t *unreached = json_object();

    each_item (site, &result->sites)
        json_array_append_new(sites, site_to_json(site));
    each_item (place, &result->unreached)
        json_object_set_new(unreached, place->place, json_finite(place->share));

    json_t *object = json_pack(
        "{s:s, s:s, s:s, s:s, s:o, s:f, s:f, s:o, s:o, s:s, s:b, s:f, s:o}", "device",
        result->device, "device_name", result->device_name, "torch", result->torch_version, "data",
        result->data, "recipe", json_text(result->recipe), "flops_emulated", result->flops_emulated,
        "flops_off", result->flops_off, "unreached", unreached, "metrics",
        metrics_to_json(&result->metrics), "standing", standing_names[result->standing], "verified",
        result->standing == STANDING_VERIFIED, "seconds", result->seconds, "notes",
        json_texts(&result->notes));

    add_what_applies(object, result);
    add_lists(object, result);
    json_object_set_new(object, "sites", sites);
    return object;
}

/* A run of version 1 does not give it, but it is what the other shares leave. */
static double read_flops_off(const json_t *object, const struct result *result)
{
    double rest = 1 - result->flops_emulated;

    each_item (place, &result->unreached)
        rest -= place->share;
    return json_object_get(object, "flops_off") ? json_member_number(object, "flops_off")
                                                : MAX(rest, 0);
}

struct result *result_from_json(const json_t *object)
{
    struct result *result = result_new(object);
    const json_t *first_nan = json_object_get(object, "first_nan");
    int standing = find_name(json_member_text(object, "standing"), standing_names, STANDING_COUNT);
    const char *place = NULL;
    json_t *entry = NULL;
    size_t i = 0;

    result->recipe = copy_text(json_member_text(object, "recipe"));
    result->first_nan = copy_text(json_member_text(first_nan, "id"));
    result->first_nan_path = copy_text(json_member_text(first_nan, "path"));
    result->flops_emulated = json_member_number(object, "flops_emulated");
    result->evaluations = (int)json_member_count(object, "evaluations");
    result->frontier = json_incref(json_object_get(object, "frontier"));
    result->standing = (enum standing)MAX(standing, 0);

    metrics_from_json(&result->metrics, json_object_get(object, "metrics"));
    metrics_from_json(&result->fresh_metrics, json_object_get(object, "fresh_metrics"));
    metrics_from_json(&result->held_out_metrics, json_object_get(object, "held_out_metrics"));
    outline_from_json(&result->outline, json_object_get(object, "outline"));
    json_object_foreach (json_object_get(object, "unreached"), place, entry)
        list_push(&result->unreached,
                  (struct unreached){copy_text(place), json_number_value(entry)});
    result->flops_off = read_flops_off(object, result);

    json_array_foreach (json_object_get(object, "sites"), i, entry) {
        list_push(&result->sites,
                  (struct result_site){.id = copy_text(json_member_text(entry, "id")),
                                       .recipe = copy_text(json_member_text(entry, "recipe")),
                                       .share = json_member_number(entry, "flops_emulated")});
        activity_add(&list_last(&result->sites)->activity, entry);
    }
    return result;
}
