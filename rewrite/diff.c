#include "diff.h"

#include "base/error.h"
#include "base/text.h"

#include <git2.h>

struct printer {
    struct buffer *out;
    bool with_git_line;
};

/* The `index` line is left out: it claims a mode that the file may not have. */
static void add_header(const struct printer *printer, const char *text, size_t length)
{
    for (const char *end = text + length; text < end;) {
        size_t size = strcspn(text, "\n");
        bool names_file = starts_with(text, "--- ") || starts_with(text, "+++ ");
        bool is_for_git = starts_with(text, "diff ") || starts_with(text, "new file ") ||
                          starts_with(text, "deleted file ");

        if (names_file || (printer->with_git_line && is_for_git)) {
            buffer_add(printer->out, text, size);

            /* A tab tells `patch` where a name with spaces ends. */
            buffer_add_text(printer->out,
                            names_file && memchr(text + 4, ' ', size - 4) ? "\t\n" : "\n");
        }
        text += size + 1;
    }
}

static int print_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                      const git_diff_line *line, void *payload)
{
    const struct printer *printer = payload;

    (void)delta;
    (void)hunk;
    if (line->origin == GIT_DIFF_LINE_FILE_HDR) {
        add_header(printer, line->content, line->content_len);
        return 0;
    }

    if (strchr(" +-", line->origin))
        buffer_add_byte(printer->out, line->origin);
    buffer_add(printer->out, line->content, line->content_len);
    return 0;
}

int diff_file(struct buffer *out, const char *path, const struct buffer *before,
              const struct buffer *after, bool with_git_line)
{
    git_diff_options options;
    git_patch *patch = NULL;
    struct printer printer = {out, with_git_line};

    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags |= GIT_DIFF_FORCE_TEXT;

    int status = git_patch_from_buffers(
        &patch, before ? buffer_text(before) : NULL, before ? before->length : 0, path,
        after ? buffer_text(after) : NULL, after ? after->length : 0, path, &options);
    if (status == 0)
        status = git_patch_print(patch, print_line, &printer);

    git_patch_free(patch);
    return status < 0 ? fail("libgit2 could not compare it: %s", git_error_last()->message) : 0;
}
