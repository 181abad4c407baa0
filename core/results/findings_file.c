#include "findings_file.h"

#include "core/workspace/identity.h"

#include <inttypes.h>
#include <math.h>

/* Sites go by their numbers, which hold while this does. */
static json_t *key_of(const struct workspace *workspace)
{
    char *evaluation = evaluation_identity(&workspace->request);
    uint64_t hashes[3] = {hash_bytes(evaluation, strlen(evaluation)), 0, workspace->site_count};

    each_item (file, &workspace->files) {
        hashes[1] = file->hash;
        hashes[0] = hash_bytes(hashes, sizeof hashes);
    }
    free(evaluation);
    return json_sprintf("%s %016" PRIx64, VERSION, hashes[0]);
}

static json_t *estimates_to_json(const struct estimates *estimates)
{
    json_t *layers = json_array();

    each_item (layer, &estimates->layers)
        json_array_append_new(layers, json_pack("[I, o, s, o, O?, b]", (json_int_t)layer->site,
                                                json_text(layer->path), layer->recipe,
                                                json_finite(layer->harm), layer->explanation,
                                                layer->has_fixes));
    return json_pack("{s:o, s:b, s:o}", "metric", json_text(estimates->metric), "squared",
                     estimates->is_squared, "layers", layers);
}

static struct estimates *estimates_from_json(const json_t *object)
{
    struct estimates *estimates = allocate(1, sizeof *estimates);
    json_t *entry = NULL;
    size_t i = 0;

    estimates->metric = copy_text(json_member_text(object, "metric"));
    estimates->is_squared = json_is_true(json_object_get(object, "squared"));
    json_array_foreach (json_object_get(object, "layers"), i, entry) {
        json_int_t site = 0;
        const char *path = NULL;
        const char *recipe = NULL;
        json_t *harm = NULL;
        json_t *explanation = json_array_get(entry, 4);

        if (json_unpack(entry, "[I, s, s, o]", &site, &path, &recipe, &harm) == 0)
            list_push(&estimates->layers,
                      (struct estimate){
                          (size_t)site, copy_text(path), keep_once(&estimates->recipes, recipe),
                          json_is_number(harm) ? json_number_value(harm) : INFINITY,
                          json_is_object(explanation) ? json_incref(explanation) : NULL,
                          json_is_true(json_array_get(entry, 5))});
    }
    return estimates;
}

void last_findings_store(const struct last_findings *findings, const struct workspace *workspace)
{
    char *path = path_for_model(PLACE_CACHE, "findings", workspace, ".json");

    json_store(path, json_pack("{s:o, s:s?, s:I, s:o?, s:o}", "key", key_of(workspace), "computed",
                               findings->computed, "run", (json_int_t)findings->run, "estimates",
                               findings->estimates ? estimates_to_json(findings->estimates) : NULL,
                               "budgets", json_texts(&findings->budgets)));
    free(path);
}

struct last_findings last_findings_load(const struct workspace *workspace)
{
    char *path = path_for_model(PLACE_CACHE, "findings", workspace, ".json");
    struct last_findings findings = {0};
    json_t *key = key_of(workspace);
    json_t *root = NULL;

    json_load_limited(&root, path, INT32_MAX);
    json_read_texts(&findings.budgets, json_object_get(root, "budgets"));
    if (json_equal(key, json_object_get(root, "key"))) {
        const json_t *estimates = json_object_get(root, "estimates");

        findings.computed = copy_text(json_string_value(json_object_get(root, "computed")));
        findings.run = (long)json_member_count(root, "run");
        findings.estimates = json_is_object(estimates) ? estimates_from_json(estimates) : NULL;
    }

    json_decref(root);
    json_decref(key);
    free(path);
    return findings;
}
