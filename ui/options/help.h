/* What --help says. The manual page repeats its parts. */
#ifndef UI_HELP_H
#define UI_HELP_H

#include "flag_table.h"

/* Follows the program's name. */
#define HELP_SUMMARY "finds which operations of a PyTorch model can go to FP8, and at what cost"

/* Lines of at most 100 columns, each with its line end. */
extern const char *const help_terms[3];
extern const char help_exit_status[];

/* "fp8swap scan TARGET" */
NEVER_NULL char *synopsis_of(const struct command_usage *usage);

/* Of one command; for the workbench, of them all. */
void add_help(struct buffer *out, enum command_name command);

#endif
