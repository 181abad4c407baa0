#include "short_rules.h"

#include "base/text.h"

static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!is_word_byte(*at) || (unsigned char)*at > 127)
            return false;
    return *name;
}

static bool are_neighbours(const struct rule *a, const struct rule *b)
{
    size_t length = (size_t)(after_last_dot(a->glob) - a->glob);

    return b->site != ALL_SITES && same_text(a->recipe, b->recipe) &&
           a->ignore_case == b->ignore_case && after_last_dot(b->glob) == b->glob + length &&
           strncmp(a->glob, b->glob, length) == 0 && is_plain_name(a->glob + length) &&
           is_plain_name(b->glob + length);
}

static size_t common_suffix(const char *a, const char *b, size_t most)
{
    size_t length = 0;

    for (const char *x = a + strlen(a), *y = b + strlen(b);
         length < most && x > a + 1 && y > b + 1 && *--x == *--y;)
        length++;
    return length;
}

/* The names' first letters and their common end: [qkv]_proj, or [gu]*_proj. */
static char *join_names(const char *glob, const text_list *names)
{
    const char *first = after_last_dot(glob);
    size_t suffix = strlen(first);
    bool has_middle = false;
    struct buffer letters = {0};

    each_item (name, names) {
        suffix = common_suffix(first, *name, suffix);
        if (!strchr(buffer_text(&letters), **name))
            buffer_add_byte(&letters, **name);
    }
    each_item (name, names)
        has_middle |= strlen(*name) > suffix + 1;

    char *joined = format_text("%.*s[%s]%s%s", (int)(first - glob), glob, letters.data,
                               has_middle ? "*" : "", first + strlen(first) - suffix);
    buffer_free(&letters);
    return joined;
}

/* Only the layers that the new rule matches can differ. */
static bool changes_a_layer(const struct selection *selection, const struct trace *baseline,
                            const rule_list *rules, const struct rule *new_rule)
{
    for (size_t site = 0; site < baseline->site_count; site++) {
        const char *own = selection->recipes[site];

        each_item (layer, &baseline->sites[site].layers)
            if (own && rule_matches(new_rule, layer->path) &&
                !same_text(recipe_under_rule(rules_find(rules, site, layer->path), own),
                           selection_layer_recipe(selection, site, layer->path)))
                return true;
    }
    return false;
}

/* Makes a rule one for all sites, perhaps with its later neighbours, unless that changes a layer.
 */
static bool try_widening(struct selection *selection, const struct trace *baseline, size_t index,
                         bool joins)
{
    const struct rule *rule = &selection->rules.items[index];
    rule_list rules = {0};
    text_list names = {0};

    keep_once(&names, after_last_dot(rule->glob));
    each_item (other, &selection->rules)
        if (joins && other > rule && are_neighbours(rule, other))
            keep_once(&names, after_last_dot(other->glob));

    const char *recipe = rule->recipe ? rule->recipe : selection->recipes[rule->site];
    struct rule widened = {names.count > 1 ? join_names(rule->glob, &names) : copy_text(rule->glob),
                           (char *)recipe, ALL_SITES, rule->ignore_case, NULL};
    each_item (other, &selection->rules)
        if (!joins || other <= rule || !are_neighbours(rule, other))
            rules_add(&rules, other == rule ? &widened : other);

    bool is_safe = !changes_a_layer(selection, baseline, &rules, &widened);
    rules_free(is_safe ? &selection->rules : &rules);
    if (is_safe)
        selection->rules = rules;
    text_list_free(&names);
    free(widened.glob);
    return is_safe;
}

/* A site's rule for all its paths would hide any rule that is widened before it. */
static void put_catch_alls_first(rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++) {
        struct rule rule = rules->items[i];
        size_t place = i;

        if (rule.site == ALL_SITES || !same_text(rule.glob, ALL_PATHS))
            continue;
        for (; place && rules->items[place - 1].site != ALL_SITES &&
               rules->items[place - 1].site != rule.site;
             place--)
            rules->items[place] = rules->items[place - 1];
        rules->items[place] = rule;
    }
}

void shorten_rules(struct selection *selection, const struct trace *baseline)
{
    put_catch_alls_first(&selection->rules);
    for (size_t i = 0; i < selection->rules.count; i++) {
        const struct rule *rule = &selection->rules.items[i];

        /* For all sites, a * would also reach those that the user switches on later. */
        if (rule->site != ALL_SITES && !same_text(rule->glob, ALL_PATHS) &&
            !try_widening(selection, baseline, i, true))
            try_widening(selection, baseline, i, false);
    }
}
