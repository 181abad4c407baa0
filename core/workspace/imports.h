/* Follows imports into the user's own files, and never into installed packages. */
#ifndef CORE_IMPORTS_H
#define CORE_IMPORTS_H

#include "walk.h"

/* Where Python looks for the modules of a folder: the folder itself, or that above its package. */
NEVER_NULL char *import_root(const char *folder);

/* Appends to `files` all that they import, directly or not, and lists those paths in `added`. */
void follow_imports(text_list *added, found_list *files, struct job *job);

#endif
