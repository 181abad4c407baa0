#include "autosave.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MOST_SLOTS = 100
};

struct autosave {
    struct plan *plan;
    char *path;
    int lock;
    unsigned long generation; /* of the plan when it was last copied */
    struct plan_copy copy;
    struct job *job;
};

static char *slot_path(const struct workspace *workspace, int slot)
{
    char *suffix = slot == 1 ? format_text(".json") : format_text(".%d.json", slot);
    char *path = user_path_for(PLACE_STATE, "plans", workspace->name, workspace->identity, suffix);

    free(suffix);
    return path;
}

/* False only if another process has it. A file system without locks does not stop the work. */
static bool take_lock(struct autosave *autosave)
{
    char *path = format_text("%s.lock", autosave->path);
    char *folder = path_parent(path);

    make_folders(folder);
    if (autosave->lock >= 0)
        close(autosave->lock);
    autosave->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);

    free(folder);
    free(path);
    return autosave->lock < 0 || flock(autosave->lock, LOCK_EX | LOCK_NB) == 0 ||
           errno != EWOULDBLOCK;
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

        if (!take_lock(autosave)) {
            list_push(notices,
                      format_text("Another workbench has this code open, and keeps its own plan."));
            continue;
        }
        if (!is_file(autosave->path) || (restore ? plan_import(notices, plan, autosave->path)
                                                 : check_readable(plan, autosave->path)) == 0)
            break;
        list_push(notices, format_text("%s It is left as it is.", last_error()));
    }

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

struct job *autosave_job(const struct autosave *autosave)
{
    return autosave ? autosave->job : NULL;
}

int autosave_close(struct autosave *autosave)
{
    if (!autosave)
        return 0;

    finish(autosave);
    autosave_update(autosave);
    int status = finish(autosave);

    if (autosave->lock >= 0)
        close(autosave->lock);
    free(autosave->path);
    free(autosave);
    return status;
}
