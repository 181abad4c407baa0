#include "detached.h"

#include "core/system/json.h"
#include "core/workspace/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 100000,
    SIZE_LIMIT = 1 << 24,
};

struct detached {
    char *path;
    char *cancel_path;
    int lock;
};

static char *path_of(const struct workspace *workspace, const char *suffix)
{
    return path_for_model(PLACE_STATE, "jobs", workspace, suffix);
}

static int open_lock(const struct workspace *workspace, int flags)
{
    char *path = path_of(workspace, ".lock");
    int lock = open(path, O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);

    free(path);
    return lock;
}

struct detached *detached_begin(const struct workspace *workspace)
{
    struct detached *detached = allocate(1, sizeof *detached);
    char *path = path_of(workspace, ".json");

    make_parent_folders(path);
    *detached =
        (struct detached){path, path_of(workspace, ".cancel"), open_lock(workspace, O_CREAT)};
    flock(detached->lock, LOCK_SH);
    unlink(detached->cancel_path);
    return detached;
}

bool detached_report(struct detached *detached, const struct job_status *status)
{
    json_store(detached->path,
               json_pack("{s:o, s:f}", "label", json_text(status->label), "share", status->share));
    return is_file(detached->cancel_path);
}

void detached_end(struct detached *detached, const text_list *messages)
{
    json_store(detached->path, json_pack("{s:o}", "messages", json_texts(messages)));
    unlink(detached->cancel_path);
    close(detached->lock);
    free(detached->cancel_path);
    free(detached->path);
    free(detached);
}

static bool is_held(int lock)
{
    return lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

static json_t *load(const char *path)
{
    json_t *root = NULL;

    json_load_limited(&root, path, SIZE_LIMIT);
    return root;
}

void detached_follow(text_list *messages, atomic_bool *is_followed,
                     const struct workspace *workspace, struct job *job)
{
    char *path = path_of(workspace, ".json");
    int lock = open_lock(workspace, 0);

    while (is_held(lock) && !job_cancelled(job)) {
        json_t *status = load(path);

        *is_followed = true;
        job_progress(job,
                     json_object_get(status, "share") ? json_member_number(status, "share")
                                                      : PROGRESS_UNKNOWN,
                     "Still running from before: %s", json_member_text(status, "label"));
        json_decref(status);
        usleep(POLL_MICROSECONDS);
    }
    *is_followed = false;

    json_t *outcome = job_cancelled(job) ? NULL : load(path);
    json_read_texts(messages, json_object_get(outcome, "messages"));
    if (json_object_get(outcome, "label"))
        list_push(messages, format_text("A job that outlived its terminal was killed at: %s.",
                                        json_member_text(outcome, "label")));
    if (outcome)
        unlink(path);

    json_decref(outcome);
    if (lock >= 0)
        close(lock);
    free(path);
}

void detached_cancel(const struct workspace *workspace)
{
    char *path = path_of(workspace, ".cancel");

    json_store(path, json_object());
    free(path);
}
