#ifndef UI_WORKBENCH_H
#define UI_WORKBENCH_H

#include "ui/options/options.h"

enum exit_code workbench_main(const struct options *options);

/* The Python that its settings name, or NULL. The caller frees it. */
char *workbench_python(void);

#endif
