#include "store.h"

#include "base/text.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/workspace/identity.h"

void plan_copy(struct plan_copy *out, const struct plan *plan, bool only_changes)
{
    *out = (struct plan_copy){.workspace = plan->workspace,
                              .choices = allocate(plan->choices.count, sizeof *out->choices),
                              .site_count = plan->choices.count,
                              .recipe = plan->recipe,
                              .scheme = plan->scheme,
                              .style = plan->style,
                              .lost = json_deep_copy(plan->lost),
                              .paths = json_deep_copy(plan->paths),
                              .groups = json_deep_copy(plan->groups),
                              .only_changes = only_changes};

    rules_add_all(&out->rules, &plan->rules);
    if (plan->choices.count)
        memcpy(out->choices, plan->choices.items, plan->choices.count * sizeof *out->choices);
}

void plan_copy_free(struct plan_copy *copy)
{
    free(copy->choices);
    rules_free(&copy->rules);
    json_decref(copy->lost);
    json_decref(copy->paths);
    json_decref(copy->groups);
    *copy = (struct plan_copy){0};
}

/* `id` is NULL for a rule for all sites. */
static void add_rule(json_t *rules, const struct rule *rule, const char *id)
{
    json_t *object = rule_to_json(rule);

    if (id)
        json_object_set_new(object, "site", json_text(id));
    json_array_append_new(rules, object);
}

/* What the file holds is spelled out, so that the plan also works on code without the patch. */
static void add_site(json_t *sites, json_t *rules, const struct plan_copy *copy,
                     struct site_ref ref, const char *choice)
{
    char *id = site_id(ref);
    json_t *entry = json_pack("{s:o, s:s}", "id", json_text(id), "text", site_text(ref));
    json_t *paths = json_object_get(copy->paths, json_member_text(entry, "id"));
    struct swap written = {0};

    if (choice == SITE_AS_WRITTEN)
        swap_written(&written, ref);
    each_item (rule, &written.rules)
        add_rule(rules, rule, id);

    if (choice == SITE_OFF)
        json_object_set_new(entry, "on", json_false());
    else if (choice != SITE_ON)
        json_object_set_new(entry, "recipe", json_text(written.recipe ? written.recipe : choice));
    if (choice != SITE_OFF && ref.site->is_layer)
        json_object_set_new(entry, "layer", json_true());
    if (choice != SITE_OFF && paths)
        json_object_set(entry, "paths", paths);

    json_array_append_new(sites, entry);
    swap_free(&written);
    free(id);
}

static void add_list(struct buffer *out, const char *key, json_t *items)
{
    json_t *item = NULL;
    size_t i = 0;

    buffer_format(out, ",\n  \"%s\": [", key);
    json_array_foreach (items, i, item) {
        buffer_add_text(out, i ? ",\n    " : "\n    ");
        json_append(out, json_incref(item));
    }
    buffer_add_text(out, i ? "\n  ]" : "]");
    json_decref(items);
}

static void add_text(struct buffer *out, const char *key, const char *text)
{
    if (text) {
        buffer_format(out, ",\n  \"%s\": ", key);
        json_append_text(out, text);
    }
}

void plan_serialise(struct buffer *out, const struct plan_copy *copy)
{
    const struct eval_settings *settings = copy->workspace->request.settings;
    json_t *sites = json_array();
    json_t *rules = json_array();

    for (size_t site = 0; site < copy->site_count; site++) {
        struct site_ref ref = workspace_site(copy->workspace, site);
        const char *choice = copy->choices[site];

        if (choice == SITE_AS_WRITTEN ? !copy->only_changes : choice || site_written_recipe(ref))
            add_site(sites, rules, copy, ref, choice);
    }
    json_array_extend(sites, copy->lost);

    each_item (rule, &copy->rules) {
        char *id =
            rule->site == ALL_SITES ? NULL : site_id(workspace_site(copy->workspace, rule->site));

        add_rule(rules, rule, id);
        free(id);
    }

    buffer_format(out, "{\n  \"format\": \"%s\",\n  \"version\": %d", PLAN_FORMAT, PLAN_VERSION);
    add_text(out, "model", settings ? settings->model : NULL);
    add_text(out, "recipe", copy->recipe);
    add_text(out, "style", style_names[copy->style]);
    add_text(out, "scheme", copy->scheme);
    add_text(out, "calibration", copy->calibration);
    add_list(out, "sites", sites);
    add_list(out, "rules", rules);
    if (json_array_size(copy->groups))
        add_list(out, "groups", json_incref(copy->groups));
    buffer_add_text(out, "\n}\n");
}

char *plan_owner(const struct workspace *workspace)
{
    const struct open_request *request = &workspace->request;

    return request->targets.count || request->settings ? model_identity(request)
                                                       : format_text("%s", "");
}

bool same_members(const json_t *a, const json_t *b, const char *const *keys)
{
    for (; *keys; keys++) {
        const json_t *left = json_object_get(a, *keys);
        const json_t *right = json_object_get(b, *keys);

        if (left != right && !json_equal(left, right))
            return false;
    }
    return true;
}

static bool same_items(const json_t *a, const json_t *b, const char *list, const char *const *keys)
{
    const json_t *left = json_object_get(a, list);
    const json_t *right = json_object_get(b, list);

    for (size_t i = 0; i < MAX(json_array_size(left), json_array_size(right)); i++)
        if (!same_members(json_array_get(left, i), json_array_get(right, i), keys))
            return false;
    return true;
}

bool same_stored_decisions(const json_t *a, const json_t *b)
{
    return same_items(a, b, "sites", (const char *[]){"id", "text", "on", "recipe", NULL}) &&
           same_items(a, b, "rules",
                      (const char *[]){"glob", "recipe", "site", "ignore_case", NULL}) &&
           same_members(a, b, (const char *[]){"recipe", NULL});
}

static void serialise_for_export(struct buffer *out, const struct plan *plan,
                                 const char *calibration)
{
    struct plan_copy copy;

    plan_copy(&copy, plan, false);
    copy.calibration = calibration;
    json_array_clear(copy.lost);
    plan_serialise(out, &copy);
    plan_copy_free(&copy);
}

json_t *plan_to_json(const struct plan *plan)
{
    struct buffer text = {0};

    serialise_for_export(&text, plan, NULL);
    json_t *root = json_loadb(text.data, text.length, 0, NULL);
    buffer_free(&text);
    return root;
}

char *calibration_beside(const char *path)
{
    size_t length = strlen(path) - (ends_with(path, ".json") ? strlen(".json") : 0);

    return format_text("%.*s.calibration.safetensors", (int)length, path);
}

bool has_calibration_to_save(const struct selection *selection)
{
    return selection_needs_calibration(selection) &&
           (selection->calibration || has_evaluator(&selection->workspace->request));
}

int plan_export(const struct plan *plan, const char *path)
{
    char *values = calibration_beside(path);
    struct selection selection;
    struct buffer text = {0};

    plan_select(&selection, plan);
    serialise_for_export(&text, plan,
                         has_calibration_to_save(&selection) ? path_name(values) : NULL);
    int status = write_file(path, &text);

    selection_free(&selection);
    buffer_free(&text);
    free(values);
    return status;
}
