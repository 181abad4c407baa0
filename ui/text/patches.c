/* What a patch holds, and what to do with it. */
#include "describe.h"

#include "core/system/paths.h"

void describe_patch(struct buffer *out, const struct patch *patch)
{
    buffer_format(out, "%zu site%s in %zu file%s", patch->site_count, plural(patch->site_count),
                  patch->changes.count, plural(patch->changes.count));
}

void describe_next_steps(struct buffer *out, const struct workspace *workspace, const char *saved,
                         enum style style)
{
    char *folder = patch_folder(workspace);
    char *package = python_package_root();

    if (saved) {
        char *path = path_absolute(saved);

        buffer_add_text(out, "\nApply it with: git -C ");
        add_shell_word(out, folder);
        buffer_add_text(out, " apply ");
        add_shell_word(out, path);
        free(path);
    }

    if (style == STYLE_FP8SWAP) {
        buffer_add_text(
            out, "\nPatched code imports fp8swap. If your Python lacks it: export PYTHONPATH=");
        add_shell_word(out, package);
    }
    free(package);
    free(folder);
}
