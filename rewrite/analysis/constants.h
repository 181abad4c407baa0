/* Reads the constants in which a patch keeps its rules, and its calls of swap_installed.
 * edit/rules.c writes them. */
#ifndef REWRITE_CONSTANTS_H
#define REWRITE_CONSTANTS_H

#include "module.h"

/* Finds those at the top level that are bound once, and spelt with literals alone. */
void find_constants(struct module *module);

/* Sets `is_ours`, once the swaps and the written fusions are known. */
void mark_our_constants(struct module *module);

/* Whether it is such a constant or such a call. */
bool is_our_statement(const struct module *module, node_id statement);

void free_constants(struct module *module);

/* From a symbol's or a fusion's `constant`. NULL for 0. */
static inline struct constant *constant_numbered(const struct module *module, uint32_t number)
{
    return number ? &module->constants.items[number - 1] : NULL;
}

/* The constant with which the file swaps a site, or NULL. */
struct constant *constant_of_site(const struct module *module, const struct shape *shape);

/* The identifier that a constant's statement binds. */
static inline node_id constant_variable(const struct constant *constant)
{
    return constant->statement + 2;
}

#endif
