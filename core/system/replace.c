/*
 * A journal is a line of JSON, and then DONE once every file is in place. Its writer holds a lock
 * on it, so one that can be locked has been abandoned. The hidden files are named after it.
 */
#include "replace.h"

#include "files.h"
#include "json.h"
#include "paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT "fp8swap-write"
#define DONE "done\n"

enum {
    FORMAT_VERSION = 1
};

struct journal {
    char *path;
    int descriptor; /* or -1, where the state folder cannot be written */
    json_t *record; /* "folder", and "files": path, hash of new contents, and if it is new */
};

static char *hidden_path(const struct journal *journal, const char *path, size_t index,
                         const char *suffix)
{
    char *hidden = path_parent(path);

    replace_text(&hidden, format_text("%s/.fp8swap-%s-%zu.%s", hidden, path_name(journal->path),
                                      index, suffix));
    return hidden;
}

static json_int_t hash_of(const struct buffer *contents)
{
    return (json_int_t)hash_bytes(contents->data, contents->length);
}

static void append(const struct journal *journal, const char *text)
{
    if (journal->descriptor >= 0 && write_all(journal->descriptor, text, strlen(text)) == 0)
        fsync(journal->descriptor);
}

static void begin(struct journal *out, const char *folder, const struct new_contents *files,
                  size_t count)
{
    char *journals = user_path(PLACE_STATE, "writes");
    json_t *entries = json_array();
    struct buffer line = {0};

    for (const struct new_contents *file = files; file < files + count; file++)
        json_array_append_new(entries, json_pack("[o, I, b]", json_path(file->path),
                                                 hash_of(file->after), !is_file(file->path)));
    out->record = json_pack("{s:s, s:i, s:o, s:o}", "format", FORMAT, "version", FORMAT_VERSION,
                            "folder", json_text(folder), "files", entries);

    out->path = format_text("%s/%016llx", journals, random_name());
    make_folders(journals);
    out->descriptor = open(out->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    flock(out->descriptor, LOCK_EX);

    json_append(&line, json_incref(out->record));
    buffer_add_byte(&line, '\n');
    append(out, buffer_text(&line));
    buffer_free(&line);
    free(journals);
}

static bool holds(const char *path, json_int_t hash)
{
    struct buffer contents = {0};
    bool is_same = read_file(&contents, path, SIZE_MAX / 2) == 0 && hash_of(&contents) == hash;

    buffer_free(&contents);
    return is_same;
}

/*
 * Removes the hidden files and the journal. With `undoes`, files that have been replaced get their
 * earlier contents back first. Returns how many could not, having been edited since.
 */
static size_t conclude(const struct journal *journal, bool undoes)
{
    const json_t *entry = NULL;
    size_t edited = 0;
    size_t i = 0;

    json_array_foreach (json_object_get(journal->record, "files"), i, entry) {
        char *path = json_read_path(json_array_get(entry, 0));
        char *staged = hidden_path(journal, path, i, "new");
        char *backup = hidden_path(journal, path, i, "old");

        json_int_t hash = json_integer_value(json_array_get(entry, 1));
        bool is_new = json_is_true(json_array_get(entry, 2));

        if (undoes && is_file(backup) && !is_file(staged))
            edited += !holds(path, hash) || rename(backup, path) < 0;
        else if (undoes && is_new && holds(path, hash))
            unlink(path);
        unlink(backup);
        unlink(staged);

        free(backup);
        free(staged);
        free(path);
    }
    unlink(journal->path);
    return edited;
}

static void release(struct journal *journal)
{
    if (journal->descriptor >= 0)
        close(journal->descriptor);
    json_decref(journal->record);
    free(journal->path);
}

static int stage(const struct journal *journal, const struct new_contents *file, size_t index)
{
    char *staged = hidden_path(journal, file->path, index, "new");
    char *backup = hidden_path(journal, file->path, index, "old");
    int status = write_stand_in(staged, file->path, file->after);

    /* Not every file system has hard links. */
    if (status == 0 && is_file(file->path) && link(file->path, backup) < 0) {
        struct buffer before = {0};

        status = read_file(&before, file->path, SIZE_MAX / 2);
        if (status == 0)
            status = write_stand_in(backup, file->path, &before);
        buffer_free(&before);
    }

    free(backup);
    free(staged);
    return status;
}

static int move_into_place(const struct journal *journal, const char *path, size_t index)
{
    char *staged = hidden_path(journal, path, index, "new");
    int status =
        rename(staged, path) == 0 ? 0 : fail("Cannot replace %s: %s.", path, strerror(errno));

    free(staged);
    return status;
}

int replace_files(const char *folder, const struct new_contents *files, size_t count,
                  int (*check)(const void *context), const void *context)
{
    struct journal journal;
    int status = 0;

    begin(&journal, folder, files, count);
    for (size_t i = 0; i < count && status == 0; i++)
        status = stage(&journal, &files[i], i);
    if (status == 0)
        status = check(context);
    for (size_t i = 0; i < count && status == 0; i++)
        status = move_into_place(&journal, files[i].path, i);
    if (status == 0)
        append(&journal, DONE);

    struct error error = copy_last_error();
    conclude(&journal, status < 0);
    if (status < 0)
        fail_with(error);

    free(error.message);
    release(&journal);
    return status;
}

static void recover(text_list *notices, struct journal *journal)
{
    struct buffer text = {0};

    /* An empty journal is one that its writer is just about to lock. */
    if (flock(journal->descriptor, LOCK_EX | LOCK_NB) == 0 &&
        read_file(&text, journal->path, INT32_MAX) == 0 && text.length)
        journal->record = json_loadb(text.data, text.length, JSON_DISABLE_EOF_CHECK, NULL);

    const char *folder = json_member_text(journal->record, "folder");
    bool is_done = ends_with(buffer_text(&text), DONE);

    if (json_member_count(journal->record, "version") == FORMAT_VERSION && is_folder(folder)) {
        size_t edited = conclude(journal, !is_done);

        list_push(notices,
                  format_text(is_done ? "An earlier write to %s was interrupted after its last "
                                        "file. It has now been finished."
                                      : "An earlier write to %s was interrupted, and has now been "
                                        "undone. Write the patch again if you want it.",
                              folder));
        if (edited)
            list_push(notices, format_text("%zu patched file%s had been edited since, and kept the "
                                           "patch. `fp8swap patch --revert` takes it out.",
                                           edited, plural(edited)));
    }
    buffer_free(&text);
}

void recover_replacements(text_list *notices)
{
    char *journals = user_path(PLACE_STATE, "writes");
    text_list names = {0};

    list_folder(&names, journals);
    each_item (name, &names) {
        struct journal journal = {.path = path_join(journals, *name)};

        journal.descriptor = open(journal.path, O_RDWR | O_CLOEXEC);
        recover(notices, &journal);
        release(&journal);
    }
    text_list_free(&names);
    free(journals);
}
