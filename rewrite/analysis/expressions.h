/* Small questions about one expression. Swaps are looked through. */
#ifndef REWRITE_EXPRESSIONS_H
#define REWRITE_EXPRESSIONS_H

#include "rewrite/syntax/words.h"
#include "swaps.h"

/* The name after the dot in `x.name`, or NULL. */
const char *attribute_name(const struct module *module, node_id id);

/* Whether a mention only asks for a shape, a dtype or a device. */
bool asks_for_shape(const struct module *module, node_id mention);

/* The name that a call's callee ends in, through any swap: "linear" for F.linear(...). Or NULL. */
const char *callee_name(const struct module *module, node_id call);

/* The name that a variable or an attribute ends in, or NULL. */
const char *last_name(const struct module *module, node_id id);

/* The `x` of `x.method(...)`, unless it is a library such as torch; else 0. */
node_id receiver_of(const struct module *module, node_id call);

/* A call's argument at a position, or with a keyword; or 0. A position of -1 or NULL is none. */
node_id argument_of(const struct module *module, node_id call, int position, const char *keyword);

/* The call that has this as an argument; else its parent. */
node_id user_of(const struct tree *tree, node_id id);

#endif
