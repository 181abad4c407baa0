/*
 * The scans of a workspace, cached so that opening it again parses only what has changed.
 * It is only a cache: one that is missing, damaged or from another build is ignored.
 */
#ifndef CORE_INDEX_H
#define CORE_INDEX_H

#include "workspace.h"

struct index;

NEVER_NULL struct index *index_load(const struct workspace *workspace);
void index_free(struct index *index);

/* Fills in the file's scan and hash if the index has it with the same stamp. Any thread may ask. */
bool index_restore(const struct index *index, struct source_file *file);

void index_save(const struct index *index, const struct workspace *workspace);

#endif
