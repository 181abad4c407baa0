#include "selection.h"

#include "base/text.h"

#include <inttypes.h>

void selection_empty(struct selection *out, const struct selection *like)
{
    *out = (struct selection){.workspace = like->workspace,
                              .recipes = allocate(like->workspace->site_count, sizeof(char *)),
                              .schemes =
                                  allocate(like->workspace->site_count, sizeof(struct scheme *)),
                              .scheme = like->scheme,
                              .learned = json_incref(like->learned),
                              .style = like->style};
    out->recipe = selection_keep_text(out, like->recipe);
    out->calibration = selection_keep_text(out, like->calibration);
}

void selection_copy(struct selection *out, const struct selection *selection)
{
    selection_empty(out, selection);
    for (size_t site = 0; site < selection->workspace->site_count; site++)
        selection_set(out, site, selection_keep_text(out, selection->recipes[site]));
    rules_add_all(&out->rules, &selection->rules);
}

void selection_free(struct selection *selection)
{
    free(selection->recipes);
    free(selection->schemes);
    free(selection->is_offered);
    json_decref(selection->learned);
    rules_free(&selection->rules);
    text_list_free(&selection->texts);
    *selection = (struct selection){0};
}

const char *selection_keep_text(struct selection *selection, const char *text)
{
    return keep_once(&selection->texts, text);
}

void selection_set(struct selection *selection, size_t site, const char *recipe)
{
    selection->count += (size_t)((recipe != NULL) - (selection->recipes[site] != NULL));
    selection->recipes[site] = recipe;
    selection->schemes[site] = scheme_of_recipe(recipe);
}

const struct scheme *selection_layer_scheme(const struct selection *selection, size_t site,
                                            const char *path)
{
    const struct rule *rule = rules_find(&selection->rules, site, path);

    return selection->recipes[site] && rule && rule->recipe ? rule->scheme
                                                            : selection->schemes[site];
}

bool selection_has(const struct selection *selection, bool (*holds)(const char *recipe))
{
    text_list recipes = {0};
    bool has = false;

    for (size_t site = 0; site < selection->workspace->site_count; site++)
        keep_once(&recipes, selection->recipes[site]);
    each_item (rule, &selection->rules)
        if (rule->site == ALL_SITES ? selection->count > 0 : selection->recipes[rule->site] != NULL)
            keep_once(&recipes, rule->recipe);

    each_item (recipe, &recipes)
        has |= holds(*recipe);
    text_list_free(&recipes);
    return has;
}

bool selection_needs_calibration(const struct selection *selection)
{
    return selection_has(selection, recipe_needs_calibration);
}

/* Leaves out each rule that a later one hides, or that only repeats the site's own recipe. */
static void make_swap(struct swap *out, const char *own, const rule_list *rules, size_t site)
{
    *out = (struct swap){.recipe = copy_text(own)};
    if (!own)
        return;

    each_item (rule, rules) {
        char *recipe = rule->recipe ? rule->recipe : (char *)own;

        if (rule->site != site && rule->site != ALL_SITES)
            continue;
        if (!same_text(rule->glob, ALL_PATHS)) {
            rules_add(&out->rules,
                      &(struct rule){rule->glob, recipe, ALL_SITES, rule->ignore_case, NULL});
            continue;
        }

        /* A site stays readable as on, with a recipe that its layers can be switched back to. */
        rules_free(&out->rules);
        if (same_text(recipe, NO_RECIPE))
            rules_add(&out->rules, &(struct rule){ALL_PATHS, recipe, ALL_SITES, false, NULL});
        else
            replace_text(&out->recipe, copy_text(recipe));
    }

    while (out->rules.count && same_text(out->rules.items->recipe, out->recipe))
        rules_remove(&out->rules, 0);
}

void swap_selected(struct swap *out, const struct selection *selection, size_t site)
{
    make_swap(out, selection->recipes[site], &selection->rules, site);
}

void swap_written(struct swap *out, struct site_ref ref)
{
    const char *written = site_written_recipe(ref);
    layer_rule_list stored = {0};
    rule_list rules = {0};
    char *own = written ? rules_take_from_recipe(&rules, written, ALL_SITES) : NULL;

    scan_rules(&stored, &ref.file->scan, ref.site->rules);
    each_item (rule, &stored)
        rules_add(&rules, &(struct rule){(char *)rule->glob, (char *)rule->recipe, ALL_SITES,
                                         rule->ignore_case, NULL});
    make_swap(out, own, &rules, ALL_SITES);

    free(stored.items);
    rules_free(&rules);
    free(own);
}

bool same_swap(const struct swap *a, const struct swap *b)
{
    return same_text(a->recipe, b->recipe) && same_rules(&a->rules, &b->rules);
}

void swap_free(struct swap *swap)
{
    free(swap->recipe);
    free(swap->calibration);
    free(swap->site);
    rules_free(&swap->rules);
}

char *selection_fingerprint(const struct selection *selection)
{
    struct buffer text = {0};

    for (size_t site = 0; selection->count && site < selection->workspace->site_count; site++) {
        struct swap swap;

        swap_selected(&swap, selection, site);
        if (swap.recipe)
            buffer_format(&text, "%zu %s%c", site, swap.recipe, '\0');
        each_item (rule, &swap.rules)
            buffer_format(&text, " %d %s %s%c", rule->ignore_case, rule->recipe, rule->glob, '\0');
        swap_free(&swap);
    }

    char *fingerprint =
        format_text("%016" PRIx64 "-%zu", hash_bytes(buffer_text(&text), text.length), text.length);
    buffer_free(&text);
    return fingerprint;
}
