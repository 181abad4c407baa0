/*
 * Work on a thread of its own, with progress and cancelling. Slow functions in core take a job
 * to report to; it may be NULL when they are called directly.
 */
#ifndef CORE_JOB_H
#define CORE_JOB_H

#include "base/error.h"

#include <jansson.h>

#define PROGRESS_UNKNOWN (-1.0)

struct job;

struct job_status {
    char label[200];
    double share; /* 0 to 1, or PROGRESS_UNKNOWN */
    double seconds;
    double seconds_left; /* until the share is 1, at its pace so far; negative while unknown */
    bool finished;
    bool cancelled;
};

typedef int job_work(void *argument, struct job *job);

/* For the owner. */

NEVER_NULL struct job *job_start(job_work *work, void *argument);

/* Readable whenever there is news. job_poll takes the news. */
int job_descriptor(const struct job *job);
struct job_status job_poll(struct job *job);

/* The last that the work has shown, for the caller to release; or NULL. */
json_t *job_preview(struct job *job);

/* Asks the work to stop soon. Call it again while waiting, to wake work that blocks anew. */
void job_cancel(struct job *job);

/* Waits, frees the job, and returns the work's result, with its error set on this thread. */
int job_finish(struct job *job);

/* For the work. */

PRINTF_LIKE(3) void job_progress(struct job *job, double share, const char *format, ...);

/*
 * The same for work in slow steps, of which `done` are over. job_progress_in_step then says how far
 * the next one has come, from 0 to 1.
 */
PRINTF_LIKE(4) void job_step(struct job *job, size_t done, size_t total, const char *format, ...);
void job_progress_in_step(struct job *job, double share);

/* Shows what it has found so far, which must not change afterwards. */
void job_show(struct job *job, json_t *preview);

bool job_cancelled(const struct job *job);

/* -1, with the error set, once the job is cancelled. */
int job_check(const struct job *job);

/* Seconds since some fixed moment. */
double now(void);

#endif
