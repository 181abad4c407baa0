/*
 * A job that goes on after its terminal has hung up. It holds a lock, and keeps a file with its
 * progress and then its outcome, through which the next workbench follows it, even from another
 * machine with the same home folder.
 */
#ifndef CORE_DETACHED_H
#define CORE_DETACHED_H

#include "core/workspace/workspace.h"

struct detached;

NEVER_NULL struct detached *detached_begin(const struct workspace *workspace);

/* Returns whether it has been asked to stop. */
bool detached_report(struct detached *detached, const struct job_status *status);

/* Call it once the result and the plan are stored. */
void detached_end(struct detached *detached, const text_list *messages);

/*
 * Waits for such a job, if the workspace has one, showing its progress as that of `job`. It then
 * appends what that had to say. `is_followed` is set meanwhile. Cancelling `job` only ends the
 * wait.
 */
void detached_follow(text_list *messages, atomic_bool *is_followed,
                     const struct workspace *workspace, struct job *job);

void detached_cancel(const struct workspace *workspace);

#endif
