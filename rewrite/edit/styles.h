/* The patch styles, as planners of splices. */
#ifndef REWRITE_STYLES_H
#define REWRITE_STYLES_H

#include "rewrite/analysis/module.h"
#include "splice.h"

/* The recipe that a site should end up with, or NULL. */
static inline const char *chosen_recipe(const struct choice *choice, size_t site)
{
    return choice->recipes ? choice->recipes[site] : NULL;
}

/* style_swap.c: the default style, and the worker's overlay. `whole` also plans the import. */
void plan_swaps(struct splices *splices, const struct module *module, const struct choice *choice,
                bool whole);

/*
 * package.c: returns the name under which new swaps reach the package, and plans its import unless
 * `splices` is NULL. An import that the file does not use yet is left to the user, so that taking
 * ours out gives their bytes back.
 */
char *plan_package(struct splices *splices, const struct module *module, bool adds, bool keeps);

/* The name that a statement binds, if it is `import fp8swap` and no more; else 0. */
node_id package_imported_as(const struct tree *tree, node_id statement);

/* Makes `a + b` into `callee(a, b` and so on. The caller closes the bracket after `b`. */
void open_operator_call(struct splices *splices, const struct shape *shape, const char *callee);

/* revert.c: takes one swap out. */
void plan_revert(struct splices *splices, const struct module *module, const struct shape *shape);

/* Whether `inner` needs brackets to stand where `place`, which is around it, does. */
bool needs_brackets_at(const struct module *module, node_id inner, node_id place);

/* style_mpemu.c. `whole` also plans the import and the lines in __init__. */
void plan_wrappers(struct splices *splices, const struct module *module,
                   const struct choice *choice, bool whole);

/* check.c: fails unless the result parses as well as the module did, and has the chosen sites. */
int check_result(const struct buffer *result, const struct module *module,
                 const struct choice *choice);

#endif
