/* Numbered files in the state folder: FOLDER/NUMBER/HASH.json, where HASH stands for the code. */
#ifndef CORE_HISTORY_FILES_H
#define CORE_HISTORY_FILES_H

#include "core/system/json.h"
#include "core/workspace/workspace.h"

/* Takes the next number, and gives the path for its file. No two programs get the same one. */
int history_claim(long *number, char **path, const char *kind, const struct workspace *workspace);

/* The numbers that are taken, the oldest first. */
void history_numbers(text_list *out, const char *kind);

/* The file with a number, if there is one and it is the workspace's. NULL takes any workspace. */
char *history_path(const char *kind, const char *number, const struct workspace *workspace);

/* The present moment in UTC, as ISO 8601. */
NEVER_NULL char *time_stamp(void);

/* A stored file's first members: its format, and when and on what it was measured. */
json_t *history_heading(const char *format, int version, const struct workspace *workspace);

/* Whether what was measured on `model`, as the heading names it, is listed for a workspace. */
bool is_listed_for(const char *model, const struct workspace *workspace);

#endif
