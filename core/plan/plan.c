#include "undo.h"

#include "base/text.h"

const char SITE_ON[] = "on";
const char SITE_AS_WRITTEN[] = "as written";

const char *plan_keep_text(struct plan *plan, const char *text)
{
    return keep_once(&plan->interned, text);
}

struct plan *plan_new(const struct workspace *workspace)
{
    struct plan *plan = allocate(1, sizeof *plan);

    plan->workspace = workspace;
    plan->recipe = plan_keep_text(plan, DEFAULT_RECIPE);
    plan->lost = json_array();
    plan->paths = json_object();
    plan->groups = json_array();
    start_revision(plan);
    plan_catch_up(plan);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;

    each_item (swap, &plan->written) {
        if (*swap)
            swap_free(*swap);
        free(*swap);
    }
    forget_revisions(plan);
    json_decref(plan->lost);
    json_decref(plan->paths);
    json_decref(plan->groups);
    json_decref(plan->building);
    rules_free(&plan->rules);
    text_list_free(&plan->interned);
    free(plan->written.items);
    free(plan->choices.items);
    free(plan);
}

void plan_catch_up(struct plan *plan)
{
    while (plan->choices.count < plan->workspace->site_count) {
        struct site_ref ref = workspace_site(plan->workspace, plan->choices.count);
        struct swap *swap = site_written_recipe(ref) ? allocate(1, sizeof *swap) : NULL;

        if (swap)
            swap_written(swap, ref);
        list_push(&plan->written, swap);
        list_push(&plan->choices, swap ? SITE_AS_WRITTEN : SITE_OFF);
    }
}

int plan_intern(const char **out, struct plan *plan, const char *recipe)
{
    char *canonical = NULL;

    if (canonical_recipe(&canonical, recipe) < 0)
        return -1;

    *out = plan_keep_text(plan, canonical);
    free(canonical);
    return 0;
}

static void decide(struct plan *plan, size_t site, const char *choice)
{
    const char **current = &plan->choices.items[site];

    if (*current != choice)
        list_push(&plan->pending.decisions, (struct decision){site, *current});
    *current = choice;
}

/* Appends the rules that a site's file holds, as rules for that site. */
static void add_written_rules(rule_list *out, const struct plan *plan, size_t site)
{
    const struct swap *swap = plan->written.items[site];

    each_item (rule, &swap->rules) {
        char *recipe = same_text(rule->recipe, swap->recipe) ? NULL : rule->recipe;

        list_push(out, (struct rule){copy_text(rule->glob), copy_text(recipe), site,
                                     rule->ignore_case, NULL});
    }
}

/* Moves what a site's file holds into the plan, where it can be changed. No layer changes. */
static void take_over_written(struct plan *plan, size_t site)
{
    rule_list rules = {0};

    if (plan->choices.items[site] != SITE_AS_WRITTEN)
        return;

    decide(plan, site, plan_keep_text(plan, plan->written.items[site]->recipe));
    add_written_rules(&rules, plan, site);
    each_item (rule, &plan->rules)
        list_push(&rules, *rule);
    free(plan->rules.items);
    plan->rules = rules;
}

static const char *take_rules(rule_list *rules, struct plan *plan, const char *recipe, size_t site)
{
    char *rest = rules_take_from_recipe(rules, recipe, site);
    const char *kept = plan_keep_text(plan, rest);

    free(rest);
    return kept;
}

void plan_set(struct plan *plan, size_t site, const char *choice)
{
    if (plan->choices.items[site] == choice ||
        site_status(workspace_site(plan->workspace, site)) == STATUS_BLOCKED)
        return;

    if (choice == SITE_AS_WRITTEN && !plan->written.items[site])
        choice = SITE_OFF;
    if (choice == SITE_OFF || choice == SITE_AS_WRITTEN)
        rules_remove_of_site(&plan->rules, site);
    else if (choice != SITE_ON)
        choice = take_rules(&plan->rules, plan, choice, site);
    decide(plan, site, choice);
}

void plan_switch(struct plan *plan, size_t site, bool on)
{
    if (on != plan_is_on(plan, site))
        plan_set(plan, site,
                 !on                         ? SITE_OFF
                 : plan->written.items[site] ? SITE_AS_WRITTEN
                                             : SITE_ON);
}

void plan_set_recipe(struct plan *plan, const char *interned)
{
    rule_list rules = {0};
    bool all_follow = true;

    plan->recipe = take_rules(&rules, plan, interned, ALL_SITES);
    each_item (choice, &plan->choices)
        all_follow &= *choice == SITE_OFF || *choice == SITE_ON;
    if (all_follow)
        plan_add_rules(plan, &rules);

    /* The skip= of the plan's recipe never held for a site with a recipe of its own. */
    for (size_t site = 0; rules.count && !all_follow && site < plan->choices.count; site++)
        if (plan->choices.items[site] == SITE_ON)
            take_rules(&plan->rules, plan, interned, site);
    rules_free(&rules);
}

void plan_use_recipe(struct plan *plan, const char *interned)
{
    for (size_t site = 0; site < plan->choices.count; site++) {
        take_over_written(plan, site);
        if (plan_is_on(plan, site))
            plan_set(plan, site, SITE_ON);
    }
    plan_set_recipe(plan, interned);
}

void plan_set_style(struct plan *plan, enum style style)
{
    plan->style = style;
}

void plan_set_scheme(struct plan *plan, const char *name)
{
    plan->scheme = plan_keep_text(plan, name);
}

void plan_add_rule(struct plan *plan, const struct rule *rule)
{
    struct rule added = *rule;
    char *recipe = NULL;

    if (rule->scheme && same_text(rule->recipe, rule->scheme->name)) {
        added.recipe = recipe = recipe_of_name(rule->scheme, plan->scheme, plan->recipe);
        added.scheme = NULL;
    }
    if (rule->site != ALL_SITES)
        take_over_written(plan, rule->site);
    rules_add(&plan->rules, &added);
    free(recipe);
}

void plan_add_rules(struct plan *plan, const rule_list *rules)
{
    each_item (rule, rules)
        plan_add_rule(plan, rule);
}

void plan_remove_rule(struct plan *plan, size_t index)
{
    rules_remove(&plan->rules, index);
}

void plan_remove_rules_of(struct plan *plan, size_t site)
{
    if (site != ALL_SITES && plan->choices.items[site] == SITE_AS_WRITTEN &&
        plan->written.items[site]->rules.count)
        take_over_written(plan, site);
    rules_remove_of_site(&plan->rules, site);
}

void plan_set_paths(struct plan *plan, size_t site, const text_list *paths)
{
    char *id = site_id(workspace_site(plan->workspace, site));
    json_t *key = json_text(id);

    json_object_set_new(plan->paths, json_string_value(key), json_texts(paths));
    json_decref(key);
    free(id);
}

static void set_all(struct plan *plan, const char *choice)
{
    rules_free(&plan->rules);
    for (size_t site = 0; site < plan->choices.count; site++)
        if (plan_is_on(plan, site) || plan->written.items[site])
            plan_set(plan, site, choice);
    plan->scheme = NULL;
    plan->calibration = NULL;
    plan->generation += json_array_size(plan->lost) > 0;
    json_array_clear(plan->lost);
}

void plan_reset(struct plan *plan)
{
    set_all(plan, SITE_AS_WRITTEN);
}

void plan_clear(struct plan *plan)
{
    set_all(plan, SITE_OFF);
}

void plan_adopt(struct plan *plan, const struct selection *selection)
{
    rules_free(&plan->rules);
    if (selection->scheme && scheme_of_recipe(selection->recipe))
        plan->recipe = plan_keep_text(plan, selection->recipe); /* tuning may have added a fit */

    for (size_t site = 0; site < plan->choices.count; site++) {
        const char *recipe = selection->recipes[site];

        plan_set(plan, site,
                 same_text(recipe, plan->recipe) ? SITE_ON : plan_keep_text(plan, recipe));
    }

    each_item (rule, &selection->rules)
        if (rule->site == ALL_SITES || selection->recipes[rule->site])
            plan_add_rule(plan, rule);
    plan_set_scheme(plan, selection->scheme);
}

const char *plan_recipe_of(const struct plan *plan, size_t site)
{
    const char *choice = plan->choices.items[site];
    const struct swap *written = plan->written.items[site];

    if (choice == SITE_OFF)
        return NULL;
    if (choice == SITE_AS_WRITTEN ||
        site_obstacle(workspace_site(plan->workspace, site), plan->style))
        return written ? written->recipe : NULL;
    return choice == SITE_ON ? plan->recipe : choice;
}

const char *plan_layer_recipe(const struct plan *plan, size_t site, const char *path)
{
    const char *own = plan_recipe_of(plan, site);
    const struct rule *rule = rules_find(&plan->rules, site, path);

    if (!rule && plan->choices.items[site] == SITE_AS_WRITTEN)
        rule = rules_find(&plan->written.items[site]->rules, site, path);
    return recipe_under_rule(rule, own);
}

size_t plan_count(const struct plan *plan)
{
    size_t count = 0;

    each_item (choice, &plan->choices)
        count += *choice != SITE_OFF;
    return count;
}

void plan_select(struct selection *out, const struct plan *plan)
{
    selection_empty(out, &(struct selection){.workspace = plan->workspace,
                                             .recipe = plan->recipe,
                                             .scheme = plan->scheme,
                                             .calibration = plan->calibration,
                                             .style = plan->style});

    for (size_t site = 0; site < plan->choices.count; site++) {
        selection_set(out, site, plan_recipe_of(plan, site));
        if (plan->choices.items[site] == SITE_AS_WRITTEN)
            add_written_rules(&out->rules, plan, site);
    }
    rules_add_all(&out->rules, &plan->rules);

    if (plan->style == STYLE_APPLY)
        out->learned = json_pack("{s:o, s:o, s:O?}", "paths", json_deep_copy(plan->paths), "groups",
                                 json_deep_copy(plan->groups), "building", plan->building);
}

void plan_list_unwritable(text_list *out, const struct plan *plan)
{
    for (size_t site = 0; site < plan->choices.count; site++)
        if (plan_is_on(plan, site) && !plan_recipe_of(plan, site))
            list_push(out, site_refusal(workspace_site(plan->workspace, site), plan->style));
}
