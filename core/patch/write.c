/* Writes a patch into the work tree. */
#include "patch.h"

#include "core/fetch/keep.h"
#include "core/system/paths.h"
#include "core/system/replace.h"

#include <unistd.h>

static int check_unchanged(const void *context)
{
    const struct patch *patch = context;
    struct buffer current = {0};
    int status = 0;

    each_item (change, &patch->changes) {
        buffer_truncate(&current, 0);
        if (status == 0 && change != patch_plan(patch))
            status = workspace_read(&current, change->file);
    }
    buffer_free(&current);
    return status;
}

int patch_write(const struct patch *patch)
{
    int status = keep_fetched(patch->workspace->root);
    char *root = path_absolute(patch->workspace->root);
    LIST(struct new_contents) files = {0};
    char *values = calibration_in_tree(patch->workspace);
    const struct change *plan = patch_plan(patch);

    replace_text(&values, path_absolute(values));
    each_item (change, &patch->changes)
        if (!change->is_deleted)
            list_push(&files, (struct new_contents){change->location, &change->after});
    if (patch->values.length)
        list_push(&files, (struct new_contents){values, &patch->values});

    if (status == 0)
        status = replace_files(root, files.items, files.count, check_unchanged, patch);
    if (status == 0 && plan && plan->is_deleted)
        unlink(plan->location);

    free(values);
    free(files.items);
    free(root);
    return status < 0 ? fail_as(last_error_kind(), "%s No file was changed.", last_error()) : 0;
}
