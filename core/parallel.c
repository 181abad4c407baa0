#include "parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum {
    MOST_THREADS = 16 /* each may hold a large syntax tree */
};

void run_on_threads(size_t count, void *(*work)(void *argument), void *argument)
{
    pthread_t *helpers = allocate(count, sizeof *helpers);
    size_t started = 0;

    while (started + 1 < count && pthread_create(&helpers[started], NULL, work, argument) == 0)
        started++;
    work(argument);
    while (started)
        pthread_join(helpers[--started], NULL);
    free(helpers);
}

struct shared_loop {
    size_t count;
    void (*task)(void *context, size_t index);
    void *context;
    struct job *job;
    const char *label;
    atomic_size_t next;
    atomic_size_t done;
};

static void *take_tasks(void *argument)
{
    struct shared_loop *loop = argument;

    for (size_t i; !job_cancelled(loop->job) && (i = loop->next++) < loop->count;) {
        loop->task(loop->context, i);

        size_t done = ++loop->done;
        job_progress(loop->label ? loop->job : NULL, (double)done / (double)loop->count,
                     "%s %zu of %zu files", loop->label, done, loop->count);
    }
    return NULL;
}

void for_each_in_parallel(size_t count, void (*task)(void *context, size_t index), void *context,
                          struct job *job, const char *label)
{
    struct shared_loop loop = {count, task, context, job, label, 0, 0};
    cpu_set_t allowed;
    size_t processors =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;

    run_on_threads(MIN(MIN(processors, count), MOST_THREADS), take_tasks, &loop);
}
