#include "job.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#define NEWS_INTERVAL 0.08     /* seconds */
#define LEAST_PACE_SECONDS 0.5 /* of progress, before the time left is told */
#define INSTANT_SECONDS                                                                            \
    0.02                /* a step this quick, such as a stored trial, tells nothing of the pace */
#define LEAST_FALL 0.02 /* of the share, that begins a stage: threads report out of order */

enum {
    WAKE_SIGNAL = SIGURG
};

struct moment {
    double time;
    double share;
};

struct job {
    job_work *work;
    void *argument;
    pthread_t thread;
    int news;
    double started;
    atomic_bool cancelled;

    pthread_mutex_t lock; /* over the rest */
    struct job_status status;
    struct moment first; /* of the present stage, which ends when the share falls */
    struct moment last;  /* at which the share grew */
    size_t steps_done;
    size_t step_count;
    double last_news;
    json_t *preview;
    int result;
    struct error error;
};

double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void do_nothing(int signal)
{
    (void)signal;
}

static void *run(void *argument)
{
    struct job *job = argument;
    int result = job->work(job->argument, job);

    pthread_mutex_lock(&job->lock);
    job->result = result;
    job->error = result < 0 ? copy_last_error() : (struct error){0};
    job->status.finished = true;
    eventfd_write(job->news, 1);
    pthread_mutex_unlock(&job->lock);
    return NULL;
}

struct job *job_start(job_work *work, void *argument)
{
    struct job *job = allocate(1, sizeof *job);
    sigset_t blocked;
    sigset_t before;

    *job = (struct job){.work = work,
                        .argument = argument,
                        .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                        .started = now(),
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .status.share = PROGRESS_UNKNOWN};

    /* The terminal's signals are for the main thread. Ours only interrupts a blocking call. */
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    sigfillset(&blocked);
    sigdelset(&blocked, WAKE_SIGNAL);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);

    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    if (job->news < 0 || pthread_create(&job->thread, NULL, run, job) != 0) {
        fputs("fp8swap: the system allows no more threads or open files\n", stderr);
        abort();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return job;
}

int job_descriptor(const struct job *job)
{
    return job->news;
}

/* It counts down between reports, and is unknown again once the work is well past it. */
static double seconds_left(const struct job *job)
{
    double taken = job->last.time - job->first.time;
    double gained = job->last.share - job->first.share;

    if (taken < LEAST_PACE_SECONDS || gained <= 0)
        return PROGRESS_UNKNOWN;

    double left = (1 - job->last.share) * taken / gained - (now() - job->last.time);
    return left < -1 ? PROGRESS_UNKNOWN : fmax(left, 0);
}

struct job_status job_poll(struct job *job)
{
    eventfd_t count = 0;

    pthread_mutex_lock(&job->lock);
    struct job_status status = job->status;
    status.seconds_left = seconds_left(job);
    if (!status.finished)
        eventfd_read(job->news, &count);
    pthread_mutex_unlock(&job->lock);

    status.seconds = now() - job->started;
    status.cancelled = job->cancelled;
    return status;
}

json_t *job_preview(struct job *job)
{
    pthread_mutex_lock(&job->lock);
    json_t *preview = json_deep_copy(job->preview);
    pthread_mutex_unlock(&job->lock);
    return preview;
}

void job_cancel(struct job *job)
{
    job->cancelled = true;

    pthread_mutex_lock(&job->lock);
    if (!job->status.finished)
        pthread_kill(job->thread, WAKE_SIGNAL);
    pthread_mutex_unlock(&job->lock);
}

int job_finish(struct job *job)
{
    while (job->cancelled && !job_poll(job).finished) {
        job_cancel(job);
        usleep(5000);
    }
    pthread_join(job->thread, NULL);

    int result = job->result;
    if (job->error.message)
        fail_with(job->error);

    close(job->news);
    json_decref(job->preview);
    free(job->error.message);
    free(job);
    return result;
}

/* Hold the lock. */
static void move_to(struct job *job, double share, bool begins_stage)
{
    if (begins_stage || job->status.share < 0 || share < job->last.share - LEAST_FALL)
        job->first = job->last = (struct moment){now(), share};
    else if (share > job->last.share)
        job->last = (struct moment){now(), share};
    job->status.share = share;

    if (now() - job->last_news >= NEWS_INTERVAL) {
        job->last_news = now();
        eventfd_write(job->news, 1);
    }
}

void job_progress(struct job *job, double share, const char *format, ...)
{
    va_list arguments;

    if (!job)
        return;

    pthread_mutex_lock(&job->lock);
    va_start(arguments, format);
    vsnprintf(job->status.label, sizeof job->status.label, format, arguments);
    va_end(arguments);
    move_to(job, share, job->step_count > 0);
    job->step_count = 0;
    pthread_mutex_unlock(&job->lock);
}

void job_step(struct job *job, size_t done, size_t total, const char *format, ...)
{
    va_list arguments;

    if (!job)
        return;

    pthread_mutex_lock(&job->lock);
    va_start(arguments, format);
    vsnprintf(job->status.label, sizeof job->status.label, format, arguments);
    va_end(arguments);
    move_to(job, (double)done / (double)MAX(total, 1),
            total != job->step_count || now() - job->first.time < INSTANT_SECONDS);
    job->steps_done = done;
    job->step_count = total;
    pthread_mutex_unlock(&job->lock);
}

void job_progress_in_step(struct job *job, double share)
{
    if (!job)
        return;

    /* Several workers may report, and each may have several stages. The furthest counts. */
    pthread_mutex_lock(&job->lock);
    if (job->step_count)
        move_to(
            job,
            fmax(((double)job->steps_done + share) / (double)job->step_count, job->status.share),
            false);
    pthread_mutex_unlock(&job->lock);
}

void job_show(struct job *job, json_t *preview)
{
    if (!job || !preview)
        return;

    pthread_mutex_lock(&job->lock);
    json_decref(job->preview);
    job->preview = json_incref(preview);
    pthread_mutex_unlock(&job->lock);
}

bool job_cancelled(const struct job *job)
{
    return job && job->cancelled;
}

int job_check(const struct job *job)
{
    return job_cancelled(job) ? fail_as(ERROR_CANCELLED, "Cancelled.") : 0;
}
