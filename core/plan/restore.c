/* Reads stored plans of every version. Version 1 had no rules, but skip= and only= in recipes. */
#include "store.h"

#include "core/system/paths.h"
#include "core/workspace/identity.h"
#include "match.h"
#include "nearest.h"
#include "undo.h"

/* A stored plan that has been checked, and is ready to apply. */
struct reading {
    const json_t *entries;
    const char **choices;  /* for each entry */
    struct sought *sought; /* likewise */
    rule_list rules;       /* their sites are the numbers of entries */
};

static void reading_free(struct reading *reading)
{
    free(reading->choices);
    free(reading->sought);
    rules_free(&reading->rules);
}

static int read_choice(const char **out, struct plan *plan, const json_t *entry)
{
    const json_t *recipe = json_object_get(entry, "recipe");

    *out = json_is_false(json_object_get(entry, "on")) ? SITE_OFF : SITE_ON;
    if (!*json_member_text(entry, "id"))
        return fail("A site has no id.");
    return recipe && *out ? plan_intern(out, plan, json_member_text(entry, "recipe")) : 0;
}

/* The first entry with an id, since those that were lost come last. */
static int find_entry(size_t *out, const struct reading *reading, const json_t *id)
{
    *out = id ? 0 : ALL_SITES;
    for (; id && *out < json_array_size(reading->entries); ++*out)
        if (same_text(reading->sought[*out].id, json_string_value(id)))
            return 0;
    return id ? fail("A rule's site must be the id of one of the plan's sites.") : 0;
}

/* A site that was lost at saving holds its rules itself. */
static int read_entries(struct reading *out, struct plan *plan, const json_t *entries,
                        const json_t *rules)
{
    const json_t *entry = NULL;
    const json_t *rule = NULL;
    size_t count = json_array_size(entries);
    size_t i = 0;
    size_t j = 0;

    *out = (struct reading){.entries = entries,
                            .choices = allocate(count, sizeof *out->choices),
                            .sought = allocate(count, sizeof *out->sought)};
    json_array_foreach (entries, i, entry) {
        out->sought[i].id = json_member_text(entry, "id");
        out->sought[i].text = json_string_value(json_object_get(entry, "text"));
        if (read_choice(&out->choices[i], plan, entry) < 0)
            return -1;
    }

    json_array_foreach (rules, j, rule)
        if (find_entry(&i, out, json_object_get(rule, "site")) < 0 ||
            rules_add_from_json(&out->rules, rule, i) < 0)
            return -1;
    json_array_foreach (entries, i, entry)
        json_array_foreach (json_object_get(entry, "rules"), j, rule)
            if (rules_add_from_json(&out->rules, rule, i) < 0)
                return -1;

    match_sites(out->sought, count, plan->workspace);
    return 0;
}

static void keep_lost(struct plan *plan, const struct reading *reading, size_t index)
{
    json_t *entry = json_deep_copy(json_array_get(reading->entries, index));
    json_t *rules = json_array();

    each_item (rule, &reading->rules)
        if (rule->site == index)
            json_array_append_new(rules, rule_to_json(rule));
    if (json_array_size(rules))
        json_object_set(entry, "rules", rules);

    json_array_append_new(plan->lost, entry);
    json_decref(rules);
}

/* Of the plan's lost sites, from `first` on. */
static void report_lost(text_list *out, const struct plan *plan, size_t first)
{
    suggestion_list suggestions = {0};

    if (first < json_array_size(plan->lost))
        suggest_nearest_sites(&suggestions, plan);

    for (size_t i = first; i < json_array_size(plan->lost); i++) {
        const json_t *entry = json_array_get(plan->lost, i);
        const char *text = json_member_text(entry, "text");
        char *nearest = NULL;

        each_item (suggestion, &suggestions)
            if (suggestion->lost == i)
                replace_text(&nearest, describe_suggested(plan, suggestion));
        list_push(out, format_text("The plan's site %s (%s) is no longer in the code.%s%s%s",
                                   json_member_text(entry, "id"), *text ? text : "no text",
                                   nearest ? " The nearest is " : "", nearest ? nearest : "",
                                   nearest ? "." : ""));
        free(nearest);
    }
    free(suggestions.items);
}

static void apply_entry(struct plan *plan, const json_t *entry, size_t site, const char *choice,
                        const char *recipe)
{
    const struct swap *written = plan->written.items[site];
    json_t *paths = json_object_get(entry, "paths");
    text_list known = {0};

    /* A swap that has been written since needs no decision any more. */
    if (written && !written->rules.count &&
        same_text(written->recipe, choice == SITE_ON ? recipe : choice))
        choice = SITE_AS_WRITTEN;
    plan_remove_rules_of(plan, site);
    plan_set(plan, site, choice);

    json_read_texts(&known, paths);
    if (json_is_array(paths))
        plan_set_paths(plan, site, &known);
    text_list_free(&known);
}

static void apply_reading(struct plan *plan, const struct reading *reading, const char *recipe)
{
    for (size_t i = 0; i < json_array_size(reading->entries); i++) {
        if (reading->sought[i].is_found)
            apply_entry(plan, json_array_get(reading->entries, i), reading->sought[i].site,
                        reading->choices[i], recipe);
        else
            keep_lost(plan, reading, i);
    }
    plan_set_recipe(plan, recipe);

    each_item (stored, &reading->rules) {
        struct rule rule = *stored;

        if (rule.site != ALL_SITES && !reading->sought[rule.site].is_found)
            continue;
        rule.site = rule.site == ALL_SITES ? ALL_SITES : reading->sought[rule.site].site;
        if (rule.site == ALL_SITES || plan_is_on(plan, rule.site))
            plan_add_rule(plan, &rule);
    }
}

static void note_other_model(text_list *notices, const struct plan *plan, const char *model)
{
    const struct eval_settings *settings = plan->workspace->request.settings;

    if (!*model || !settings || !settings->model)
        return;

    char *theirs = model_location(model);
    char *ours = model_location(settings->model);
    if (!same_text(theirs, ours))
        list_push(notices, format_text("This plan was made for %s, not for %s. Check that its "
                                       "sites and rules suit this model.",
                                       model, settings->model));
    free(ours);
    free(theirs);
}

int plan_apply(text_list *lost, struct plan *plan, const json_t *root)
{
    const json_t *entries = json_object_get(root, "sites");
    const json_t *rules = json_object_get(root, "rules");
    const char *recipe = NULL;
    int style = find_name(json_member_text(root, "style"), style_names, COUNT(style_names));
    struct reading reading = {0};

    if (plan_intern(&recipe, plan, json_member_text(root, "recipe")) < 0)
        return -1;
    if (style < 0 || !json_is_array(entries) || (rules && !json_is_array(rules)))
        return fail("It needs a style and a list of sites, and its rules must be a list.");

    int status = read_entries(&reading, plan, entries, rules);
    if (status == 0) {
        size_t lost_before = json_array_size(plan->lost);

        note_other_model(lost, plan, json_member_text(root, "model"));
        plan_remove_rules_of(plan, ALL_SITES);
        plan_set_style(plan, (enum style)style);
        plan_set_scheme(plan, json_string_value(json_object_get(root, "scheme")));
        plan->calibration = NULL;
        if (!json_array_size(plan->groups))
            json_array_extend(plan->groups, json_object_get(root, "groups"));
        apply_reading(plan, &reading, recipe);
        report_lost(lost, plan, lost_before);
    }
    reading_free(&reading);
    return status;
}

/* Its name counts from the plan's own folder. */
static void locate_calibration(struct plan *plan, const char *plan_path, const char *name)
{
    char *path = path_absolute(plan_path);

    replace_text(&path, path_parent(path));
    replace_text(&path, *name == '/' ? copy_text(name) : path_join(path, name));
    plan->calibration = plan_keep_text(plan, path);
    free(path);
}

int plan_import(text_list *lost, struct plan *plan, const char *path)
{
    json_t *root = NULL;

    if (json_load_stored(&root, path, PLAN_FORMAT, PLAN_VERSION) < 0)
        return -1;

    int status = plan_apply(lost, plan, root);
    if (status == 0 && *json_member_text(root, "calibration"))
        locate_calibration(plan, path, json_member_text(root, "calibration"));
    json_decref(root);
    return status < 0 ? fail("%s is damaged. %s", path, last_error()) : 0;
}

void plan_find_lost(text_list *lost, struct plan *plan)
{
    json_t *entries = plan->lost;
    struct reading reading;

    plan_commit(plan);
    plan->lost = json_array();
    if (read_entries(&reading, plan, entries, NULL) == 0) {
        /* What the user has decided since is newer than what was stored. */
        for (size_t i = 0; i < json_array_size(entries); i++) {
            const struct sought *sought = &reading.sought[i];
            const char *now = sought->is_found ? plan->choices.items[sought->site] : NULL;

            if (now != SITE_OFF && now != SITE_AS_WRITTEN)
                reading.choices[i] = now;
        }
        apply_reading(plan, &reading, plan->recipe);
        report_lost(lost, plan, 0);
    }

    plan_settle(plan);
    reading_free(&reading);
    json_decref(entries);
}

size_t plan_accept_nearest(struct plan *plan)
{
    suggestion_list suggestions = {0};
    json_t *entries = plan->lost;
    struct reading reading;

    suggest_nearest_sites(&suggestions, plan);
    if (!suggestions.count)
        return 0;

    /* Each entry was read once already, when it was lost. */
    plan->lost = json_array();
    if (read_entries(&reading, plan, entries, NULL) == 0) {
        for (size_t i = 0; i < json_array_size(entries); i++)
            reading.sought[i].is_found = false;
        each_item (suggestion, &suggestions)
            reading.sought[suggestion->lost] =
                (struct sought){.site = suggestion->site, .is_found = true};
        apply_reading(plan, &reading, plan->recipe);
    }

    reading_free(&reading);
    json_decref(entries);
    free(suggestions.items);
    return suggestions.count;
}

void plan_carry_over(text_list *lost, struct plan *plan, const struct plan *earlier)
{
    struct plan_copy copy;
    struct buffer text = {0};

    plan_copy(&copy, earlier, true);
    plan_serialise(&text, &copy);

    json_t *root = json_loadb(text.data, text.length, 0, NULL);
    if (plan_apply(lost, plan, root) < 0)
        list_push(lost, format_text("The selection could not be kept. %s", last_error()));
    plan->calibration = plan_keep_text(plan, earlier->calibration);
    plan_settle(plan);
    carry_revisions(plan, earlier);

    json_decref(root);
    buffer_free(&text);
    plan_copy_free(&copy);
}
