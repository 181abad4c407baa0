#include "unmatched.h"

#include "base/table.h"

#include <ctype.h>

enum {
    MOST_SUGGESTED = 3,
    MOST_DESCRIBED = 5,
};

size_t count_rule_matches(const struct rule *rule, const struct selection *selection,
                          const struct trace *baseline)
{
    size_t end = rule->site == ALL_SITES ? baseline->site_count : rule->site + 1;
    size_t count = 0;

    for (size_t site = rule->site == ALL_SITES ? 0 : rule->site; site < end; site++)
        each_item (layer, &baseline->sites[site].layers)
            count += (!selection || selection->recipes[site]) && rule_matches(rule, layer->path);
    return count;
}

/*
 * The fewest edits that make a glob match the end of a path, whatever the case. The end is enough
 * because the commonest mistake is to leave out the outer modules.
 */
static size_t distance(const char *glob, const char *path)
{
    size_t length = strlen(path);
    size_t *row = allocate(length + 1, sizeof *row);

    for (; *glob; glob++) {
        size_t cost = *glob != '*';
        size_t diagonal = row[0];

        row[0] += cost;
        for (size_t i = 1; i <= length; i++) {
            bool fits = strchr("*?", *glob) ||
                        tolower((unsigned char)*glob) == tolower((unsigned char)path[i - 1]);
            size_t best = MIN(diagonal + !fits, MIN(row[i], row[i - 1]) + cost);

            diagonal = row[i];
            row[i] = best;
        }
    }

    size_t edits = row[length];
    free(row);
    return edits;
}

/* Each layer's path, and those of the modules around it. */
static void list_modules(struct table *out, const struct trace *baseline)
{
    for (size_t site = 0; site < baseline->site_count; site++)
        each_item (layer, &baseline->sites[site].layers)
            for (size_t end = strlen(layer->path); end > 0; end--)
                if (!layer->path[end] || layer->path[end] == '.')
                    table_add(out, layer->path, end);
}

static void add_nearest(struct buffer *out, const char *glob, const struct trace *baseline)
{
    struct table modules = {0};

    list_modules(&modules, baseline);
    uint32_t count = (uint32_t)modules.keys.count;
    size_t *distances = allocate(count, sizeof *distances);

    for (uint32_t i = 0; i < count; i++)
        distances[i] = distance(glob, table_key(&modules, i));

    buffer_add_text(out, count ? " The nearest paths are" : " No site ran inside a named module");
    for (uint32_t shown = 0; shown < MIN(count, MOST_SUGGESTED); shown++) {
        uint32_t nearest = 0;

        for (uint32_t i = 1; i < count; i++)
            nearest = distances[i] < distances[nearest] ? i : nearest;
        buffer_format(out, "%s %s", shown ? "," : "", table_key(&modules, nearest));
        distances[nearest] = SIZE_MAX;
    }
    buffer_add_byte(out, '.');

    free(distances);
    table_free(&modules);
}

static char *describe_unmatched(const struct rule *rule, const struct trace *baseline)
{
    struct rule anywhere = {rule->glob, NULL, ALL_SITES, rule->ignore_case, NULL};
    struct buffer text = {0};

    buffer_format(&text, "The rule for '%s' matches no layer", rule->glob);
    if (count_rule_matches(&anywhere, NULL, baseline)) {
        buffer_add_text(&text, " that is selected, so it does nothing. A rule selects no site.");
    } else {
        buffer_add_text(&text, ", so it does nothing.");
        add_nearest(&text, rule->glob, baseline);
    }
    return buffer_take(&text);
}

void list_unmatched_rules(text_list *out, const struct selection *selection,
                          const struct trace *baseline)
{
    struct table settled = {0};
    size_t count = 0;

    /* A patch gives one glob to many sites, and it is enough that it matches in one of them. */
    table_add(&settled, ALL_PATHS, strlen(ALL_PATHS));
    each_item (rule, &selection->rules)
        if (count_rule_matches(rule, selection, baseline))
            table_add(&settled, rule->glob, strlen(rule->glob));

    each_item (rule, &selection->rules) {
        bool is_in_use = rule->site == ALL_SITES ||
                         (selection->recipes[rule->site] && trace_calls(baseline, rule->site));
        size_t known = settled.keys.count;

        if (is_in_use && table_add(&settled, rule->glob, strlen(rule->glob)) == known &&
            count++ < MOST_DESCRIBED)
            list_push(out, describe_unmatched(rule, baseline));
    }

    if (count > MOST_DESCRIBED)
        list_push(out,
                  format_text("%zu more rules match no layer. The plan may be for another model.",
                              count - MOST_DESCRIBED));
    table_free(&settled);
}
