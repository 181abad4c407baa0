#include "recent.h"

#include "core/fetch/address.h"
#include "core/system/files.h"
#include "core/system/json.h"
#include "core/system/paths.h"
#include "identity.h"

#define FORMAT "fp8swap-recent"

enum {
    FORMAT_VERSION = 1,
    MOST_RECENT = 12,
};

static int load(recent_list *out, const char *path)
{
    json_t *root = NULL;
    json_t *entry = NULL;
    size_t i = 0;

    if (!is_file(path))
        return 0;
    if (json_load_stored(&root, path, FORMAT, FORMAT_VERSION) < 0)
        return -1;

    json_array_foreach (json_object_get(root, "workspaces"), i, entry)
        if (*json_member_text(entry, "target"))
            list_push(out, (struct recent){
                               copy_text(json_member_text(entry, "target")),
                               copy_text(json_string_value(json_object_get(entry, "evaluator"))),
                               eval_settings_from_json(json_object_get(entry, "harness"))});
    json_decref(root);
    return 0;
}

void recent_load(recent_list *out)
{
    char *path = user_path(PLACE_STATE, "recent.json");

    load(out, path);
    free(path);
}

void recent_free(recent_list *list)
{
    each_item (recent, list) {
        free(recent->target);
        free(recent->evaluator);
        eval_settings_free(recent->settings);
    }
    free(list->items);
    *list = (recent_list){0};
}

static void add_entry(json_t *entries, const struct recent *recent)
{
    json_array_append_new(entries, json_pack("{s:o, s:o, s:o}", "target", json_text(recent->target),
                                             "evaluator", json_text(recent->evaluator), "harness",
                                             eval_settings_to_json(recent->settings)));
}

static const char *model_of(const struct recent *recent)
{
    return recent->settings ? recent->settings->model : NULL;
}

/* Many models share the code of transformers, and each has an entry. */
static bool is_same_entry(const struct recent *a, const struct recent *b)
{
    return same_text(a->target, b->target) && same_text(model_of(a), model_of(b));
}

void recent_add(const struct open_request *request)
{
    char *path = user_path(PLACE_STATE, "recent.json");
    recent_list earlier = {0};

    if (request->targets.count == 1 && load(&earlier, path) == 0) {
        struct recent newest = {address_for_display(request->targets.items[0]), request->evaluator,
                                eval_settings_copy(request->settings)};
        json_t *entries = json_array();

        if (model_of(&newest))
            replace_text(&newest.settings->model, model_location(newest.settings->model));
        add_entry(entries, &newest);
        each_item (recent, &earlier)
            if (!is_same_entry(recent, &newest) && json_array_size(entries) < MOST_RECENT)
                add_entry(entries, recent);

        json_store(path, json_pack("{s:s, s:i, s:o}", "format", FORMAT, "version", FORMAT_VERSION,
                                   "workspaces", entries));
        free(newest.target);
        eval_settings_free(newest.settings);
    }

    recent_free(&earlier);
    free(path);
}
