#include "check.h"

#include "analysis/module.h"
#include "base/error.h"
#include "base/text.h"

/* A fusion that is off is only an offer, which an edit beside it may take away or bring. */
static size_t next_that_counts(const struct scan *scan, size_t index)
{
    while (index < scan->sites.count && scan->sites.items[index].kind == KIND_FUSION &&
           !scan->sites.items[index].recipe)
        index++;
    return index;
}

static bool reads_as_chosen(const struct scan *scan, const struct site *site,
                            const struct choice *choice, size_t number)
{
    const char *recipe = chosen_recipe(choice, number);
    layer_rule_list rules = {0};

    scan_rules(&rules, scan, site->rules);
    bool is_same = same_text(scan_string(scan, site->recipe), recipe ? recipe : "") &&
                   same_layer_rules(&rules, chosen_rules(choice, number));

    free(rules.items);
    return is_same;
}

/* The line of the first site that does not read back as chosen, or 0. */
static uint32_t find_misreading(const struct scan *before, const struct scan *after,
                                const struct choice *choice)
{
    size_t next = next_that_counts(after, 0);

    for (size_t i = 0; i < before->sites.count; i++) {
        const struct site *old = &before->sites.items[i];
        const char *recipe = chosen_recipe(choice, i);

        if ((choice->style == STYLE_MPEMU && recipe && !old->mpemu_obstacle) ||
            (old->kind == KIND_FUSION && !recipe))
            continue;

        /* A swap written by hand, around a callee that we do not know, leaves no site behind. */
        const struct site *new = next < after->sites.count ? &after->sites.items[next] : NULL;
        bool is_gone =
            !new || !same_text(scan_string(after, new->text), scan_string(before, old->text));
        if (old->recipe && !recipe && is_gone &&
            after->sites.count - next < before->sites.count - i)
            continue;

        next = next_that_counts(after, next + 1);
        if (!new || new->kind != old->kind ||
            (choice->style != STYLE_MPEMU && !reads_as_chosen(after, new, choice, i)))
            return old->line;
    }
    return next < after->sites.count && after->sites.items ? after->sites.items[next].line : 0;
}

int check_result(const struct buffer *result, const struct module *module,
                 const struct choice *choice)
{
    struct module *again = NULL;

    if (module_analyse(&again, result) < 0)
        return -1;

    uint32_t line = again->tree.error_count > module->tree.error_count
                        ? again->scan.error_line
                        : find_misreading(&module->scan, &again->scan, choice);
    module_free(again);

    if (line)
        return fail("the edit near line %u would not read back as it was meant; leave the "
                    "sites there as they are",
                    line);
    return 0;
}
