/* The apply style: where its lines go, and the plan that is kept beside them. */
#ifndef CORE_PATCH_APPLYING_H
#define CORE_PATCH_APPLYING_H

#include "patch.h"

/* Where the baseline saw the model built, or else a guess. NULL if a file has the lines already. */
int find_build_line(const struct source_file **file, struct build_line *line,
                    const struct selection *selection);

/* Appends the text of TREE_PLAN. */
int write_tree_plan(struct buffer *out, const struct selection *selection);

#endif
