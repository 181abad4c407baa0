#include "trial_store.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "replies.h"

#include <inttypes.h>

#define FORMAT "fp8swap-trial"

enum {
    FORMAT_VERSION = 1,
    MOST_BYTES = 1 << 30,
};

struct trial_store {
    char *path;
    char *calibration;
    json_t *results; /* by key_of their selections, like the next */
    json_t *estimates;
};

static void read_line(struct trial_store *store, const json_t *line)
{
    const char *key = json_member_text(line, "selection");
    json_t *result = json_object_get(line, "result");
    json_t *estimates = json_object_get(line, "estimates");

    if (!same_text(json_member_text(line, "format"), FORMAT) ||
        json_member_count(line, "version") != FORMAT_VERSION)
        return;

    if (json_object_size(json_object_get(result, "metrics")))
        json_object_set(store->results, key, result);
    else if (estimates && check_reply("estimate", estimates) == 0)
        json_object_set(store->estimates, key, estimates);
}

static void read_lines(struct trial_store *store, const struct buffer *text)
{
    for (size_t start = 0; start < text->length;) {
        size_t length = strcspn(text->data + start, "\n");
        json_t *line = json_loadb(text->data + start, length, 0, NULL);

        read_line(store, line);
        json_decref(line);
        start += length + 1;
    }
}

struct trial_store *trial_store_open(const struct workspace *workspace, const char *conditions)
{
    struct trial_store *store = allocate(1, sizeof *store);
    struct buffer text = {0};

    buffer_format(&text, "%s\n%s", workspace->identity, conditions);
    each_item (file, &workspace->files)
        buffer_format(&text, "\n%s %" PRIx64, file->path, file->hash);
    store->path = user_path_for(PLACE_STATE, "trials", workspace->name, text.data, ".jsonl");
    store->results = json_object();
    store->estimates = json_object();

    buffer_truncate(&text, 0);
    if (is_file(store->path) && read_file(&text, store->path, MOST_BYTES) == 0)
        read_lines(store, &text);
    buffer_free(&text);
    return store;
}

void trial_store_free(struct trial_store *store)
{
    if (!store)
        return;

    json_decref(store->results);
    json_decref(store->estimates);
    free(store->calibration);
    free(store->path);
    free(store);
}

const char *trial_store_path(const struct trial_store *store)
{
    return store->path;
}

bool trial_store_knows_calibration(const struct trial_store *store)
{
    return store->calibration;
}

void trial_store_set_calibration(struct trial_store *store, const char *digest)
{
    replace_text(&store->calibration, copy_text(digest));
}

bool trial_needs_calibration(const struct selection *selection, const text_list *others)
{
    for (size_t i = 0; others && i < others->count; i++)
        if (recipe_needs_calibration(others->items[i]))
            return true;
    return selection_needs_calibration(selection);
}

/* A plan may bring values of its own. */
static char *key_of(const struct trial_store *store, const struct selection *selection,
                    const text_list *others)
{
    char *fingerprint = selection_fingerprint(selection);
    struct buffer key = {0};

    buffer_add_text(&key, fingerprint);
    if (store->calibration && trial_needs_calibration(selection, others))
        buffer_format(&key, " %s", store->calibration);
    if (selection->calibration)
        buffer_format(&key, " %" PRIu64, stamp_of(selection->calibration).modified);
    for (size_t i = 0; others && i < others->count; i++)
        buffer_format(&key, " %s", others->items[i]);
    free(fingerprint);
    return buffer_take(&key);
}

static json_t *find(const struct trial_store *store, const json_t *entries,
                    const struct selection *selection, const text_list *others)
{
    char *key = key_of(store, selection, others);
    json_t *entry = json_object_get(entries, key);

    free(key);
    return entry;
}

struct result *trial_store_find(const struct trial_store *store, const struct selection *selection)
{
    const json_t *kept = find(store, store->results, selection, NULL);
    struct result *result = kept ? result_from_json(kept) : NULL;

    /* It may have been measured in a plan with another scheme. */
    if (result)
        replace_text(&result->scheme, copy_text(selection->scheme ? selection->scheme : ""));
    return result;
}

json_t *trial_store_find_estimates(const struct trial_store *store,
                                   const struct selection *selection, const text_list *others)
{
    return find(store, store->estimates, selection, others);
}

/* Each site's layers become one, as a search over all layers would store each for every other. */
static json_t *summarise(const struct result *result)
{
    json_t *object = result_to_json(result);

    for (size_t i = 0; i < result->sites.count; i++) {
        const struct activity *activity = &result->sites.items[i].activity;

        json_object_set_new(json_array_get(json_object_get(object, "sites"), i), "layers",
                            json_pack("[{s:I, s:o}]", "calls", (json_int_t)activity->calls, "flops",
                                      json_finite(activity->flops)));
    }
    json_object_del(object, "texts");
    return object;
}

/* It takes over `key` and `value`, which is the line's member `kind`. */
static int add(struct trial_store *store, char *key, const char *kind, json_t *value)
{
    json_t *line = json_pack("{s:s, s:i, s:s, s:o}", "format", FORMAT, "version", FORMAT_VERSION,
                             "selection", key, kind, value);
    struct buffer text = {0};

    /* The line break comes first, so that a line that a crash cut short spoils no other. */
    read_line(store, line);
    buffer_add_byte(&text, '\n');
    json_append(&text, line);

    int status = append_to_file(store->path, &text);
    buffer_free(&text);
    free(key);
    return status;
}

int trial_store_add(struct trial_store *store, const struct selection *selection,
                    const struct result *result)
{
    return add(store, key_of(store, selection, NULL), "result", summarise(result));
}

int trial_store_add_estimates(struct trial_store *store, const struct selection *selection,
                              const text_list *others, json_t *reply)
{
    return add(store, key_of(store, selection, others), "estimates", json_incref(reply));
}
