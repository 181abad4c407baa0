#include "estimates.h"

#include "base/text.h"

#include <math.h>

static int compare_estimates(const void *left, const void *right)
{
    const struct estimate *a = left;
    const struct estimate *b = right;
    int order = strcmp(a->path, b->path);

    if (a->site != b->site)
        return a->site < b->site ? -1 : 1;
    return order ? order : strcmp(a->recipe, b->recipe);
}

static void read_layer(struct estimates *estimates, const json_t *entry,
                       const struct selection *selection, const text_list *others)
{
    const json_t *harms = json_object_get(entry, "harm");
    const char *path = json_member_text(entry, "path");
    size_t site = json_member_count(entry, "site");

    if (site >= selection->workspace->site_count)
        return;

    const json_t *fixes = json_object_get(entry, "recipes");
    json_t *explanation = json_object_get(entry, "explanation");
    const char *own = selection_layer_recipe(selection, site, path);
    size_t count = 1 + (fixes ? json_array_size(fixes) : others->count);

    for (size_t i = 0; i < MIN(json_array_size(harms), count); i++) {
        const char *recipe = !i      ? own
                             : fixes ? json_string_value(json_array_get(fixes, i - 1))
                                     : others->items[i - 1];
        const json_t *harm = json_array_get(harms, i);

        /* A layer that made a NaN has no number, and is the worst of all. */
        if (recipe && (!i || !same_text(recipe, own)))
            list_push(&estimates->layers,
                      (struct estimate){
                          site, copy_text(path), keep_once(&estimates->recipes, recipe),
                          json_is_number(harm) ? fmax(json_number_value(harm), 0) : INFINITY,
                          !i && json_is_object(explanation) ? json_incref(explanation) : NULL,
                          !i && fixes});
    }
}

struct estimates *estimates_read(const json_t *reply, const struct selection *selection,
                                 const text_list *others)
{
    struct estimates *estimates = allocate(1, sizeof *estimates);
    const char *unavailable = json_member_text(reply, "refusal");
    const json_t *entry = NULL;
    size_t i = 0;

    estimates->is_squared = same_text(json_member_text(reply, "measure"), "squared_error");
    estimates->metric = format_text("%s.%s", json_member_text(reply, "output"),
                                    estimates->is_squared ? "relative_error" : "kl");
    estimates->unavailable = copy_text(*unavailable ? unavailable : NULL);
    json_array_foreach (*unavailable ? NULL : json_object_get(reply, "estimates"), i, entry)
        read_layer(estimates, entry, selection, others);
    list_sort(&estimates->layers, compare_estimates);
    return estimates;
}

void estimates_free(struct estimates *estimates)
{
    if (!estimates)
        return;

    each_item (layer, &estimates->layers) {
        free(layer->path);
        json_decref(layer->explanation);
    }
    free(estimates->layers.items);
    text_list_free(&estimates->recipes);
    free(estimates->unavailable);
    free(estimates->metric);
    free(estimates);
}

char *describe_unavailable(const struct estimates *estimates)
{
    return format_text("Nothing could be estimated, as %s. Each was measured instead.",
                       estimates->unavailable ? estimates->unavailable
                                              : "no metric compares the model's output");
}

const struct estimate *find_estimate(const struct estimates *estimates, size_t site,
                                     const char *path, const char *recipe)
{
    struct estimate key = {.site = site, .path = (char *)path, .recipe = recipe};

    return recipe && estimates && estimates->layers.count
               ? bsearch(&key, estimates->layers.items, estimates->layers.count, sizeof key,
                         compare_estimates)
               : NULL;
}

const struct estimate *find_explained(const struct estimates *estimates, size_t site,
                                      const char *path, const char *recipe)
{
    const struct estimate *own = find_estimate(estimates, site, path, recipe);

    if (!estimates || (recipe && !own) || (own && own->explanation))
        return own;

    each_item (other, &estimates->recipes) {
        const struct estimate *found = find_estimate(estimates, site, path, *other);

        if (found && found->explanation)
            return found;
    }
    return NULL;
}

void estimates_merge(struct estimates *estimates, struct estimates *more)
{
    LIST(struct estimate) added = {0};

    each_item (layer, &more->layers) {
        struct estimate *known =
            (struct estimate *)find_estimate(estimates, layer->site, layer->path, layer->recipe);
        struct estimate taken = *layer;

        taken.recipe = keep_once(&estimates->recipes, layer->recipe);
        *layer = known ? *known : (struct estimate){0};
        if (known)
            *known = taken;
        else
            list_push(&added, taken);
    }

    each_item (layer, &added)
        list_push(&estimates->layers, *layer);
    list_sort(&estimates->layers, compare_estimates);
    free(added.items);
    estimates_free(more);
}

double estimated_harm(const struct estimates *estimates, size_t site, const char *path,
                      const char *recipe)
{
    const struct estimate *found = find_estimate(estimates, site, path, recipe);

    return found ? found->harm : NAN;
}

double estimated_delta(const struct estimates *estimates, double harm)
{
    return estimates->is_squared ? sqrt(harm) : harm;
}

struct prediction predict_delta(const struct estimates *estimates,
                                const struct selection *selection, const struct trace *baseline)
{
    struct prediction prediction = {0};

    for (size_t site = 0; site < baseline->site_count; site++) {
        each_item (layer, &baseline->sites[site].layers) {
            const char *recipe = selection->recipes[site] && layer->calls
                                     ? selection_layer_recipe(selection, site, layer->path)
                                     : NULL;
            double harm = estimated_harm(estimates, site, layer->path, recipe);

            prediction.harm += isnan(harm) ? 0 : harm;
            prediction.unknown_count += recipe && isnan(harm);
        }
    }
    prediction.delta = estimated_delta(estimates, prediction.harm);
    return prediction;
}
