/* What a ranking compares, and the selection that each of its entries stands for. */
#include "ranker.h"

#include "base/text.h"
#include "core/deploy/apply.h"
#include "core/deploy/objections.h"
#include "core/plan/layer_rules.h"

/* Takes over the entry's strings, and gives it its id. */
static void add_entry(const struct ranker *ranker, struct ranked entry)
{
    struct ranking *ranking = ranker->ranking;

    if (entry.site != ALL_SITES)
        entry.id = site_id(workspace_site(ranker->selection->workspace, entry.site));

    pthread_mutex_lock(&ranking->lock);
    list_push(&ranking->entries, entry);
    ranking->total++;
    pthread_mutex_unlock(&ranking->lock);
}

/* One entry for each recipe that is compared, or else for `own`. */
static void add_recipes(const struct ranker *ranker, size_t site, const char *path, const char *own)
{
    const text_list *recipes = ranker->options->recipes;

    for (size_t i = 0; i < (recipes ? recipes->count : 1); i++)
        add_entry(ranker, (struct ranked){.site = site,
                                          .path = copy_text(path),
                                          .recipe = copy_text(recipes ? recipes->items[i] : own)});
}

static void add_site(const struct ranker *ranker, size_t site)
{
    const struct activity *activity = &ranker->baseline->sites[site];

    if (!ranker->options->splits ||
        (activity->layers.count == 1 && !*activity->layers.items->path)) {
        add_recipes(ranker, site, NULL, ranker->selection->recipes[site]);
        return;
    }

    each_item (layer, &activity->layers) {
        const char *recipe = selection_layer_recipe(ranker->selection, site, layer->path);

        if (recipe && layer->calls)
            add_recipes(ranker, site, layer->path, recipe);
    }
}

static int add_scheme(const struct ranker *ranker, const struct scheme *scheme)
{
    struct ranked entry = {.site = ALL_SITES, .scheme = scheme};
    struct selection selection = {0};
    objection_list objections = {0};
    int status = recipe_with_options(&entry.recipe, scheme->recipe, ranker->options->schemes);

    if (status == 0)
        status =
            select_scheme(&selection, scheme, entry.recipe, ranker->selection, ranker->baseline);
    if (status == 0)
        list_objections(&objections, &selection, ranker->baseline);
    entry.objection = copy_text(objections.count ? objections.items->reason : NULL);
    add_entry(ranker, entry);

    objections_free(&objections);
    selection_free(&selection);
    return status;
}

int list_entries(const struct ranker *ranker)
{
    const struct rank_options *options = ranker->options;

    if (options->schemes) {
        for (const struct scheme *scheme = schemes; scheme->name; scheme++)
            if (add_scheme(ranker, scheme) < 0)
                return -1;
    } else if (options->recipes && !options->splits) {
        add_recipes(ranker, ALL_SITES, NULL, NULL);
    } else {
        for (size_t site = 0; site < ranker->baseline->site_count; site++)
            if (ranker->selection->recipes[site])
                add_site(ranker, site);
    }
    return 0;
}

static void select_layer(struct selection *out, const struct ranked *entry, const char *recipe,
                         const struct activity *activity)
{
    layer_choices layers = {0};

    each_item (layer, &activity->layers)
        list_push(&layers, (struct layer_choice){
                               layer->path, same_text(layer->path, entry->path) ? recipe : NULL});
    selection_choose_layers(out, entry->site, &layers);
    free(layers.items);
}

void select_entry(const struct ranker *ranker, size_t index, struct selection *out)
{
    const struct ranked *entry = &ranker->ranking->entries.items[index];

    if (entry->scheme) {
        select_scheme(out, entry->scheme, entry->recipe, ranker->selection, ranker->baseline);
        return;
    }

    selection_empty(out, ranker->selection);
    if (!entry->path)
        rules_add_all(&out->rules, &ranker->selection->rules);
    char *recipe = rules_take_from_recipe(&out->rules, entry->recipe, ALL_SITES);

    if (entry->path)
        select_layer(out, entry, recipe, &ranker->baseline->sites[entry->site]);
    for (size_t site = 0; !entry->path && site < out->workspace->site_count; site++)
        if (entry->site == ALL_SITES ? ranker->selection->recipes[site] != NULL
                                     : site == entry->site)
            selection_set(out, site, selection_keep_text(out, recipe));
    free(recipe);
}
