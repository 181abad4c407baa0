/*
 * Writes a patch into the work tree. All that needs disk space happens before any file is
 * replaced; after that there are only renames, and they can be taken back.
 */
#include "patch.h"

#include "core/system/files.h"
#include "core/system/paths.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct replacement {
    char *path;
    char *staged;
    char *backup;
};

static int prepare(struct replacement *replacement, const struct workspace *workspace,
                   const struct change *change)
{
    replacement->path = path_join(workspace->root, change->file->path);
    if (stage_file(&replacement->staged, replacement->path, &change->after) < 0)
        return -1;

    replacement->backup = format_text("%s.old", replacement->staged);
    if (link(replacement->path, replacement->backup) == 0)
        return 0;

    /* Not every file system has hard links. */
    replace_text(&replacement->backup, NULL);
    return stage_file(&replacement->backup, replacement->path, &change->before);
}

static int check_unchanged(const struct patch *patch)
{
    struct buffer current = {0};
    int status = 0;

    for (size_t i = 0; i < patch->changes.count && status == 0; i++) {
        buffer_truncate(&current, 0);
        status = workspace_read(&current, patch->workspace, patch->changes.items[i].file);
    }
    buffer_free(&current);
    return status;
}

static int replace_all(const struct replacement *replacements, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (rename(replacements[i].staged, replacements[i].path) == 0)
            continue;

        set_error("Cannot replace %s: %s.", replacements[i].path, strerror(errno));
        while (i-- > 0)
            rename(replacements[i].backup, replacements[i].path);
        return -1;
    }
    return 0;
}

static void discard(char *path)
{
    if (path)
        unlink(path);
    free(path);
}

int patch_write(const struct patch *patch)
{
    size_t count = patch->changes.count;
    struct replacement *replacements = allocate(count, sizeof *replacements);
    int status = 0;

    for (size_t i = 0; i < count && status == 0; i++)
        status = prepare(&replacements[i], patch->workspace, &patch->changes.items[i]);
    if (status == 0)
        status = check_unchanged(patch);
    if (status == 0)
        status = replace_all(replacements, count);

    for (size_t i = 0; i < count; i++) {
        discard(replacements[i].staged);
        discard(replacements[i].backup);
        free(replacements[i].path);
    }
    free(replacements);
    return status < 0 ? fail("%s No file was changed.", last_error()) : 0;
}
