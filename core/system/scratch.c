/* A scratch folder's name ends in MACHINE-PROCESS-RANDOM, to tell when its owner is gone. */
#include "files.h"

#include "paths.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define UNFINISHED ".fp8swap-unfinished-"

enum {
    ABANDONED_SECONDS = 7 * 24 * 3600
};

/* Machines and containers may share a cache, and each numbers its own processes. */
static char *machine_prefix(void)
{
    struct utsname system = {0};

    uname(&system);
    uint64_t hash = hash_bytes(system.nodename, strlen(system.nodename));
    return format_text("%08x-", (unsigned)(hash ^ stamp_of("/proc/self/ns/pid").inode));
}

static bool is_abandoned(const char *path, const char *owner, const char *machine)
{
    struct stat status;

    if (starts_with(owner, machine))
        return kill((pid_t)strtol(owner + strlen(machine), NULL, 10), 0) < 0 && errno == ESRCH;
    return lstat(path, &status) == 0 && time(NULL) - status.st_mtime > ABANDONED_SECONDS;
}

/* With an `heir`, the first of them gets that name instead. Returns whether one did. */
static bool clear_abandoned(const char *parent, const char *stem, const char *machine,
                            const char *heir)
{
    char *own = format_text("%s%d-", machine, getpid());
    text_list names = {0};
    bool is_inherited = false;

    list_folder(&names, parent);
    each_item (name, &names) {
        char *path = path_join(parent, *name);
        const char *owner = starts_with(*name, stem) ? *name + strlen(stem) : NULL;

        if (owner && (is_abandoned(path, owner, machine) || (heir && starts_with(owner, own)))) {
            if (heir && !is_inherited && rename(path, heir) == 0)
                is_inherited = true;
            else
                remove_tree(path);
        }
        free(path);
    }
    text_list_free(&names);
    free(own);
    return is_inherited;
}

/* It clears those with the same stem whose owners are gone. With a stem, it goes on in one. */
static int make_owned_folder(char **out, const char *parent, const char *stem, mode_t mode)
{
    char *machine = machine_prefix();
    char *path = format_text("%s/%s%s%d-%llx", parent, stem, machine, getpid(), random_name());
    int status = 0;

    if (!clear_abandoned(parent, stem, machine, *stem ? path : NULL) &&
        (make_folders_with(parent, mode) < 0 || mkdir(path, mode) < 0)) {
        status = fail("Cannot make a folder in %s: %s.", parent, strerror(errno));
        replace_text(&path, NULL);
    }

    free(machine);
    *out = path;
    return status;
}

int make_scratch_folder(char **out)
{
    char *parent = user_path(PLACE_CACHE, "scratch");
    int status = make_owned_folder(out, parent, "", S_IRWXU);

    free(parent);
    return status < 0 ? fail("%s Set XDG_CACHE_HOME to a writable folder.", last_error()) : 0;
}

/* A mount point cannot be replaced. */
static bool is_replaceable(const char *path, const struct stat *status)
{
    char *parent = path_parent(path);
    struct stat above;
    text_list names = {0};
    bool is_empty = S_ISDIR(status->st_mode) && list_folder(&names, path) == 0 && !names.count;
    bool is_mounted = stat(parent, &above) < 0 || above.st_dev != status->st_dev;

    text_list_free(&names);
    free(parent);
    return is_empty && !is_mounted;
}

int check_new_folder(const char *path)
{
    struct stat status;

    if (lstat(path, &status) == 0 && !is_replaceable(path, &status))
        return fail("%s exists already, and is never overwritten. Name a new folder.", path);

    char *above = path_parent(path);
    while (access(above, F_OK) < 0 && !same_text(above, "/"))
        replace_text(&above, path_parent(above));

    int result = 0;
    if (!is_folder(above) || access(above, W_OK | X_OK) < 0)
        result = fail("Cannot make %s, as %s is not a folder that you can write to.", path, above);
    free(above);
    return result;
}

int begin_new_folder(char **hidden, const char *path)
{
    char *parent = path_parent(path);
    int status = make_owned_folder(hidden, parent, UNFINISHED, ACCESSPERMS);

    free(parent);
    return status;
}

int finish_new_folder(const char *hidden, const char *path)
{
    if (check_new_folder(path) < 0)
        return -1;
    return rename(hidden, path) < 0 ? fail("Cannot make %s: %s.", path, strerror(errno)) : 0;
}
