/*
 * The files of installed packages that a workspace's model computes in. A baseline shows them, and
 * from then on they open with the workspace. They are never written: each has a host among the
 * user's files, where a patch calls fp8swap.swap_installed.
 */
#ifndef CORE_PACKAGES_H
#define CORE_PACKAGES_H

#include "workspace.h"

#include <jansson.h>

/*
 * Takes in a baseline's "files". `ran` is a file whose sites ran, or NULL: the host of those that
 * none of the user's files calls. Returns whether the workspace would now open otherwise.
 */
bool remember_package_files(const struct workspace *workspace, json_t *files,
                            const struct source_file *ran);

/* For workspace_open. The first appends them; the second gives one what its host says of it. */
void list_package_files(struct workspace *workspace);
void settle_package_file(struct source_file *file, const struct workspace *workspace);

/* How fp8swap.Site names one of their sites, besides by its id. */
NEVER_NULL char *installed_text(struct site_ref ref);
uint32_t installed_repeat(struct site_ref ref);

/* The site of `file` that an entry of a host's scan names, or NULL. */
struct site *find_installed(const struct source_file *file, const struct scan *host,
                            const struct written_installed *entry);

#endif
