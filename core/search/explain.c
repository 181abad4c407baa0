#include "explain.h"

#include "base/text.h"
#include "candidates.h"
#include "core/worker/trials.h"

int explain_selection(struct estimates **out, struct runner *runner,
                      const struct selection *selection, const text_list *others, struct job *job)
{
    struct selection candidates;
    int status = settle_candidates(&candidates, runner, selection, "estimate", job);

    if (status == 0)
        status = run_explanation(out, runner, &candidates, others, NULL, job);
    selection_free(&candidates);
    return status;
}

static int compare_harms(const void *left, const void *right)
{
    const struct estimate *a = left;
    const struct estimate *b = right;

    return (a->harm < b->harm) - (a->harm > b->harm);
}

void list_worst_layers(layer_list *out, const struct estimates *estimates,
                       const struct selection *selection, size_t most)
{
    LIST(struct estimate) on = {0};

    each_item (layer, &estimates->layers)
        if (layer->explanation &&
            same_text(layer->recipe, selection_layer_recipe(selection, layer->site, layer->path)))
            list_push(&on, *layer);

    list_sort(&on, compare_harms);
    for (size_t i = 0; i < MIN(on.count, most); i++)
        if (!on.items[i].has_fixes)
            list_push(out, (struct layer_ref){on.items[i].site, on.items[i].path});
    free(on.items);
}

static void add_layer(json_t *by_name, struct patient patient)
{
    json_t *recipes = json_pack("[n]");
    char *name = format_text("%zu %s", patient.layer.site, patient.layer.path);
    fix_list fixes = {0};

    list_fixes(&fixes, patient);
    each_item (fix, &fixes)
        if (!same_text(fix->recipe, NO_RECIPE))
            json_array_append_new(recipes, json_text(fix->recipe));

    json_object_set_new_nocheck(by_name, name,
                                json_pack("{s:I, s:o, s:o}", "site", (json_int_t)patient.layer.site,
                                          "path", json_text(patient.layer.path), "recipes",
                                          recipes));
    fixes_free(&fixes);
    free(name);
}

int try_fixes(struct estimates **out, struct runner *runner, const struct selection *selection,
              const layer_list *layers, struct job *job)
{
    json_t *by_name = json_object();
    json_t *wanted = json_array();
    layer_list all = {0};
    const char *name = NULL;
    json_t *entry = NULL;
    int status = runner_prepare(runner, selection, job);
    struct patient patient = {.selection = selection, .baseline = runner_trace(runner)};

    for (size_t i = 0; status == 0 && i < layers->count; i++) {
        patient.layer = layers->items[i];
        list_fixed_together(&all, patient);
    }
    each_item (layer, &all) {
        patient.layer = *layer;
        patient.recipe = selection_layer_recipe(selection, layer->site, layer->path);
        if (patient.recipe)
            add_layer(by_name, patient);
    }

    json_object_foreach (by_name, name, entry)
        json_array_append(wanted, entry);
    if (status == 0)
        status = run_explanation(out, runner, selection, NULL, wanted, job);

    json_decref(wanted);
    json_decref(by_name);
    free(all.items);
    return status;
}

int explain_worst(struct estimates **out, struct runner *runner, const struct selection *selection,
                  size_t most, struct job *job)
{
    struct estimates *closer = NULL;
    layer_list worst = {0};

    if (explain_selection(out, runner, selection, NULL, job) < 0)
        return -1;

    list_worst_layers(&worst, *out, selection, most);
    int status = worst.count ? try_fixes(&closer, runner, selection, &worst, job) : 0;
    if (closer)
        estimates_merge(*out, closer);
    free(worst.items);
    return status;
}
