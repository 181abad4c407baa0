/* One Python process, and the JSON lines to and from it. docs/architecture.md lists them. */
#ifndef CORE_WORKER_H
#define CORE_WORKER_H

#include "core/job.h"
#include "core/system/json.h"

#include <sys/types.h>

struct worker;

struct worker_setup {
    const char *python;
    const char *launcher; /* a shell command that runs its arguments elsewhere, or NULL */
    const char *log_path; /* for all that the model prints, or NULL to keep it only for errors */
    double timeout;       /* seconds for one request, or 0 */

    /* Appends the text to run for a file and returns 1; else 0 for the file as it is, or -1. */
    int (*serve)(struct buffer *out, const char *path, void *context);
    void *context;
};

/* launch.c: the first step of worker_start. `requests` is a pipe, and the others are its outputs.
 */
int launch_worker(pid_t *out, const struct worker_setup *setup, const int requests[2], int events,
                  int log);

int worker_start(struct worker **out, const struct worker_setup *setup, struct job *job);
void worker_stop(struct worker *worker);

/*
 * Sends a request, which it releases, and waits for the reply, which the caller releases.
 * After a failure the worker is in no known state, and must be stopped.
 */
int worker_call(json_t **reply, struct worker *worker, json_t *request, struct job *job);

/* While it is set, the worker's progress is only that within the job's present step. */
void worker_set_quiet(struct worker *worker, bool is_quiet);

/* False if it has died while idle. */
bool worker_is_alive(const struct worker *worker);

#endif
