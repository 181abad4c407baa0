/* After a hang-up, the job that is running goes on to its end, with no screen. */
#include "handlers.h"

#include "core/worker/detached.h"
#include "ui/terminal/terminal.h"

#include <poll.h>

enum {
    REPORT_MS = 300
};

static bool has_work(const struct app *app)
{
    bool only_loads = app->tasks[TASK_MODEL].only_loads;

    return app->waiting || is_busy(app, TASK_KEEP) || (is_busy(app, TASK_MODEL) && !only_loads);
}

struct detached *finish_detached(text_list *messages, struct app *app)
{
    prompt_close(&app->prompt);
    if (!app->opened.autosave || !has_work(app))
        return NULL;

    struct detached *detached = detached_begin(app->opened.workspace);
    size_t first = app->session.messages.count;
    size_t run_count = app->session.runs.count;
    bool is_cancelled = false;

    terminal_let_go();
    app->is_quitting = false;
    while (has_work(app) && !app->prompt.is_open && !terminal_is_told_to_end()) {
        enum task_kind kind = is_busy(app, TASK_KEEP) ? TASK_KEEP : TASK_MODEL;

        if (detached_report(detached, &app->tasks[kind].status)) {
            perform(app, ACTION_CANCEL, NULL);
            is_cancelled = true;
        }
        poll(NULL, 0, REPORT_MS);
        follow_jobs(app);
        refresh_view(app);
    }

    bool has_run = app->session.runs.count > run_count;
    const char *error = has_run ? list_last(&app->session.runs)->error : NULL;

    for (size_t i = first; i < app->session.messages.count; i++)
        list_push(messages, copy_text(app->session.messages.items[i].text));
    if (is_cancelled)
        list_push(messages, copy_text("A job was cancelled after its terminal had gone."));
    else if (error)
        list_push(messages, format_text("A job failed after its terminal had gone. %s", error));
    else
        list_push(
            messages,
            format_text("A job went on after its terminal had gone, and has ended. %s shows it.",
                        key_of(&app->session, ACTION_SHOW_RESULTS)));
    app->is_quitting = true;
    return detached;
}
