/* Writes a patch into the work tree. */
#include "patch.h"

#include "core/fetch/keep.h"
#include "core/system/paths.h"
#include "core/system/replace.h"

static int check_unchanged(const void *context)
{
    const struct patch *patch = context;
    struct buffer current = {0};
    int status = 0;

    for (size_t i = 0; i < patch->changes.count && status == 0; i++) {
        buffer_truncate(&current, 0);
        status = workspace_read(&current, patch->workspace, patch->changes.items[i].file);
    }
    buffer_free(&current);
    return status;
}

int patch_write(const struct patch *patch)
{
    int status = keep_fetched(patch->workspace->root);
    char *root = path_absolute(patch->workspace->root);
    LIST(struct new_contents) files = {0};
    text_list paths = {0};

    each_item (change, &patch->changes) {
        list_push(&paths, path_join(root, change->file->path));
        list_push(&files, (struct new_contents){*list_last(&paths), &change->after});
    }
    if (patch->values.length) {
        list_push(&paths, calibration_in_tree(patch->workspace));
        replace_text(list_last(&paths), path_absolute(*list_last(&paths)));
        list_push(&files, (struct new_contents){*list_last(&paths), &patch->values});
    }
    if (status == 0)
        status = replace_files(root, files.items, files.count, check_unchanged, patch);

    text_list_free(&paths);
    free(files.items);
    free(root);
    return status < 0 ? fail_as(last_error_kind(), "%s No file was changed.", last_error()) : 0;
}
