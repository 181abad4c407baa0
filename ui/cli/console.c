#include "console.h"

#include "base/text.h"
#include "ui/text/describe.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define QUIET_SECONDS 0.5 /* before progress is worth showing */

enum {
    MOST_REMARKS = 20,
    TICK_MS = 100,
};

static volatile sig_atomic_t has_been_interrupted;

static void put_safely(FILE *stream, const char *text, size_t length, const char *passing)
{
    struct buffer safe = {0};

    add_printable(&safe, text, length, passing);
    fwrite(buffer_text(&safe), 1, safe.length, stream);
    buffer_free(&safe);
}

void print(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = format_text_v(format, arguments);
    va_end(arguments);

    put_safely(stdout, text, strlen(text), "\n\t");
    free(text);
}

void print_field(const char *text)
{
    put_safely(stdout, text, strlen(text), "");
}

void print_json(json_t *value)
{
    struct buffer line = {0};

    json_append(&line, value);
    puts(buffer_text(&line));
    buffer_free(&line);
}

void print_bytes(const struct buffer *bytes)
{
    if (isatty(STDOUT_FILENO))
        put_safely(stdout, buffer_text(bytes), bytes->length, "\n\t");
    else
        fwrite(buffer_text(bytes), 1, bytes->length, stdout);
}

int flush_output(void)
{
    /* A reader such as `head` may stop early, and that is no fault. */
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return 0;
    return fail("Cannot write the output: %s.", strerror(errno));
}

void remark(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = format_text_v(format, arguments);
    va_end(arguments);

    fflush(stdout);
    fputs("fp8swap: ", stderr);
    put_safely(stderr, text, strlen(text), "\n\t");
    fputc('\n', stderr);
    free(text);
}

void remark_all(text_list *messages)
{
    size_t shown = isatty(STDERR_FILENO) ? MIN(messages->count, MOST_REMARKS) : messages->count;

    for (size_t i = 0; i < shown; i++)
        remark("%s", messages->items[i]);
    if (shown < messages->count)
        remark("And %zu more like these. Add 2>FILE to get them all.", messages->count - shown);
    text_list_free(messages);
}

enum exit_code failure(void)
{
    remark("%s", last_error());
    return EXIT_FAILED;
}

bool confirm(const char *question)
{
    char answer[16];

    if (!isatty(STDIN_FILENO))
        return false;

    put_safely(stderr, question, strlen(question), "");
    fputs(" [y/N] ", stderr);
    return fgets(answer, sizeof answer, stdin) && (answer[0] == 'y' || answer[0] == 'Y');
}

static void note_interrupt(int signal)
{
    (void)signal;
    has_been_interrupted = true;
}

static void catch_interrupts(void (*handler)(int))
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

    for (size_t i = 0; i < COUNT(signals); i++) {
        struct sigaction before;

        /* One that is ignored, as under nohup, stays so. */
        sigaction(signals[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

static void show_progress(const struct job_status *status)
{
    fputs("\r\033[K", stderr);
    put_safely(stderr, status->label, strnlen(status->label, 50), "");
    if (status->share >= 0)
        fprintf(stderr, " %.0f%%", 100 * status->share);

    char *time = describe_time(status);
    fprintf(stderr, " (%s)", time);
    free(time);
}

int wait_for(job_work *work, void *argument)
{
    bool may_show = isatty(STDERR_FILENO) && !same_text(getenv("TERM"), "dumb");
    bool has_shown = false;

    catch_interrupts(note_interrupt);
    struct job *job = job_start(work, argument);

    for (struct job_status status; !(status = job_poll(job)).finished;) {
        if (has_been_interrupted)
            job_cancel(job);
        if (may_show && status.seconds > QUIET_SECONDS) {
            show_progress(&status);
            has_shown = true;
        }
        poll(&(struct pollfd){job_descriptor(job), POLLIN, 0}, 1, TICK_MS);
    }

    if (has_shown)
        fputs("\r\033[K", stderr);
    catch_interrupts(SIG_DFL);
    return job_finish(job);
}
