/* Threads live for one call. No pool is left spinning beside PyTorch's, or broken by a fork. */
#include "parallel.h"

#include "fp8emu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    MOST_THREADS = 64,
    ELEMENTS_PER_THREAD = 1 << 18, /* well above the cost of starting one */
};

struct share {
    parallel_task *task;
    const void *context;
    long long first;
    long long end;
    pthread_t thread;
    float result;
    bool started;
};

static atomic_int thread_limit;

void fp8emu_set_threads(int count)
{
    thread_limit = count;
}

static int thread_count(long long items, long long elements)
{
    long long count = elements / ELEMENTS_PER_THREAD;
    if (count < 2)
        return 1;

    long long limit = thread_limit > 0 ? thread_limit : sysconf(_SC_NPROCESSORS_ONLN);
    count = count < limit ? count : limit;
    count = count < items ? count : items;
    count = count < MOST_THREADS ? count : MOST_THREADS;
    return count > 1 ? (int)count : 1;
}

static void *run_share(void *argument)
{
    struct share *share = argument;

    share->result = share->task(share->context, share->first, share->end);
    return NULL;
}

float parallel_run(parallel_task *task, const void *context, long long items, long long elements)
{
    struct share shares[MOST_THREADS];
    int count = thread_count(items, elements);
    float greatest = 0.0F;

    for (int i = 0; i < count; i++) {
        struct share *share = &shares[i];

        *share = (struct share){.task = task,
                                .context = context,
                                .first = items * i / count,
                                .end = items * (i + 1) / count};
        share->started = i > 0 && pthread_create(&share->thread, NULL, run_share, share) == 0;
    }

    for (int i = 0; i < count; i++) {
        if (shares[i].started)
            pthread_join(shares[i].thread, NULL);
        else
            run_share(&shares[i]);
        greatest = shares[i].result > greatest ? shares[i].result : greatest;
    }
    return greatest;
}
