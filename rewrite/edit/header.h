/* The top of a file: where an import goes, and under which name. */
#ifndef REWRITE_HEADER_H
#define REWRITE_HEADER_H

#include "rewrite/analysis/module.h"
#include "splice.h"

/* Puts a statement after the docstring and any `__future__` imports. */
void add_import(struct splices *splices, const char *statement);

/* The reverse of add_import. */
void remove_import(struct splices *splices, node_id statement);

/* `wanted`, with underscores added until no variable of the file has that name. */
char *unused_name(const struct module *module, const char *wanted);

/* The line end of the line that holds `offset`, or else of the line before it. */
const char *line_end_at(const struct tree *tree, uint32_t offset);

/* Where the line that holds `offset` begins. */
uint32_t line_start_at(const struct tree *tree, uint32_t offset);

/* True if only indentation stands before `offset` on its line. */
bool begins_line(const struct tree *tree, uint32_t offset);

bool is_docstring(const struct tree *tree, node_id statement);

#endif
