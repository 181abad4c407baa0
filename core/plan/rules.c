#include "rules.h"

#include "base/glob.h"
#include "base/text.h"

#include <strings.h>

#define WILDCARDS "*?["

static bool has_same_reach(const struct rule *a, const struct rule *b)
{
    return a->site == b->site && a->ignore_case == b->ignore_case && same_text(a->glob, b->glob);
}

static void push_copy(rule_list *rules, const struct rule *rule)
{
    struct rule copy = *rule;

    copy.glob = copy_text(rule->glob);
    copy.recipe = copy_text(rule->recipe);
    copy.scheme = rule->scheme ? rule->scheme : scheme_of_recipe(rule->recipe);
    list_push(rules, copy);
}

void rules_add(rule_list *rules, const struct rule *rule)
{
    push_copy(rules, rule);
    for (size_t i = rules->count - 1; i-- > 0;)
        if (has_same_reach(&rules->items[i], list_last(rules)))
            rules_remove(rules, i);
}

void rules_add_all(rule_list *rules, const rule_list *more)
{
    bool may_repeat = rules->count > 0;

    each_item (rule, more)
        (may_repeat ? rules_add : push_copy)(rules, rule);
}

void rules_remove(rule_list *rules, size_t index)
{
    struct rule *rule = &rules->items[index];

    free(rule->glob);
    free(rule->recipe);
    memmove(rule, rule + 1, (--rules->count - index) * sizeof *rule);
}

void rules_remove_of_site(rule_list *rules, size_t site)
{
    for (size_t i = rules->count; i-- > 0;)
        if (rules->items[i].site == site)
            rules_remove(rules, i);
}

bool same_rules(const rule_list *a, const rule_list *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (!has_same_reach(&a->items[i], &b->items[i]) ||
            !same_text(a->items[i].recipe, b->items[i].recipe))
            return false;
    return a->count == b->count;
}

void rules_free(rule_list *rules)
{
    each_item (rule, rules) {
        free(rule->glob);
        free(rule->recipe);
    }
    free(rules->items);
    *rules = (rule_list){0};
}

int rule_recipe(char **out, const char *recipe)
{
    rule_list inner = {0};
    char *canonical = NULL;

    if (canonical_recipe(&canonical, recipe) < 0)
        return -1;

    *out = rules_take_from_recipe(&inner, canonical, ALL_SITES);
    int status = inner.count ? fail("This recipe cannot hold skip= or only=. Give those layers a "
                                    "rule of their own, as in lm_head=none.")
                             : 0;
    if (status < 0)
        replace_text(out, NULL);
    rules_free(&inner);
    free(canonical);
    return status;
}

static int check_glob(const char *glob)
{
    return utf8_is_valid(glob, strlen(glob)) ? 0 : fail("A rule's glob must be UTF-8 text.");
}

int rules_parse(rule_list *rules, const char *text)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text || !equals[1])
        return fail("A rule is GLOB=RECIPE or GLOB=SCHEME, such as lm_head=none or "
                    "'model.layers.0.*=e5m2'; "
                    "not '%s'.",
                    text);

    struct rule rule = {.glob = copy_bytes(text, (size_t)(equals - text)),
                        .site = ALL_SITES,
                        .scheme = scheme_find(equals + 1)};
    int status = check_glob(rule.glob);

    if (rule.scheme)
        rule.recipe = copy_text(rule.scheme->name);
    else if (status == 0)
        status = rule_recipe(&rule.recipe, equals + 1);
    if (status == 0)
        rules_add(rules, &rule);
    free(rule.glob);
    free(rule.recipe);
    return status < 0 ? fail("In the rule '%s': %s", text, last_error()) : 0;
}

/* skip= and only= have always ignored case. */
static void add_each_glob(rule_list *rules, const char *globs, char *recipe, size_t site)
{
    text_list pieces = {0};

    split_text(&pieces, globs, "|");
    each_item (glob, &pieces)
        rules_add(rules, &(struct rule){*glob, recipe, site, true, NULL});
    text_list_free(&pieces);
}

int rules_parse_skip(rule_list *rules, const char *globs)
{
    if (!globs[strspn(globs, "|")])
        return fail("Name the modules to skip, as in lm_head or 'model.layers.0.*'.");
    if (check_glob(globs) < 0)
        return -1;

    if (same_text(globs, "none"))
        rules_add(rules, &(struct rule){.glob = ALL_PATHS, .site = ALL_SITES});
    else
        add_each_glob(rules, globs, NO_RECIPE, ALL_SITES);
    return 0;
}

char *rules_take_from_recipe(rule_list *rules, const char *text, size_t site)
{
    fp8emu_recipe *recipe = recipe_open(text);
    const char *only = fp8emu_recipe_get(recipe, FP8EMU_FACTOR_A, "only");
    const char *skip = fp8emu_recipe_get(recipe, FP8EMU_FACTOR_A, "skip");
    char *rest = copy_text(*only || *skip ? fp8emu_recipe_numerics(recipe) : text);

    if (*only)
        rules_add(rules, &(struct rule){.glob = ALL_PATHS, .recipe = NO_RECIPE, .site = site});
    add_each_glob(rules, only, NULL, site);
    add_each_glob(rules, skip, NO_RECIPE, site);

    fp8emu_recipe_free(recipe);
    return rest;
}

bool rule_matches(const struct rule *rule, const char *path)
{
    size_t plain = strcspn(rule->glob, WILDCARDS);

    /* Most rules differ from most paths before their first wildcard. */
    if ((rule->ignore_case ? strncasecmp : strncmp)(rule->glob, path, plain) != 0)
        return false;
    if (!rule->glob[plain])
        return !path[plain] || path[plain] == '.';

    char *inside = format_text("%s.*", rule->glob);
    bool matches = glob_matches(rule->glob, path, rule->ignore_case) ||
                   glob_matches(inside, path, rule->ignore_case);

    free(inside);
    return matches;
}

const struct rule *rules_find(const rule_list *rules, size_t site, const char *path)
{
    for (size_t i = rules->count; i-- > 0;) {
        const struct rule *rule = &rules->items[i];

        if ((rule->site == site || rule->site == ALL_SITES) && rule_matches(rule, path))
            return rule;
    }
    return NULL;
}

const char *recipe_under_rule(const struct rule *rule, const char *own)
{
    const char *recipe = own && rule && rule->recipe ? rule->recipe : own;

    return same_text(recipe, NO_RECIPE) ? NULL : recipe;
}

char *glob_for_path(const char *path)
{
    struct buffer glob = {0};

    for (; *path; path++)
        buffer_format(&glob, strchr(WILDCARDS, *path) ? "[%c]" : "%c", *path);
    return buffer_take(&glob);
}

json_t *rule_to_json(const struct rule *rule)
{
    return json_pack("{s:o, s:s*, s:s*, s:o*}", "glob", json_text(rule->glob), "recipe",
                     rule->recipe, "scheme", rule->scheme ? rule->scheme->name : NULL,
                     "ignore_case", rule->ignore_case ? json_true() : NULL);
}

/* People edit these files, so a stored scheme never overrules the recipe beside it. */
int rules_add_from_json(rule_list *rules, const json_t *object, size_t site)
{
    const char *glob = NULL;
    const char *recipe = NULL;
    int ignore_case = 0;
    json_error_t error;

    if (json_unpack_ex((json_t *)object, &error, 0, "{s:s, s?s, s?b}", "glob", &glob, "recipe",
                       &recipe, "ignore_case", &ignore_case) < 0)
        return fail("A rule has a glob, and may have a recipe and ignore_case. %s.", error.text);

    struct rule rule = {(char *)glob, NULL, site, ignore_case, NULL};
    if (recipe && rule_recipe(&rule.recipe, recipe) < 0)
        return fail("In the rule for '%s': %s", glob, last_error());

    rules_add(rules, &rule);
    free(rule.recipe);
    return 0;
}
