#include "result.h"

#include "core/system/json.h"
#include "gpu/emu/fp8emu.h"
#include "rewrite/base/text.h"

#include <math.h>

const char *const standing_names[] = {"warm", "cold", "verified", "differs"};

static void read_metrics(metric_list *out, const json_t *reply)
{
    const json_t *row = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(reply, "metrics"), i, row) {
        const char *measure = json_member_text(row, "measure");

        list_push(out, (struct metric){format_text("%s%s%s", json_member_text(row, "output"),
                                                   *measure ? "." : "", measure),
                                       copy_text(measure),
                                       strtod(json_member_text(row, "baseline"), NULL),
                                       strtod(json_member_text(row, "patched"), NULL)});
    }
}

static void free_metrics(metric_list *metrics)
{
    each_item (metric, metrics) {
        free(metric->name);
        free(metric->measure);
    }
    free(metrics->items);
    *metrics = (metric_list){0};
}

/* A recipe such as "none" or "q=e4m3" leaves some kinds of site as they are. */
static bool rounds_anything(const char *text, enum site_kind kind)
{
    enum fp8emu_role first = kind == KIND_ATTENTION ? FP8EMU_QUERY : FP8EMU_FACTOR_A;
    enum fp8emu_role last = kind == KIND_ATTENTION ? FP8EMU_PROBABILITY : FP8EMU_FACTOR_B;
    fp8emu_recipe *recipe = NULL;
    bool rounds = false;

    if (fp8emu_recipe_parse(&recipe, text) < 0)
        return false;
    for (enum fp8emu_role role = first; role <= last; role++)
        rounds |= fp8emu_recipe_casts(recipe, role);

    fp8emu_recipe_free(recipe);
    return rounds;
}

/* Returns how many of the selected sites ran. */
static size_t read_sites(struct result *result, const json_t *reply,
                         const struct selection *selection, const struct trace *baseline)
{
    struct trace *trace = trace_read(reply, selection->workspace->site_count);
    size_t ran = 0;

    for (size_t site = 0; site < trace->site_count; site++) {
        const char *recipe = selection->recipes[site];
        if (!recipe)
            continue;

        struct site_ref ref = workspace_site(selection->workspace, site);
        uint64_t calls = trace_calls(trace, site);

        if (!result->sites.count || !same_text(recipe, result->recipe))
            replace_text(&result->recipe, copy_text(result->sites.count ? "mixed" : recipe));
        list_push(&result->sites, (struct result_site){site_id(ref), copy_text(recipe), calls});

        ran += calls > 0;
        if (calls && rounds_anything(recipe, ref.site->kind))
            result->flops_emulated += baseline->sites[site].flops;
    }

    result->flops_emulated =
        baseline->flops > 0 ? fmin(1, result->flops_emulated / baseline->flops) : 0;
    trace_free(trace);
    return ran;
}

static void read_notes(struct result *result, const json_t *reply,
                       const struct selection *selection)
{
    const json_t *note = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(reply, "notes"), i, note)
        list_push(&result->notes,
                  json_is_string(note) ? copy_text(json_string_value(note)) : format_text("?"));

    if (selection->style == STYLE_MPEMU)
        list_push(&result->notes,
                  format_text("This is fp8swap's emulation on the sites of the mpemu patch. "
                              "mpemu itself rounds differently."));
}

int result_read(struct result **out, const json_t *reply, const struct selection *selection,
                const char *default_recipe, const struct trace *baseline)
{
    struct result *result = allocate(1, sizeof *result);
    const char *other_copy = json_member_text(reply, "other_copy");
    int status = 0;

    result->device = copy_text(json_member_text(reply, "device"));
    result->device_name = copy_text(json_member_text(reply, "device_name"));
    result->digest = copy_text(json_member_text(reply, "digest"));
    result->recipe = copy_text(default_recipe);
    result->seconds = json_number_value(json_object_get(reply, "seconds"));
    read_metrics(&result->metrics, reply);
    read_notes(result, reply, selection);

    size_t ran = read_sites(result, reply, selection, baseline);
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

    if (json_is_false(json_object_get(reply, "emulation")))
        result->flops_emulated = 0;
    if (status < 0)
        result_free(result);
    *out = status < 0 ? NULL : result;
    return status;
}

void result_verify(struct result *result, const json_t *reply)
{
    bool agrees = same_text(result->digest, json_member_text(reply, "digest"));

    result->standing = agrees ? STANDING_VERIFIED : STANDING_DIFFERS;
    free_metrics(&result->fresh_metrics);
    if (!agrees)
        read_metrics(&result->fresh_metrics, reply);
}

void result_free(struct result *result)
{
    if (!result)
        return;

    each_item (site, &result->sites) {
        free(site->id);
        free(site->recipe);
    }
    free_metrics(&result->metrics);
    free_metrics(&result->fresh_metrics);
    text_list_free(&result->notes);
    free(result->sites.items);
    free(result->device);
    free(result->device_name);
    free(result->recipe);
    free(result->digest);
    free(result);
}

double metric_sqnr(const struct metric *metric)
{
    return -20 * log10(metric->patched);
}

static json_t *metrics_to_json(const metric_list *metrics)
{
    json_t *object = json_object();

    each_item (metric, metrics) {
        json_t *values =
            json_pack("{s:o, s:o, s:o}", "baseline", json_finite(metric->baseline), "patched",
                      json_finite(metric->patched), "delta", json_finite(metric_delta(metric)));

        if (same_text(metric->measure, "relative_error"))
            json_object_set_new(values, "sqnr_db", json_finite(metric_sqnr(metric)));
        json_object_set_new(object, metric->name, values);
    }
    return object;
}

json_t *result_to_json(const struct result *result)
{
    json_t *sites = json_array();
    json_t *notes = json_array();

    each_item (site, &result->sites)
        json_array_append_new(sites, json_pack("{s:o, s:I, s:o}", "id", json_text(site->id),
                                               "calls", (json_int_t)site->calls, "recipe",
                                               json_text(site->recipe)));
    each_item (note, &result->notes)
        json_array_append_new(notes, json_text(*note));

    json_t *object = json_pack(
        "{s:s, s:s, s:o, s:f, s:o, s:s, s:b, s:f, s:o, s:o}", "device", result->device,
        "device_name", result->device_name, "recipe", json_text(result->recipe), "flops_emulated",
        result->flops_emulated, "metrics", metrics_to_json(&result->metrics), "standing",
        standing_names[result->standing], "verified", result->standing == STANDING_VERIFIED,
        "seconds", result->seconds, "notes", notes, "sites", sites);

    if (result->standing == STANDING_DIFFERS)
        json_object_set_new(object, "fresh_metrics", metrics_to_json(&result->fresh_metrics));
    return object;
}
