/* Runs: loading the model, measuring the selection, and verifying it. */
#include "handlers.h"

struct measurement {
    struct runner *runner;
    struct selection selection;
    const char *recipe;
    unsigned long generation;
    enum action action; /* ACTION_NONE only loads the model */
    struct result *result;
};

static int measure(void *argument, struct job *job)
{
    struct measurement *work = argument;

    if (work->action == ACTION_NONE)
        return runner_prepare(work->runner, &work->selection, job);
    if (runner_run(&work->result, work->runner, &work->selection, work->recipe, job) < 0)
        return -1;
    return work->action == ACTION_VERIFY
               ? runner_verify(work->result, work->runner, &work->selection, job)
               : 0;
}

static void record(struct app *app, const struct measurement *work, const char *error)
{
    list_push(&app->runs, (struct run_record){work->result, copy_text(error),
                                              copy_text(app->session.workspace->name),
                                              app->session.plan, work->generation});
    app->runs_view = (struct runs_state){0};
}

static void take_news(struct session *session, struct sites_state *sites)
{
    const struct trace *trace = runner_trace(session->runner);

    trace_free(session->trace);
    session->trace = trace ? trace_copy(trace) : NULL;
    session->is_warm = runner_is_warm(session->runner);
    replace_text(&session->device_name, copy_text(runner_device_name(session->runner)));
    sites->is_outdated = true;
}

static void conclude(struct app *app, void *argument, int status)
{
    struct measurement *work = argument;
    bool was_cancelled = app->tasks[TASK_MODEL].status.cancelled;
    bool says_more = status < 0 && strchr(last_error(), '\n');

    if (work->result || (status < 0 && (says_more || !was_cancelled)))
        record(app, work, status < 0 ? last_error() : NULL);

    if (status < 0 && was_cancelled) {
        say(app, ROLE_WARNING, "The run was cancelled.%s",
            says_more ? " The Runs view shows where it was." : "");
    } else if (status < 0) {
        app->waiting = ACTION_NONE;
        if (app->view->context & IN_WORK && !app->prompt.action && !app->sites.is_reviewing)
            show_view(app, &runs_view);
        else
            say_error(app);
    }

    take_news(&app->session, &app->sites);
    selection_free(&work->selection);
    free(work);
}

static void start(struct app *app, enum action action)
{
    struct measurement *work = allocate(1, sizeof *work);
    const struct plan *plan = app->session.plan;

    *work = (struct measurement){app->session.runner, {0},    plan->recipe,
                                 plan->generation,    action, NULL};
    plan_select(&work->selection, plan);
    task_start(app, TASK_MODEL, measure, work, conclude);
}

void load_model(struct app *app)
{
    start(app, ACTION_NONE);
}

static void request(struct app *app, enum action action)
{
    if (must_wait_for_scan(app, action))
        return;

    if (!app->session.runner) {
        perform(app, ACTION_EVALUATOR, NULL);
    } else if (is_busy(app, TASK_MODEL)) {
        app->waiting = action;
    } else if (workspace_is_stale(app->session.workspace)) {
        rescan(app, NULL);
        app->waiting = action;
    } else {
        start(app, action);
    }
}

void start_run(struct app *app, const char *argument)
{
    (void)argument;
    request(app, ACTION_RUN);
}

void start_verify(struct app *app, const char *argument)
{
    (void)argument;
    request(app, ACTION_VERIFY);
}
