#include "record.h"

#include "core/plan/store.h"
#include "core/results/history_files.h"
#include "core/system/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define FORMAT "fp8swap-search"
#define FOLDER "searches"
#define SECONDS_BETWEEN_UPDATES 1.0

enum {
    FORMAT_VERSION = 1,
    MOST_LISTED = 100,
};

const char *const search_state_names[SEARCH_STATE_COUNT] = {"cut short", "running", "complete"};

struct search_record {
    char *path; /* NULL if it cannot be stored */
    int lock;
    json_t *stored;
    double updated;
};

/* A search locks its folder while it runs. Returns -1 if another holds the lock. */
static int lock_folder(const char *path, int kind)
{
    char *folder = path_parent(path);
    int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    free(folder);
    if (lock < 0 || flock(lock, kind) == 0 || errno != EWOULDBLOCK)
        return lock;
    close(lock);
    return -1;
}

static enum search_state find_state(const char *path, const json_t *stored)
{
    if (json_is_true(json_object_get(stored, "complete")))
        return SEARCH_COMPLETE;

    int lock = lock_folder(path, LOCK_SH | LOCK_NB);
    if (lock < 0)
        return SEARCH_RUNNING;
    close(lock);
    return SEARCH_CUT_SHORT;
}

static int load(struct kept_search *out, const char *path, const char *number)
{
    json_t *stored = NULL;

    if (json_load_stored(&stored, path, FORMAT, FORMAT_VERSION) < 0)
        return -1;

    const json_t *ranking = json_object_get(stored, "ranking");
    *out = (struct kept_search){.number = strtol(number, NULL, 10),
                                .state = find_state(path, stored),
                                .time = json_member_text(stored, "time"),
                                .workspace_name = json_member_text(stored, "workspace"),
                                .model = json_member_text(stored, "model"),
                                .title = json_member_text(stored, "title"),
                                .trial_count = json_member_count(stored, "trials"),
                                .ranking = json_is_object(ranking) ? ranking : NULL,
                                .stored = stored};
    return 0;
}

static int compare_searches(const void *left, const void *right)
{
    const struct kept_search *a = left;
    const struct kept_search *b = right;

    return (a->number > b->number) - (a->number < b->number);
}

void searches_list(search_list *out, text_list *notices, const struct workspace *workspace)
{
    text_list numbers = {0};

    history_numbers(&numbers, FOLDER);
    for (size_t i = numbers.count; i-- > 0 && out->count < MOST_LISTED;) {
        char *path = history_path(FOLDER, numbers.items[i], workspace);
        struct kept_search search = {0};

        if (path && load(&search, path, numbers.items[i]) < 0)
            list_push(notices, copy_text(last_error()));
        else if (path && is_listed_for(search.model, workspace))
            list_push(out, search);
        else
            kept_search_free(&search);
        free(path);
    }
    list_sort(out, compare_searches);
    text_list_free(&numbers);
}

void searches_free(search_list *searches)
{
    each_item (search, searches)
        kept_search_free(search);
    free(searches->items);
    *searches = (search_list){0};
}

int search_find(struct kept_search *out, const char *number)
{
    char *path = history_path(FOLDER, number, NULL);
    int status = path ? load(out, path, number)
                      : fail("There is no search %s. `fp8swap runs` lists them.", number);

    free(path);
    return status;
}

void kept_search_free(struct kept_search *search)
{
    json_decref(search->stored);
    *search = (struct kept_search){0};
}

static void take_over_unfinished(struct search_record *record, const struct workspace *workspace)
{
    search_list searches = {0};
    text_list ignored = {0};

    searches_list(&searches, &ignored, workspace);
    each_item (search, &searches) {
        if (record->path || search->state != SEARCH_CUT_SHORT ||
            !same_members(search->stored, record->stored,
                          (const char *[]){"title", "key", "arguments", NULL}))
            continue;

        char *number = format_text("%ld", search->number);
        record->path = history_path(FOLDER, number, workspace);
        if (record->path && (record->lock = lock_folder(record->path, LOCK_EX | LOCK_NB)) < 0)
            replace_text(&record->path, NULL);
        free(number);
    }
    searches_free(&searches);
    text_list_free(&ignored);
}

struct search_record *record_begin(const struct workspace *workspace, const char *title,
                                   const char *key)
{
    struct search_record *record = allocate(1, sizeof *record);
    long number = 0;

    record->lock = -1;
    record->stored = history_heading(FORMAT, FORMAT_VERSION, workspace);
    json_object_update_new(record->stored, json_pack("{s:o, s:s, s:b}", "title", json_text(title),
                                                     "key", key, "complete", false));

    take_over_unfinished(record, workspace);
    if (!record->path && history_claim(&number, &record->path, FOLDER, workspace) == 0) {
        record->lock = lock_folder(record->path, LOCK_EX);
        record_update(record, 0, NULL);
    }
    record->updated = number ? 0 : now();
    return record;
}

bool record_is_due(const struct search_record *record)
{
    return now() - record->updated >= SECONDS_BETWEEN_UPDATES;
}

void record_update(struct search_record *record, size_t trial_count, json_t *ranking)
{
    struct error earlier = copy_last_error();
    struct buffer text = {0};

    json_object_set_new(record->stored, "trials", json_integer((json_int_t)trial_count));
    json_object_set_new(record->stored, "ranking", ranking ? ranking : json_null());
    json_append(&text, json_incref(record->stored));
    if (record->path && write_file(record->path, &text) < 0)
        set_error_as(earlier.kind, "%s", earlier.message);

    record->updated = now();
    buffer_free(&text);
    free(earlier.message);
}

void record_end(struct search_record *record, size_t trial_count, json_t *ranking, bool is_complete)
{
    json_object_set_new(record->stored, "complete", json_boolean(is_complete));
    record_update(record, trial_count, ranking);

    if (record->lock >= 0)
        close(record->lock);
    json_decref(record->stored);
    free(record->path);
    free(record);
}
