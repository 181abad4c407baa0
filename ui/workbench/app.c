#include "app.h"

enum {
    MOST_MESSAGES = 2000
};

void say(struct app *app, enum role role, const char *format, ...)
{
    va_list arguments;

    if (app->session.messages.count == MOST_MESSAGES) {
        free(app->session.messages.items[0].text);
        memmove(app->session.messages.items, app->session.messages.items + 1,
                --app->session.messages.count * sizeof(struct message));
        app->first_unread -= app->first_unread > 0;
    }

    va_start(arguments, format);
    list_push(&app->session.messages, (struct message){format_text_v(format, arguments), role});
    va_end(arguments);
}

void say_error(struct app *app)
{
    say(app, ROLE_ERROR, "%s", last_error());
}

void say_all(struct app *app, text_list *notices)
{
    size_t shown = MIN(notices->count, MOST_MESSAGES / 4);

    for (size_t i = 0; i < shown; i++)
        say(app, ROLE_WARNING, "%s", notices->items[i]);
    if (shown < notices->count)
        say(app, ROLE_WARNING, "There are %zu more like these.", notices->count - shown);
    text_list_free(notices);
}

void task_start(struct app *app, enum task_kind kind, job_work *work, void *argument,
                conclusion *conclude)
{
    app->tasks[kind] = (struct task){.job = job_start(work, argument),
                                     .argument = argument,
                                     .conclude = conclude,
                                     .status.share = PROGRESS_UNKNOWN};
    app->session.is_busy[kind] = true;
}

void task_finish(struct app *app, enum task_kind kind)
{
    struct task task = app->tasks[kind];

    if (!task.job)
        return;

    /* The slot keeps the last status, and is free for the conclusion to use. */
    app->tasks[kind] = (struct task){.status = job_poll(task.job)};
    app->session.is_busy[kind] = false;

    struct error error = job_finish(task.job) < 0 ? copy_last_error() : (struct error){0};
    task.conclude(app, task.argument, error);
    free(error.message);
}

void task_cancel(struct app *app, enum task_kind kind)
{
    if (is_busy(app, kind))
        job_cancel(app->tasks[kind].job);
    task_finish(app, kind);
}
