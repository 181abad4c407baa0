/* What a patch holds, and what to do with it. */
#include "describe.h"

#include "core/system/paths.h"

void describe_patch(struct buffer *out, const struct patch *patch)
{
    buffer_format(out, "%zu site%s in %zu file%s", patch->site_count, plural(patch->site_count),
                  patch->changes.count, plural(patch->changes.count));
}

void describe_next_steps(struct buffer *out, const struct workspace *workspace, const char *saved,
                         const char *branch, enum style style)
{
    char *folder = patch_folder(workspace);
    char *path = saved ? path_absolute(saved) : NULL;
    char *package = python_package_root();

    /* The folder is always named, as a clone lies deep in the cache. */
    buffer_add_text(out, saved    ? "\nApply it with: git -C "
                         : branch ? "\nCheck it out with: git -C "
                                  : "\nThe files are in ");
    add_shell_word(out, folder);
    if (saved || branch) {
        buffer_add_text(out, saved ? " apply " : " switch ");
        add_shell_word(out, saved ? path : branch);
    }

    if (style == STYLE_FP8SWAP) {
        buffer_add_text(
            out, "\nPatched code imports fp8swap. If your Python lacks it: export PYTHONPATH=");
        add_shell_word(out, package);
    }
    free(package);
    free(path);
    free(folder);
}
