/* The top of a file: where an import goes, and under which name. */
#ifndef REWRITE_HEADER_H
#define REWRITE_HEADER_H

#include "rewrite/analysis/module.h"
#include "rewrite/syntax/lines.h"
#include "splice.h"

/* The first after the docstring and any `__future__` imports. An import goes before it. */
node_id first_statement(const struct tree *tree);

/* Puts a statement before the one at the top level that is at `at`, or on the line before it. */
void add_statement(struct splices *splices, uint32_t at, const char *statement);

/* Adds nothing where `at` does not begin a line. */
void add_blank_lines(struct splices *splices, uint32_t at, int count);

/* `import library`, or `import library as name`. */
NEVER_NULL char *import_statement(const char *library, const char *name);

/* Takes out a statement with the blank lines before it. */
void remove_paragraph(struct splices *splices, node_id statement);

/* Takes out `import fp8swap`, with the blank lines that came with it. */
void remove_import(struct splices *splices, const struct module *module, node_id import);

/* `wanted`, with underscores added until no variable of the file has that name. */
char *unused_name(const struct module *module, const char *wanted);

#endif
