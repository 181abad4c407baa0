/* The top of a file: where an import goes, and under which name. */
#ifndef REWRITE_HEADER_H
#define REWRITE_HEADER_H

#include "rewrite/analysis/module.h"
#include "rewrite/syntax/lines.h"
#include "splice.h"

/* Puts a statement after the docstring and any `__future__` imports. */
void add_import(struct splices *splices, const char *statement);

/* The reverse of add_import. */
void remove_import(struct splices *splices, node_id statement);

/* `wanted`, with underscores added until no variable of the file has that name. */
char *unused_name(const struct module *module, const char *wanted);

#endif
