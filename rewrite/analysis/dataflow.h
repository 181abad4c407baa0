/*
 * Follows one value through variables, a short way back or forward. Branches and loops are not
 * weighed, so the answers suit a default, and never decide whether an edit is safe.
 */
#ifndef REWRITE_DATAFLOW_H
#define REWRITE_DATAFLOW_H

#include "expressions.h"

/* What a variable was last assigned before this mention, as a whole if it was unpacked; or 0. */
node_id value_given(const struct module *module, node_id mention);

/* One step back to the same numbers in the same shape: through a variable or a cast. Or 0. */
node_id same_tensor(const struct module *module, node_id id);

/* One step back to the same numbers, or some of them, in any shape. Or 0. */
node_id same_numbers(const struct module *module, node_id id);

/*
 * Appends the calls that a value is handed to, and the variables that it is given to. It is
 * followed through arithmetic, tensor methods and functions of this file, but through no product or
 * layer.
 */
void find_consumers(node_list *out, const struct module *module, node_id id);

#endif
