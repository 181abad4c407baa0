/*
 * Replaces many files: all of them, or none. All that needs disk space happens before any file is
 * replaced. A journal lets the next start take back what a killed program left half done.
 */
#ifndef CORE_REPLACE_H
#define CORE_REPLACE_H

#include "base/buffer.h"

struct new_contents {
    const char *path; /* absolute. The file need not exist yet. */
    const struct buffer *after;
};

/*
 * Each file keeps its mode and owner. `check` is called just before the first is replaced, and
 * may refuse. `folder` names the place to the user.
 */
int replace_files(const char *folder, const struct new_contents *files, size_t count,
                  int (*check)(const void *context), const void *context);

/* Undoes the replacements that were interrupted, with a notice for each. */
void recover_replacements(text_list *notices);

#endif
