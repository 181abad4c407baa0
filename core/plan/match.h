/* Finds stored sites again in code that may have changed since. */
#ifndef CORE_MATCH_H
#define CORE_MATCH_H

#include "core/workspace/workspace.h"

struct sought {
    const char *id;
    const char *text; /* NULL trusts the id alone */

    size_t site;
    bool is_found;
};

/* No site is given to two of the sought, and none whose text differs is given at all. */
void match_sites(struct sought *sought, size_t count, const struct workspace *workspace);

#endif
