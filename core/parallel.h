/* Shares one job's work among threads. */
#ifndef CORE_PARALLEL_H
#define CORE_PARALLEL_H

#include "job.h"

/* Runs `work` on up to `count` threads at once, this one always among them, and waits for all. */
void run_on_threads(size_t count, void *(*work)(void *argument), void *argument);

/*
 * Calls `task` for each index below `count`, on all processors, until the job is cancelled.
 * With no label it reports no progress.
 */
void for_each_in_parallel(size_t count, void (*task)(void *context, size_t index), void *context,
                          struct job *job, const char *label);

#endif
