#include "worker.h"

#include "core/system/paths.h"
#include "core/system/process.h"
#include "replies.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAST_WORDS_SECONDS 0.4

enum {
    PATIENCE_MS = 100,
    LOG_TAIL_BYTES = 3000,
    LOG_TAIL_LINES = 20,
};

struct worker {
    struct worker_setup setup;
    pid_t process; /* 0 once it is reaped */
    int requests;
    int events;
    int log;
    struct buffer received;
    bool is_quiet;
};

static int open_log(const char *path)
{
    int log = path ? open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE)
                   : memfd_create("worker log", MFD_CLOEXEC);

    return log < 0 ? fail("Cannot open the log %s: %s.", path ? path : "in memory", strerror(errno))
                   : log;
}

static int await(json_t **out, struct worker *worker, const char *wanted, struct job *job);

int worker_start(struct worker **out, const struct worker_setup *setup, struct job *job)
{
    struct worker *worker = allocate(1, sizeof *worker);
    int requests[2] = {-1, -1};
    int events[2] = {-1, -1};

    worker->setup = *setup;
    worker->log = open_log(setup->log_path);

    int status = worker->log < 0 ? -1 : 0;
    if (status == 0 && (pipe2(requests, O_CLOEXEC) < 0 || pipe2(events, O_CLOEXEC) < 0))
        status = fail("Cannot make a pipe: %s.", strerror(errno));
    if (status == 0)
        status = launch_worker(&worker->process, setup, requests, events[1], worker->log);

    close(requests[0]);
    close(events[1]);
    worker->requests = requests[1];
    worker->events = events[0];
    fcntl(worker->requests, F_SETFL, O_NONBLOCK);

    /* Until Python is there, a launcher's shell would take a request for more of its script. */
    json_t *greeting = NULL;
    if (status == 0 && setup->launcher)
        status = await(&greeting, worker, "ready", job) < 0 ? -1 : check_greeting(greeting);
    json_decref(greeting);

    if (status < 0)
        worker_stop(worker);
    *out = status < 0 ? NULL : worker;
    return status;
}

void worker_stop(struct worker *worker)
{
    if (!worker)
        return;

    /* The end of its input stops a worker that is elsewhere, and the launcher then tidies up. */
    close(worker->requests);
    for (double end = now() + LAST_WORDS_SECONDS;
         worker->setup.launcher && worker_is_alive(worker) && now() < end;)
        usleep(1000);

    if (worker->process)
        process_stop(worker->process);
    close(worker->events);
    close(worker->log);
    buffer_free(&worker->received);
    free(worker);
}

void worker_set_quiet(struct worker *worker, bool is_quiet)
{
    worker->is_quiet = is_quiet;
}

bool worker_is_alive(const struct worker *worker)
{
    return worker && worker->process && !process_has_ended(worker->process);
}

/* A worker that has stopped reading shows itself when its answer does not come. */
static void send_message(struct worker *worker, json_t *message, const struct job *job)
{
    struct buffer line = {0};

    json_append(&line, message);
    buffer_add_byte(&line, '\n');

    for (size_t sent = 0; sent < line.length;) {
        ssize_t count = write(worker->requests, line.data + sent, line.length - sent);

        if (count >= 0)
            sent += (size_t)count;
        else if ((errno != EAGAIN && errno != EINTR) || job_cancelled(job) ||
                 !worker_is_alive(worker))
            break;
        else
            poll(&(struct pollfd){worker->requests, POLLOUT, 0}, 1, PATIENCE_MS);
    }
    buffer_free(&line);
}

enum arrival {
    ARRIVED,
    NOT_YET,
    GONE,
};

/* A line that is no JSON, such as one printed before the worker took over, gives NULL. */
static enum arrival receive(json_t **out, struct worker *worker)
{
    struct buffer *received = &worker->received;
    const char *end = memchr(buffer_text(received), '\n', received->length);
    char chunk[1 << 16];

    *out = NULL;
    if (end) {
        size_t length = (size_t)(end - received->data) + 1;

        *out = json_loadb(received->data, length, JSON_ALLOW_NUL, NULL);
        memmove(received->data, end + 1, received->length - length);
        buffer_truncate(received, received->length - length);
        return ARRIVED;
    }

    bool was_alive = worker_is_alive(worker);
    if (poll(&(struct pollfd){worker->events, POLLIN, 0}, 1, PATIENCE_MS) <= 0)
        return was_alive ? NOT_YET : GONE;

    ssize_t count = TEMP_FAILURE_RETRY(read(worker->events, chunk, sizeof chunk));
    buffer_add(received, chunk, count > 0 ? (size_t)count : 0);
    return count > 0 ? NOT_YET : GONE;
}

/* Adds the end of what the model printed to the error. */
static void append_log(const struct worker *worker)
{
    char tail[LOG_TAIL_BYTES + 1] = {0};
    off_t size = lseek(worker->log, 0, SEEK_END);
    ssize_t length = pread(worker->log, tail, LOG_TAIL_BYTES, MAX(size - LOG_TAIL_BYTES, 0));
    char *modules = strstr(tail, "\nExtension modules:");

    length = modules ? modules - tail : length;
    while (length > 0 && tail[length - 1] == '\n')
        length--;
    if (length <= 0)
        return;

    const char *start = tail + length;
    for (int lines = 0; start > tail && (start[-1] != '\n' || ++lines < LOG_TAIL_LINES);)
        start--;
    set_error("%s\nIts last output:\n%.*s", last_error(), (int)(tail + length - start), start);
}

static int report_death(struct worker *worker)
{
    /* Its pipe closes a moment before it can be reaped with its own status. */
    for (double end = now() + 1; worker_is_alive(worker) && now() < end;)
        usleep(1000);

    int status = process_stop(worker->process);
    worker->process = 0;

    if (WIFSIGNALED(status))
        set_error("The worker crashed: %s (signal %d).%s", strsignal(WTERMSIG(status)),
                  WTERMSIG(status),
                  WTERMSIG(status) == SIGKILL ? " It may have run out of memory." : "");
    else
        set_error("The worker (%s) exited with status %d before it answered.",
                  worker->setup.launcher ? worker->setup.launcher : worker->setup.python,
                  WEXITSTATUS(status));

    append_log(worker);
    return -1;
}

/* Asks where the model is, which tells the user what hangs. */
static int report_interruption(struct worker *worker, struct job *job)
{
    if (job_check(job) == 0)
        set_error("The evaluator took more than %g s. Raise --timeout, or evaluate less.",
                  worker->setup.timeout);

    send_message(worker, json_pack("{s:s}", "op", "where"), job);
    for (double end = now() + LAST_WORDS_SECONDS; now() < end;) {
        json_t *event = NULL;

        if (receive(&event, worker) == GONE)
            break;

        bool is_answer = same_text(json_member_text(event, "event"), "where");
        if (is_answer && *json_member_text(event, "text"))
            set_error("%s It was at:\n%s", last_error(), json_member_text(event, "text"));
        json_decref(event);
        if (is_answer)
            break;
    }
    return -1;
}

static int serve(struct worker *worker, const json_t *event, const struct job *job)
{
    char *path = json_read_path(json_object_get(event, "path"));
    struct buffer source = {0};
    int served =
        worker->setup.serve ? worker->setup.serve(&source, path, worker->setup.context) : 0;

    if (served >= 0)
        send_message(worker,
                     json_pack("{s:s, s:o}", "op", "answer", "text",
                               served ? json_bytes(source.data, source.length) : json_null()),
                     job);
    buffer_free(&source);
    free(path);
    return served < 0 ? -1 : 0;
}

static int handle(struct worker *worker, const json_t *event, struct job *job)
{
    const char *name = json_member_text(event, "event");

    if (same_text(name, "ready"))
        return check_greeting(event);
    if (same_text(name, "source"))
        return serve(worker, event, job);
    if (same_text(name, "error"))
        return fail_as(json_is_true(json_object_get(event, "outdated")) ? ERROR_OUTDATED
                                                                        : ERROR_OTHER,
                       "%s", json_member_text(event, "message"));

    double share = json_member_number(event, "share");
    if (same_text(name, "progress") && worker->is_quiet) {
        job_progress_in_step(job, share);
    } else if (same_text(name, "progress")) {
        job_show(job, json_object_get(event, "training"));
        job_progress(job, share, "%s", json_member_text(event, "label"));
    }
    return 0;
}

static int await(json_t **out, struct worker *worker, const char *wanted, struct job *job)
{
    double deadline = now() + worker->setup.timeout;
    int status = 0;

    while (status == 0) {
        json_t *event = NULL;

        if (job_cancelled(job) || (worker->setup.timeout > 0 && now() > deadline))
            return report_interruption(worker, job);
        if (receive(&event, worker) == GONE)
            return report_death(worker);

        if (same_text(json_member_text(event, "event"), wanted)) {
            *out = event;
            return 0;
        }
        status = handle(worker, event, job);
        json_decref(event);
    }
    return status;
}

int worker_call(json_t **reply, struct worker *worker, json_t *request, struct job *job)
{
    char *op = copy_text(json_member_text(request, "op"));

    send_message(worker, request, job);
    int status = await(reply, worker, "done", job);
    if (status == 0 && (status = check_reply(op, *reply)) < 0) {
        json_decref(*reply);
        *reply = NULL;
    }
    free(op);
    return status;
}
