#include "units.h"

#include "base/text.h"
#include "core/deploy/cost_kernels.h"
#include "core/deploy/objections.h"
#include "core/plan/layer_rules.h"

#include <math.h>

#define LEAST_WORTH 1e-6 /* of a unit with no FLOPs, such as an add */

/* Reading a recipe is slow beside the rest, and a model has few. */
struct rung {
    const char *recipe;
    enum site_kind kind;
    const struct scheme *scheme;
    const char *safer;
    int bits;
    struct weight_size weight_size;
};

struct lister {
    struct units *units;
    const struct unit_options *options;
    LIST(struct rung) rungs;
    text_list safer_recipes;
    double weight_bytes; /* of all layers of the baseline */
};

static struct rung look_up(struct lister *lister, const char *recipe, size_t site)
{
    struct units *units = lister->units;
    enum site_kind kind = workspace_site(units->selection->workspace, site).site->kind;

    each_item (rung, &lister->rungs)
        if (rung->kind == kind && same_text(rung->recipe, recipe))
            return *rung;

    char *safer = safer_recipe(recipe, units->selection->scheme);
    list_push(&lister->rungs, (struct rung){recipe, kind, scheme_of_recipe(recipe), NULL,
                                            narrowest_bits(recipe, kind), weight_size_in(recipe)});

    struct rung *rung = list_last(&lister->rungs);
    rung->safer = same_text(safer, NO_RECIPE) ? NULL : keep_once(&lister->safer_recipes, safer);
    free(safer);
    return *rung;
}

/* A tied weight stays as it is for the module that shares it. */
static double bytes_saved(const struct weight *weight, struct weight_size size)
{
    bool is_smaller = size.bits < PLAIN_BITS && !weight->is_tied;

    return is_smaller ? fmax(weight->bytes - weight_bytes(weight, size), 0) : 0;
}

static struct saving count_saving(struct lister *lister, const struct unit *unit,
                                  const char *recipe)
{
    const struct units *units = lister->units;
    struct saving saving = {0};

    each_item (member, &unit->members) {
        struct rung rung = look_up(lister, recipe, member->site);
        double share = (rung.bits || !units->by_layer) && units->baseline->flops > 0
                           ? member->layer->flops / units->baseline->flops
                           : 0;

        saving.flops += share;
        saving.bytes += bytes_saved(&member->layer->weight, rung.weight_size);

        /* Tensor cores take half the time at 8 bits, and a quarter at 4. */
        saving.worth += (share + LEAST_WORTH) *
                        (units->by_layer ? fmax(1 - rung.bits / (double)PLAIN_BITS, 0.25) : 1);
    }
    if (lister->options->saves_memory)
        saving.worth = saving.bytes / fmax(lister->weight_bytes, 1);
    return saving;
}

/* Takes over the unit, which has only its members so far. */
static void add_unit(struct lister *lister, struct unit unit, const char *own, bool is_fused)
{
    struct units *units = lister->units;
    const text_list *ladder = lister->options->ladder;

    if (!unit.members.count)
        return;

    size_t site = unit.members.items->site;
    for (size_t i = 0; i < ladder->count; i++) {
        const char *word = ladder->items[i];
        const char *recipe = same_text(word, RUNG_OWN)     ? own
                             : same_text(word, RUNG_SAFER) ? look_up(lister, own, site).safer
                                                           : word;
        const struct scheme *scheme = recipe ? look_up(lister, recipe, site).scheme : NULL;

        if (!recipe ||
            (units->selection->scheme && scheme && !scheme_takes(scheme, &unit.members, is_fused)))
            continue;
        unit.recipes[i + 1] = keep_once(&units->recipes, recipe);
        unit.savings[i + 1] = count_saving(lister, &unit, recipe);
        units->level_count = MAX(units->level_count, i + 2);
    }
    list_push(&units->all, unit);
}

static const char *recipe_of(const struct units *units, const struct group_member *member)
{
    return member->layer->calls
               ? selection_layer_recipe(units->selection, member->site, member->layer->path)
               : NULL;
}

static void add_site(struct lister *lister, size_t site)
{
    const struct units *units = lister->units;
    struct unit unit = {0};

    each_item (layer, &units->baseline->sites[site].layers) {
        struct group_member member = {site, layer};

        if (recipe_of(units, &member))
            list_push(&unit.members, member);
    }
    add_unit(lister, unit, units->selection->recipes[site], false);
}

static void add_group(struct lister *lister, const struct layer_group *group)
{
    const struct units *units = lister->units;
    const struct selection *selection = units->selection;
    struct unit unit = {0};
    const char *own = NULL;

    each_item (member, &group->members) {
        struct site_ref ref = workspace_site(selection->workspace, member->site);
        const char *recipe = recipe_of(units, member);

        if (!recipe ||
            (selection->scheme && ref.site->kind == KIND_ATTENTION && is_kv_cache(recipe)))
            continue;

        list_push(&unit.members, *member);
        own = own ? own : recipe;
        if (!selection->scheme) {
            add_unit(lister, unit, recipe, false);
            unit = (struct unit){0};
        }
    }
    add_unit(lister, unit, own, group->is_fused);
}

/* So that the whole model on its narrowest rung has the worth 1. */
static void scale_worths(struct lister *lister)
{
    double greatest = 0.25;

    each_item (rung, &lister->rungs)
        if (rung->bits && text_list_has(&lister->units->recipes, rung->recipe))
            greatest = fmax(greatest, 1 - rung->bits / (double)PLAIN_BITS);
    each_item (unit, &lister->units->all)
        each_row (saving, unit->savings)
            saving->worth /= greatest;
}

void list_units(struct units *out, const struct selection *selection, const struct trace *baseline,
                const struct unit_options *options)
{
    struct lister lister = {.units = out, .options = options};
    group_list groups = {0};

    *out = (struct units){selection, baseline, options->by_layer, .level_count = 1};
    list_groups(&groups, selection->workspace, baseline);
    each_item (group, &groups)
        each_item (member, &group->members)
            lister.weight_bytes += member->layer->weight.bytes;

    each_item (group, &groups)
        if (options->by_layer)
            add_group(&lister, group);
    for (size_t site = 0; !options->by_layer && site < baseline->site_count; site++)
        add_site(&lister, site);
    if (options->by_layer && !options->saves_memory)
        scale_worths(&lister);

    groups_free(&groups);
    text_list_free(&lister.safer_recipes);
    free(lister.rungs.items);
}

void units_free(struct units *units)
{
    each_item (unit, &units->all)
        free(unit->members.items);
    free(units->all.items);
    text_list_free(&units->recipes);
    *units = (struct units){0};
}

static void select_layers(struct selection *out, const struct units *units, const uint8_t *choice)
{
    const struct trace *baseline = units->baseline;
    layer_choices *sites = allocate(baseline->site_count, sizeof *sites);

    for (size_t site = 0; site < baseline->site_count; site++)
        each_item (layer, &baseline->sites[site].layers)
            list_push(&sites[site],
                      (struct layer_choice){layer->path,
                                            recipe_of(units, &(struct group_member){site, layer})});

    each_item (unit, &units->all) {
        each_item (member, &unit->members) {
            size_t place = (size_t)(member->layer - baseline->sites[member->site].layers.items);

            sites[member->site].items[place].recipe = unit->recipes[*choice];
        }
        choice++;
    }

    for (size_t site = 0; site < baseline->site_count; site++) {
        if (units->selection->recipes[site]) {
            selection_set(out, site, selection_keep_text(out, units->selection->recipes[site]));
            selection_choose_layers(out, site, &sites[site]);
        }
        free(sites[site].items);
    }
    free(sites);
}

void select_choice(struct selection *out, const struct units *units, const uint8_t *choice)
{
    selection_empty(out, units->selection);
    rules_add_all(&out->rules, &units->selection->rules);
    if (units->by_layer) {
        select_layers(out, units, choice);
        return;
    }

    each_item (unit, &units->all)
        selection_set(out, unit->members.items->site,
                      selection_keep_text(out, unit->recipes[*choice++]));
}

struct saving saving_of(const struct units *units, const uint8_t *choice)
{
    struct saving sum = {0};

    each_item (unit, &units->all) {
        const struct saving *saving = &unit->savings[*choice++];

        sum.worth += saving->worth;
        sum.flops += saving->flops;
        sum.bytes += saving->bytes;
    }
    return sum;
}
