#include "layer_rules.h"

#include "base/table.h"
#include "base/text.h"

#define DIGITS "0123456789"

struct goal {
    const char *path;
    const char *wanted; /* NO_RECIPE for off, like the next */
    const char *present;
    uint32_t family; /* layers whose paths differ only in their numbers share one */
};

struct writer {
    rule_list rules;
    size_t site;
    const char *own;
    LIST(struct goal) goals;
};

#define ANY_FAMILY TABLE_ABSENT

static bool is_met(const struct goal *goal)
{
    return same_text(goal->wanted, goal->present);
}

static void write_rule(struct writer *writer, const char *glob, const char *recipe)
{
    struct rule rule = {(char *)glob, same_text(recipe, writer->own) ? NULL : (char *)recipe,
                        writer->site, false, NULL};

    rules_add(&writer->rules, &rule);
    each_item (goal, &writer->goals)
        if (rule_matches(&rule, goal->path))
            goal->present = recipe;
}

/* The length of the number that a path has at `at`, as a whole part between dots; or 0. */
static size_t number_length(const char *path, const char *at)
{
    size_t length = at == path || at[-1] == '.' ? strspn(at, DIGITS) : 0;

    return !at[length] || at[length] == '.' ? length : 0;
}

char *glob_for_every_block(const char *path)
{
    char *literal = glob_for_path(path);
    struct buffer glob = {0};

    for (const char *at = literal; *at;) {
        size_t length = number_length(literal, at);

        buffer_add_byte(&glob, (char)(length ? '*' : *at));
        at += MAX(length, 1);
    }
    free(literal);
    return buffer_take(&glob);
}

/* Gives a family the recipe that most of it wants, if that leaves fewer rules to write. */
static void write_majority(struct writer *writer, const char *glob, uint32_t family)
{
    const char *leader = NULL;
    long lead = 0;
    long gain = 0;

    /* Boyer and Moore's vote. */
    each_item (goal, &writer->goals) {
        if (family != ANY_FAMILY && goal->family != family)
            continue;
        leader = lead ? leader : goal->wanted;
        lead += same_text(goal->wanted, leader) ? 1 : -1;
    }
    each_item (goal, &writer->goals)
        if (family == ANY_FAMILY || goal->family == family)
            gain += same_text(goal->wanted, leader) - is_met(goal);

    if (gain > 1)
        write_rule(writer, glob, leader);
}

static bool suits_all_it_matches(const struct writer *writer, const char *glob, const char *recipe)
{
    struct rule rule = {(char *)glob, NULL, writer->site, false, NULL};

    each_item (goal, &writer->goals)
        if (!same_text(goal->wanted, recipe) && rule_matches(&rule, goal->path))
            return false;
    return true;
}

/* For a layer and its like in neighbouring blocks: model.layers.1[047].mlp. */
static char *glob_for_neighbours(const struct writer *writer, const struct goal *goal, size_t last)
{
    const char *path = goal->path;
    struct buffer digits = {0};

    each_item (other, &writer->goals)
        if (!is_met(other) && other->family == goal->family &&
            same_text(other->wanted, goal->wanted) && strncmp(other->path, path, last) == 0 &&
            other->path[last] && same_text(other->path + last + 1, path + last + 1))
            buffer_add_byte(&digits, other->path[last]);

    char *glob =
        format_text(digits.length > 1 ? "%.*s[%s]" : "%.*s%s", (int)last, path, digits.data);
    buffer_free(&digits);
    return glob;
}

/* All of a block's experts share one rule, where they agree. */
static void write_exception(struct writer *writer, const struct goal *goal)
{
    char *glob = glob_for_path(goal->path);
    const char *number = goal->path;

    while (*number && !number_length(goal->path, number))
        number++;

    if (*number && same_text(glob, goal->path)) {
        const char *rest = number + number_length(goal->path, number);
        char *blocks = glob_for_neighbours(writer, goal, (size_t)(rest - goal->path) - 1);
        char *every_inner = glob_for_every_block(rest);

        replace_text(&glob, format_text("%s%s", blocks, every_inner));
        if (!suits_all_it_matches(writer, glob, goal->wanted))
            replace_text(&glob, format_text("%s%s", blocks, rest));
        free(every_inner);
        free(blocks);
    }
    write_rule(writer, glob, goal->wanted);
    free(glob);
}

/* A module comes before those inside it, whose rules must be able to overrule its own. */
static int compare_goals(const void *left, const void *right)
{
    const char *a = ((const struct goal *)left)->path;
    const char *b = ((const struct goal *)right)->path;

    return strlen(a) == strlen(b) ? strcmp(a, b) : strlen(a) < strlen(b) ? -1 : 1;
}

/* The rules to put after `earlier`, which has none for this site alone. */
static rule_list write_rules(const rule_list *earlier, size_t site, const char *own,
                             const layer_choices *layers)
{
    struct writer writer = {.site = site, .own = own};
    struct table families = {0};

    each_item (layer, layers) {
        const char *present = recipe_under_rule(rules_find(earlier, site, layer->path), own);
        char *glob = glob_for_every_block(layer->path);

        list_push(&writer.goals,
                  (struct goal){layer->path, layer->recipe ? layer->recipe : NO_RECIPE,
                                present ? present : NO_RECIPE,
                                table_add(&families, glob, strlen(glob))});
        free(glob);
    }
    list_sort(&writer.goals, compare_goals);

    write_majority(&writer, ALL_PATHS, ANY_FAMILY);
    for (uint32_t family = 0; family < families.keys.count; family++)
        write_majority(&writer, table_key(&families, family), family);
    each_item (goal, &writer.goals)
        if (!is_met(goal))
            write_exception(&writer, goal);

    table_free(&families);
    free(writer.goals.items);
    return writer.rules;
}

/* The site's present recipe if some layer keeps it; else that of its first layer that is on. */
static const char *choose_own(const layer_choices *layers, const char *present)
{
    const char *first = NULL;

    each_item (layer, layers) {
        if (layer->recipe && same_text(layer->recipe, present))
            return present;
        first = first ? first : layer->recipe;
    }
    return first;
}

/* A recipe may belong to one of the rules that are about to go. */
static layer_choices keep_recipes(text_list *texts, const layer_choices *layers)
{
    layer_choices kept = {0};

    each_item (layer, layers)
        list_push(&kept, (struct layer_choice){layer->path, keep_once(texts, layer->recipe)});
    return kept;
}

void plan_choose_layers(struct plan *plan, size_t site, const layer_choices *given)
{
    const char *present = plan_recipe_of(plan, site);
    layer_choices layers = keep_recipes(&plan->interned, given);
    const char *own = choose_own(&layers, present ? present : plan->recipe);
    plan_remove_rules_of(plan, site);
    if (own != present || !own)
        plan_set(plan, site, own == plan->recipe ? SITE_ON : own);

    if (own && plan_is_on(plan, site)) {
        rule_list rules = write_rules(&plan->rules, site, own, &layers);

        plan_add_rules(plan, &rules);
        rules_free(&rules);
    }
    free(layers.items);
}

void selection_choose_layers(struct selection *selection, size_t site, const layer_choices *given)
{
    layer_choices layers = keep_recipes(&selection->texts, given);
    const char *own = choose_own(&layers, selection->recipes[site]);

    selection_set(selection, site, own);
    rules_remove_of_site(&selection->rules, site);
    if (own) {
        rule_list rules = write_rules(&selection->rules, site, own, &layers);

        rules_add_all(&selection->rules, &rules);
        rules_free(&rules);
    }
    free(layers.items);
}
