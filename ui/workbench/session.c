/* The beginning and the end of one opened tree. */
#include "handlers.h"

struct session retire_session(struct app *app)
{
    task_finish(app, TASK_KEEP);
    task_cancel(app, TASK_MODEL);
    task_cancel(app, TASK_DIFF);

    struct session session = app->session;
    if (autosave_close(session.autosave) < 0) {
        say_error(app);
        buffer_format(&app->farewell, "%s%s", app->is_quitting ? last_error() : "",
                      app->is_quitting ? "\n" : "");
    }

    each_item (run, &app->runs)
        run->plan = NULL;
    diff_forget(&app->diff);
    sites_forget(&app->sites);
    if (app->view == &inspect_view)
        app->view = &sites_view;
    if (app->pager.behind == &inspect_view)
        app->pager.behind = &sites_view;
    app->session = (struct session){0};
    return session;
}

void free_session(struct session session)
{
    runner_free(session.runner);
    trace_free(session.trace);
    plan_free(session.plan);
    workspace_free(session.workspace);
    ranking_free(session.ranking);
    free(session.measured);
    free(session.device_name);
    free(session.first_metric);
}

void close_session(struct app *app)
{
    free_session(retire_session(app));
}

void begin_session(struct app *app, struct workspace *workspace)
{
    const char *recipe = NULL;

    workspace_catch_up(workspace);
    app->session = (struct session){.workspace = workspace, .plan = plan_new(workspace)};
    if (app->settings.recipe && !app->tour.is_on &&
        plan_intern(&recipe, app->session.plan, app->settings.recipe) == 0)
        plan_set_recipe(app->session.plan, recipe);
    plan_settle(app->session.plan);
}
