/* The lines of a tree's source, however they end. */
#ifndef REWRITE_LINES_H
#define REWRITE_LINES_H

#include "tree.h"

/* The line end of the line that holds `offset`, or else of the line before it. */
const char *line_end_at(const struct tree *tree, uint32_t offset);

/* Where the line that holds `offset` begins. */
uint32_t line_start_at(const struct tree *tree, uint32_t offset);

/* Where its text ends, and where the next line begins. */
uint32_t line_stop_at(const struct tree *tree, uint32_t offset);
uint32_t next_line_at(const struct tree *tree, uint32_t offset);

/* Where the line before the one that begins at `start` does. 0 gives 0. */
uint32_t previous_line_at(const struct tree *tree, uint32_t start);

static inline bool is_empty_line(const struct tree *tree, uint32_t start)
{
    return tree->source[start] == '\n' || tree->source[start] == '\r';
}

/* How many spaces and tabs begin the line that holds `offset`. */
int indentation_at(const struct tree *tree, uint32_t offset);

/* That line's end and its indentation, which begin a new line like it. */
NEVER_NULL char *line_break_at(const struct tree *tree, uint32_t offset);

/* True if only indentation stands before `offset` on its line. */
bool begins_line(const struct tree *tree, uint32_t offset);

#endif
