/* Unpacks an archive. Only plain files are made, so no link can lead a later entry outside. */
#include "fetch.h"

#include "core/system/files.h"
#include "core/system/paths.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

enum {
    BLOCK_SIZE = 1 << 16
};

struct unpacker {
    struct archive *archive;
    const char *name;
    unsigned long long bytes;
    struct job *job;
};

static int report_damage(const struct unpacker *unpacker)
{
    const char *reason = archive_error_string(unpacker->archive);

    return fail("Cannot unpack %s: %s. Check that it is a whole tar, zip or wheel file.",
                unpacker->name, reason ? reason : "it is damaged");
}

static int report_size(const struct unpacker *unpacker)
{
    return fail("%s holds more than %llu GiB or %d files. Unpack it yourself, and open the folder.",
                unpacker->name, FETCH_SIZE_LIMIT >> 30, FETCH_ENTRY_LIMIT);
}

static bool leads_outside(const char *path)
{
    return path[0] == '/' || same_text(path, "..") || starts_with(path, "../") ||
           strstr(path, "/../") || ends_with(path, "/..");
}

static int copy_data(struct unpacker *unpacker, int descriptor, const char *path)
{
    char block[BLOCK_SIZE];

    for (;;) {
        la_ssize_t count = archive_read_data(unpacker->archive, block, sizeof block);

        if (count <= 0)
            return count < 0 ? report_damage(unpacker) : 0;
        unpacker->bytes += (unsigned long long)count;
        if (unpacker->bytes > FETCH_SIZE_LIMIT)
            return report_size(unpacker);
        if (write_all(descriptor, block, (size_t)count) < 0)
            return fail("Cannot write %s: %s.", path, strerror(errno));
        if (job_check(unpacker->job) < 0)
            return -1;
    }
}

static int create_file(struct unpacker *unpacker, struct archive_entry *entry, const char *path)
{
    mode_t mode = archive_entry_perm(entry) & S_IXUSR ? ACCESSPERMS : DEFFILEMODE;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);

    if (descriptor < 0)
        return fail("Cannot write %s: %s.", path, strerror(errno));

    int status = copy_data(unpacker, descriptor, path);
    close(descriptor);
    return status;
}

/* A hard link becomes a copy, so that each name can be patched alone. */
static int copy_earlier(struct unpacker *unpacker, const char *folder, const char *name,
                        const char *path)
{
    char *earlier = path_join(folder, name);
    struct buffer bytes = {0};
    int status = 0;

    if (is_file(earlier)) {
        unpacker->bytes += stamp_of(earlier).size;
        status = unpacker->bytes > FETCH_SIZE_LIMIT ? report_size(unpacker)
                                                    : read_file(&bytes, earlier, FETCH_SIZE_LIMIT);
        if (status == 0)
            status = write_file(path, &bytes);
    }

    buffer_free(&bytes);
    free(earlier);
    return status;
}

static int extract(struct unpacker *unpacker, struct archive_entry *entry, const char *folder)
{
    const char *name = archive_entry_pathname(entry);
    const char *linked = archive_entry_hardlink(entry);

    if (!name)
        return fail("%s has an entry whose name cannot be read. Unpack it yourself, and open the "
                    "folder.",
                    unpacker->name);
    if (leads_outside(name) || (linked && leads_outside(linked)))
        return fail("%s has an entry, %s, that would land outside its folder. Do not trust it.",
                    unpacker->name, name);

    /* macOS adds a folder of files that only its Finder reads. */
    if ((!linked && archive_entry_filetype(entry) != AE_IFREG) || starts_with(name, "__MACOSX/"))
        return 0;
    if (unpacker->bytes + (unsigned long long)archive_entry_size(entry) > FETCH_SIZE_LIMIT)
        return report_size(unpacker);

    char *path = path_join(folder, name);
    int status = make_parent_folders(path);

    if (status == 0)
        status = linked ? copy_earlier(unpacker, folder, linked, path)
                        : create_file(unpacker, entry, path);
    free(path);
    return status;
}

static int extract_all(struct unpacker *unpacker, const char *folder)
{
    for (int count = 0; job_check(unpacker->job) == 0; count++) {
        struct archive_entry *entry = NULL;
        int result = archive_read_next_header(unpacker->archive, &entry);

        if (result == ARCHIVE_EOF)
            return 0;
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return report_damage(unpacker);
        if (count == FETCH_ENTRY_LIMIT)
            return report_size(unpacker);

        job_progress(unpacker->job, PROGRESS_UNKNOWN, "Unpacking %s: %d files", unpacker->name,
                     count);
        if (extract(unpacker, entry, folder) < 0)
            return -1;
    }
    return -1;
}

int unpack(const char *archive, const char *folder, struct job *job)
{
    struct unpacker unpacker = {archive_read_new(), path_name(archive), 0, job};

    /* libarchive gives no name at all for one that the locale cannot spell. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t users = uselocale(utf8);

    archive_read_support_filter_all(unpacker.archive);
    archive_read_support_format_tar(unpacker.archive);
    archive_read_support_format_zip(unpacker.archive);

    int status = make_folders(folder);
    if (status == 0 &&
        archive_read_open_filename(unpacker.archive, archive, BLOCK_SIZE) != ARCHIVE_OK)
        status = report_damage(&unpacker);
    if (status == 0)
        status = extract_all(&unpacker, folder);

    archive_read_free(unpacker.archive);
    uselocale(users);
    if (utf8)
        freelocale(utf8);
    return status;
}
