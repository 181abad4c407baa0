/* Where isort would put a third-party import. */
#ifndef REWRITE_IMPORT_ORDER_H
#define REWRITE_IMPORT_ORDER_H

#include "rewrite/analysis/module.h"
#include "rewrite/sites/choice.h"

struct import_place {
    uint32_t at;
    int blank_lines; /* to follow it, where it is a section of its own */
};

/* Among the imports that open the file, and before its first site. */
struct import_place place_import(const struct module *module, const struct code_layout *layout,
                                 const char *name);

/* How many of the blank lines at `offset` were added with that import. */
int blank_lines_of_import(const struct tree *tree, node_id import, node_id next, uint32_t offset);

/* The last import from `first` on that nothing of substance runs before, or 0. */
node_id last_import(const struct module *module, node_id first);

/* Where a statement goes that is to follow this one at the top level. */
uint32_t offset_after_statement(const struct tree *tree, node_id statement);

#endif
