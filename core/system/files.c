#include "files.h"

#include "base/text.h"

#include "paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_SIZE = 1 << 16
};

bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool folder_has(const char *folder, const char *name)
{
    char *path = path_join(folder, name);
    bool exists = access(path, F_OK) == 0;

    free(path);
    return exists;
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

struct stamp stamp_of(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return (struct stamp){0};
    return (struct stamp){(uint64_t)status.st_size, nanoseconds(status.st_mtim),
                          nanoseconds(status.st_ctim), status.st_ino};
}

int read_file(struct buffer *out, const char *path, size_t limit)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    size_t origin = out->length;
    ssize_t count = descriptor < 0 ? -1 : 1;

    while (count > 0 && out->length - origin <= limit) {
        buffer_reserve(out, READ_SIZE);
        count = TEMP_FAILURE_RETRY(read(descriptor, out->data + out->length, READ_SIZE));
        out->length += count > 0 ? (size_t)count : 0;
        out->data[out->length] = '\0';
    }

    int error = errno;
    if (descriptor >= 0)
        close(descriptor);
    if (count < 0)
        return fail("Cannot read %s: %s.", path, strerror(error));
    return count > 0 ? fail("%s is larger than %zu MiB.", path, limit >> 20) : 0;
}

int write_all(int descriptor, const void *bytes, size_t length)
{
    for (const char *next = bytes; length > 0;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, next, length));
        if (count < 0)
            return -1;

        next += count;
        length -= (size_t)count;
    }
    return 0;
}

static int cannot_write(const char *path)
{
    return fail("Cannot write %s: %s.", path, strerror(errno));
}

static int copy_permissions(int descriptor, const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return 0;

    /* Only root may give a file away; anyone else can at most keep its group. */
    if (fchown(descriptor, status.st_uid, status.st_gid) < 0 &&
        fchown(descriptor, (uid_t)-1, status.st_gid) < 0 && errno == EDQUOT)
        return -1;
    return fchmod(descriptor, status.st_mode & ALLPERMS);
}

int write_stand_in(const char *name, const char *path, const struct buffer *contents)
{
    int descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    int status = 0;

    if (descriptor < 0 || copy_permissions(descriptor, path) < 0 ||
        write_all(descriptor, contents->data, contents->length) < 0 || fsync(descriptor) < 0)
        status = cannot_write(path);
    if (descriptor >= 0 && close(descriptor) < 0 && status == 0)
        status = cannot_write(path);

    if (status < 0 && descriptor >= 0)
        unlink(name);
    return status;
}

unsigned long long random_name(void)
{
    unsigned long long name = 0;

    return getentropy(&name, sizeof name) == 0 ? name : (unsigned long long)gettid();
}

static int write_in_place(const char *path, int flags, const struct buffer *contents)
{
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    int status = descriptor < 0 || write_all(descriptor, contents->data, contents->length) < 0
                     ? cannot_write(path)
                     : 0;

    if (descriptor >= 0)
        close(descriptor);
    return status;
}

int write_file(const char *path, const struct buffer *contents)
{
    if (access(path, F_OK) == 0 && !is_file(path))
        return write_in_place(path, 0, contents);

    char *target = path_absolute(path);
    char *temporary = path_parent(target);

    replace_text(&temporary, format_text("%s/.fp8swap-%016llx.tmp", temporary, random_name()));
    int status = write_stand_in(temporary, target, contents);

    if (status == 0 && rename(temporary, target) < 0) {
        status = cannot_write(path);
        unlink(temporary);
    }
    free(temporary);
    free(target);
    return status;
}

int check_writable(const char *path)
{
    bool is_device = access(path, F_OK) == 0 && !is_file(path);
    char *place = path_absolute(path);

    if (!is_device)
        replace_text(&place, path_parent(place));
    if (!is_device && is_file(place))
        replace_text(&place, format_text("%s/", place));

    bool is_allowed = access(place, W_OK) == 0;
    if (is_folder(path) || ends_with(path, "/")) {
        is_allowed = false;
        errno = EISDIR;
    }

    int status =
        is_allowed ? 0 : fail("Cannot write %s: %s. Name another file.", path, strerror(errno));
    free(place);
    return status;
}

int store_file(const char *path, const struct buffer *contents)
{
    return make_parent_folders(path) < 0 ? -1 : write_file(path, contents);
}

int append_to_file(const char *path, const struct buffer *contents)
{
    return make_parent_folders(path) < 0 ? -1 : write_in_place(path, O_CREAT | O_APPEND, contents);
}

int make_folders_with(const char *path, mode_t mode)
{
    char *partial = format_text("%s/", path);
    int status = 0;

    for (char *slash = strchr(partial + 1, '/'); slash && !status; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!is_folder(partial) && mkdir(partial, mode) < 0 && errno != EEXIST)
            status = fail("Cannot make the folder %s: %s.", partial, strerror(errno));
        *slash = '/';
    }
    free(partial);
    return status;
}

int make_folders(const char *path)
{
    return make_folders_with(path, S_IRWXU);
}

int make_parent_folders(const char *path)
{
    char *parent = path_parent(path);
    int status = make_folders(parent);

    free(parent);
    return status;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    remove(path);
    return 0;
}

void remove_tree(const char *path)
{
    if (path)
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

int list_folder(text_list *out, const char *path)
{
    DIR *folder = opendir(path);

    if (!folder)
        return fail("Cannot read the folder %s: %s.", path, strerror(errno));

    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!same_text(entry->d_name, ".") && !same_text(entry->d_name, ".."))
            list_push(out, copy_text(entry->d_name));

    closedir(folder);
    list_sort(out, compare_texts);
    return 0;
}

int publish_folder(const char *scratch, const char *path)
{
    if (make_parent_folders(path) < 0)
        return -1;
    return rename(scratch, path) < 0 && !is_folder(path) ? cannot_write(path) : 0;
}
