/* Lists the Python files that belong to a project. */
#ifndef CORE_WALK_H
#define CORE_WALK_H

#include "core/job.h"

struct found_file {
    char *path;    /* absolute */
    char *problem; /* why it cannot be scanned, or NULL */
};

typedef LIST(struct found_file) found_list;

/*
 * Appends a file, or the .py files below a folder. Leaves out what .gitignore names and virtual
 * environments, and follows no links: a patch cannot reach through one.
 */
int walk(found_list *out, const char *path, struct job *job);

void found_list_free(found_list *list);

/* Whether a path lies in site-packages or its like. */
bool is_installed(const char *path);

#endif
