/* The lines of a tree's source, however they end. */
#ifndef REWRITE_LINES_H
#define REWRITE_LINES_H

#include "tree.h"

/* The line end of the line that holds `offset`, or else of the line before it. */
const char *line_end_at(const struct tree *tree, uint32_t offset);

/* Where the line that holds `offset` begins. */
uint32_t line_start_at(const struct tree *tree, uint32_t offset);

/* True if only indentation stands before `offset` on its line. */
bool begins_line(const struct tree *tree, uint32_t offset);

#endif
