/* Unified diffs that `git apply` accepts. */
#ifndef REWRITE_DIFF_H
#define REWRITE_DIFF_H

#include "base/buffer.h"

/*
 * Appends the diff of one file. git reads `path` from the top of a repository when there is a
 * `diff --git` line, and from the current folder when there is none. `before` is NULL for a new
 * file, and `after` for one that is deleted.
 */
int diff_file(struct buffer *out, const char *path, const struct buffer *before,
              const struct buffer *after, bool with_git_line);

/* Sets `marks[i]` to `mark` for each byte of `line` in a word that `other` lacks, else to 0. */
void diff_words(uint8_t *marks, uint8_t mark, const char *line, size_t length, const char *other,
                size_t other_length);

#endif
