/* Keeps a workspace's plan on disk, so that a dropped connection loses nothing. */
#ifndef CORE_AUTOSAVE_H
#define CORE_AUTOSAVE_H

#include "plan.h"

struct autosave;

/*
 * Restores the saved plan, if `restore` is set, and appends to `notices` whatever the user should
 * know. A saved plan that cannot be read, or that another workbench holds, is never written to.
 */
NEVER_NULL struct autosave *autosave_open(text_list *notices, struct plan *plan, bool restore);

/* Starts saving if the plan has changed. Call it after each change, and when the job has news. */
int autosave_update(struct autosave *autosave);

/* The save in progress, or NULL. */
struct job *autosave_job(const struct autosave *autosave);

/* Saves what is left, and waits for that. */
int autosave_close(struct autosave *autosave);

#endif
