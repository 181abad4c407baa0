#include "diff.h"

#include "base/error.h"
#include "base/text.h"
#include "edit/splice.h"

#include <git2.h>

enum {
    MOST_WORDS = 512
};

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

        if (names_file || (printer->with_git_line && starts_with(text, "diff "))) {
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

    int status = git_patch_from_buffers(&patch, buffer_text(before), before->length, path,
                                        buffer_text(after), after->length, path, &options);
    if (status == 0)
        status = git_patch_print(patch, print_line, &printer);

    git_patch_free(patch);
    return status < 0 ? fail("libgit2 could not compare it: %s", git_error_last()->message) : 0;
}

struct words {
    const char *text;
    size_t starts[MOST_WORDS + 1];
    int count;
};

/* A word is a name, a number or one other byte. On a very long line, the last takes the rest. */
static void split_words(struct words *words, const char *text, size_t length)
{
    words->text = text;
    words->count = 0;

    for (size_t i = 0; i < length && words->count < MOST_WORDS; i++)
        if (i == 0 || !is_word_byte(text[i]) || !is_word_byte(text[i - 1]))
            words->starts[words->count++] = i;
    words->starts[words->count] = length;
}

/* The length of the word if both are the same, else 0: long matches count for more than commas. */
static uint32_t match(const struct words *a, int i, const struct words *b, int j)
{
    size_t length = a->starts[i + 1] - a->starts[i];

    if (length != b->starts[j + 1] - b->starts[j] ||
        memcmp(a->text + a->starts[i], b->text + b->starts[j], length) != 0)
        return 0;
    return (uint32_t)length;
}

void diff_words(uint8_t *marks, uint8_t mark, const char *line, size_t length, const char *other,
                size_t other_length)
{
    struct words a;
    struct words b;

    split_words(&a, line, length);
    split_words(&b, other, other_length);

    /* common[i][j] is the longest common subsequence of the words from i and from j on. */
    uint32_t(*common)[b.count + 1] = allocate((size_t)a.count + 1, sizeof *common);
    for (int i = a.count - 1; i >= 0; i--) {
        for (int j = b.count - 1; j >= 0; j--) {
            uint32_t skipping = MAX(common[i + 1][j], common[i][j + 1]);
            uint32_t taking = common[i + 1][j + 1] + match(&a, i, &b, j);
            common[i][j] = MAX(skipping, taking);
        }
    }

    for (int i = 0, j = 0; i < a.count;) {
        uint32_t gain = j < b.count ? match(&a, i, &b, j) : 0;
        bool is_kept = gain && common[i][j] == common[i + 1][j + 1] + gain;

        if (!is_kept && j < b.count && common[i][j + 1] > common[i + 1][j]) {
            j++;
            continue;
        }
        memset(marks + a.starts[i], is_kept ? 0 : mark, a.starts[i + 1] - a.starts[i]);
        i++;
        j += is_kept;
    }
    free(common);
}
