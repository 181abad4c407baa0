/* The table of commands and flags: reading a command line by it, and printing it as help. */
#ifndef UI_FLAGS_H
#define UI_FLAGS_H

#include "options.h"

extern const char *const command_names[COMMAND_COUNT];

/* Fills in the options as they were typed. */
int read_arguments(struct options *options, int count, char **arguments);

void print_usage(void);

#endif
