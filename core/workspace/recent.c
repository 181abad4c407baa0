#include "recent.h"

#include "core/fetch/address.h"
#include "core/system/files.h"
#include "core/system/json.h"
#include "core/system/paths.h"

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
                               copy_text(json_string_value(json_object_get(entry, "evaluator")))});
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
    }
    free(list->items);
    *list = (recent_list){0};
}

static void add_entry(json_t *entries, const char *target, const char *evaluator)
{
    json_array_append_new(entries, json_pack("{s:o, s:o}", "target", json_text(target), "evaluator",
                                             json_text(evaluator)));
}

void recent_add(const struct open_request *request)
{
    char *path = user_path(PLACE_STATE, "recent.json");
    recent_list earlier = {0};

    if (request->targets.count == 1 && load(&earlier, path) == 0) {
        char *target = address_for_display(request->targets.items[0]);
        json_t *entries = json_array();
        struct buffer text = {0};

        add_entry(entries, target, request->evaluator);
        each_item (recent, &earlier)
            if (!same_text(recent->target, target) && json_array_size(entries) < MOST_RECENT)
                add_entry(entries, recent->target, recent->evaluator);

        json_append(&text, json_pack("{s:s, s:i, s:o}", "format", FORMAT, "version", FORMAT_VERSION,
                                     "workspaces", entries));
        store_file(path, &text);
        buffer_free(&text);
        free(target);
    }

    recent_free(&earlier);
    free(path);
}
