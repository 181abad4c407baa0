/* How a project wants its code laid out, from the settings of its linters. */
#ifndef CORE_PATCH_LAYOUT_H
#define CORE_PATCH_LAYOUT_H

#include "core/workspace/workspace.h"

/* The names that its own code is imported by. */
void list_own_modules(text_list *out, const struct workspace *workspace);

/* From the nearest folder with a line limit, up to `top`. It leaves `own_modules` NULL. */
struct code_layout read_layout(const struct source_file *file, const char *top);

#endif
