#include "autosave.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MOST_SLOTS = 100
};

struct autosave {
    struct plan *plan;
    char *path;
    char *spare;
    int lock;
    unsigned long generation; /* of the plan when it was last copied */
    struct plan_copy copy;
    struct job *job;
};

static char *code_path(const struct workspace *workspace, const char *suffix)
{
    return user_path_for(PLACE_STATE, "plans", workspace->name, workspace->identity, suffix);
}

/* CODE[-MODEL][.SLOT].json. Plans of version 1 named no model. */
static char *slot_path(const struct workspace *workspace, int slot)
{
    char *owner = plan_owner(workspace);
    struct buffer suffix = {0};

    if (*owner)
        buffer_format(&suffix, "-%016" PRIx64, hash_bytes(owner, strlen(owner)));
    if (slot > 1)
        buffer_format(&suffix, ".%d", slot);
    buffer_add_text(&suffix, ".json");

    char *path = code_path(workspace, suffix.data);
    buffer_free(&suffix);
    free(owner);
    return path;
}

bool autosave_exists(const struct workspace *workspace)
{
    char *path = slot_path(workspace, 1);
    bool exists = is_file(path);

    free(path);
    return exists;
}

/* False only if another process has it. A file system without locks does not stop the work. */
static bool take_lock(int *lock, const char *plan_path)
{
    char *path = format_text("%s.lock", plan_path);

    make_parent_folders(path);
    if (*lock >= 0)
        close(*lock);
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

    free(path);
    return *lock < 0 || flock(*lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static size_t count_stored_sites(const char *path)
{
    json_t *root = NULL;

    if (!is_file(path) || json_load_stored(&root, path, PLAN_FORMAT, PLAN_VERSION) < 0)
        return 0;

    size_t count = json_array_size(json_object_get(root, "sites"));
    json_decref(root);
    return count;
}

/* With a model, the plan that names none. With no model, the newest of any model's. */
static char *find_related(const struct workspace *workspace, const char *own)
{
    char *found = code_path(workspace, ".json");
    char *pattern = code_path(workspace, "-");
    char *folder = path_parent(pattern);
    text_list names = {0};

    if (same_text(found, own) && is_folder(folder))
        list_folder(&names, folder);
    each_item (name, &names) {
        char *path = path_join(folder, *name);

        if (starts_with(path, pattern) && same_text(strchr(path + strlen(pattern), '.'), ".json") &&
            stamp_of(path).modified > stamp_of(found).modified)
            replace_text(&found, copy_text(path));
        free(path);
    }

    text_list_free(&names);
    free(folder);
    free(pattern);
    return found;
}

static void restore_related(text_list *notices, struct plan *plan, const char *own)
{
    char *path = find_related(plan->workspace, own);

    if (count_stored_sites(path) && plan_import(notices, plan, path) == 0 &&
        has_evaluator(&plan->workspace->request))
        list_push(notices, format_text("This plan was saved for this code with no model named. "
                                       "If it was meant for another model, :clear drops it."));
    free(path);
}

static void find_spare(text_list *notices, struct autosave *autosave)
{
    int lock = -1;

    for (int slot = 2; slot < MOST_SLOTS && !autosave->spare; slot++) {
        char *path = slot_path(autosave->plan->workspace, slot);
        size_t count = same_text(path, autosave->path) ? 0 : count_stored_sites(path);

        if (count && take_lock(&lock, path)) {
            autosave->spare = copy_text(path);
            list_push(notices, format_text("A second workbench left a plan with %zu site%s. "
                                           ":take-plan makes it this one's.",
                                           count, plural(count)));
        }
        free(path);
    }
    if (lock >= 0)
        close(lock);
}

/* Reads a saved plan into a spare one, to learn whether it may be written over. */
static int check_readable(const struct plan *plan, const char *path)
{
    struct plan *spare = plan_new(plan->workspace);
    text_list ignored = {0};
    int status = plan_import(&ignored, spare, path);

    text_list_free(&ignored);
    plan_free(spare);
    return status;
}

struct autosave *autosave_open(text_list *notices, struct plan *plan, bool restore)
{
    struct autosave *autosave = allocate(1, sizeof *autosave);
    int slot = 1;

    *autosave = (struct autosave){.plan = plan, .lock = -1};
    for (; slot < MOST_SLOTS; slot++) {
        replace_text(&autosave->path, slot_path(plan->workspace, slot));

        if (!take_lock(&autosave->lock, autosave->path)) {
            list_push(notices,
                      format_text("Another workbench has this code open, and keeps its own plan."));
            continue;
        }
        if (!is_file(autosave->path) || (restore ? plan_import(notices, plan, autosave->path)
                                                 : check_readable(plan, autosave->path)) == 0)
            break;
        list_push(notices, format_text("%s It is left as it is.", last_error()));
    }

    if (restore && slot == 1 && !is_file(autosave->path))
        restore_related(notices, plan, autosave->path);
    if (restore)
        find_spare(notices, autosave);

    /* What is on disk may be from before a rescan, so it is brought up to date at once. */
    autosave->generation = !restore && is_file(autosave->path) ? ULONG_MAX : 0;
    if (slot > 1)
        list_push(notices, format_text("This plan is saved as %s.", autosave->path));
    return autosave;
}

static int save(void *argument, struct job *job)
{
    struct autosave *autosave = argument;
    struct buffer text = {0};

    (void)job;
    plan_serialise(&text, &autosave->copy);
    int status = store_file(autosave->path, &text);

    buffer_free(&text);
    return status < 0 ? fail("The plan is not being saved. %s", last_error()) : 0;
}

static int finish(struct autosave *autosave)
{
    int status = autosave->job ? job_finish(autosave->job) : 0;

    autosave->job = NULL;
    plan_copy_free(&autosave->copy);
    return status;
}

int autosave_update(struct autosave *autosave)
{
    if (autosave->job && !job_poll(autosave->job).finished)
        return 0;

    int status = finish(autosave);
    if (autosave->generation != autosave->plan->generation) {
        autosave->generation = autosave->plan->generation;
        plan_copy(&autosave->copy, autosave->plan, true);
        autosave->job = job_start(save, autosave);
    }
    return status;
}

static int save_now(struct autosave *autosave)
{
    finish(autosave);
    autosave_update(autosave);
    return finish(autosave);
}

const char *autosave_spare(const struct autosave *autosave)
{
    return autosave ? autosave->spare : NULL;
}

int autosave_take_spare(text_list *lost, struct autosave *autosave)
{
    if (!autosave_spare(autosave))
        return fail("No other workbench has left a plan for this code and model.");
    if (check_readable(autosave->plan, autosave->spare) < 0)
        return -1;

    plan_commit(autosave->plan);
    plan_reset(autosave->plan);
    int status = plan_import(lost, autosave->plan, autosave->spare);
    plan_commit(autosave->plan);
    if (status < 0 || save_now(autosave) < 0)
        return -1;

    unlink(autosave->spare);
    replace_text(&autosave->spare, NULL);
    find_spare(lost, autosave);
    return 0;
}

struct job *autosave_job(const struct autosave *autosave)
{
    return autosave ? autosave->job : NULL;
}

int autosave_close(struct autosave *autosave)
{
    if (!autosave)
        return 0;

    int status = save_now(autosave);

    if (autosave->lock >= 0)
        close(autosave->lock);
    free(autosave->spare);
    free(autosave->path);
    free(autosave);
    return status;
}
