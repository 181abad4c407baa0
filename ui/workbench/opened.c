/* The beginning and the end of one opened tree. */
#include "handlers.h"

static void forget_model(struct model_facts *model)
{
    trace_free(model->trace);
    estimates_free(model->estimates);
    frontier_free(&model->frontier);
    selection_free(&model->tuned_from);
    ranking_free(model->ranking);
    searches_free(&model->searches);
    json_decref(model->live_curves);
    free(model->measured);
    free(model->computed);
    free(model->device_name);
    free(model->first_metric);
    *model = (struct model_facts){0};
}

void forget_selection(struct app *app)
{
    app->session.current_run = 0;
    app->session.gain = (struct gain){0};
    selection_free(&app->session.selection);
    objections_free(&app->session.objections);
    harm_free(&app->session.harm);
}

struct opened retire_code(struct app *app)
{
    task_finish(app, TASK_KEEP);
    task_cancel(app, TASK_MODEL);

    save_findings(app);

    struct opened opened = app->opened;
    if (autosave_close(opened.autosave) < 0) {
        say_error(app);
        if (app->is_quitting)
            buffer_format(app->farewell, "%s\n", last_error());
    }

    tell_views(app, NEWS_CLOSING);
    each_item (run, &app->session.runs)
        run->plan = NULL;
    forget_shown_patch(app);
    forget_selection(app);
    forget_model(&app->session.model);

    app->opened = (struct opened){0};
    app->session.workspace = NULL;
    app->session.plan = NULL;
    return opened;
}

void free_code(struct opened opened)
{
    runner_free(opened.runner);
    plan_free(opened.plan);
    workspace_free(opened.workspace);
}

void close_code(struct app *app)
{
    free_code(retire_code(app));
}

void begin_code(struct app *app, struct workspace *workspace)
{
    const char *recipe = NULL;

    workspace_catch_up(workspace);
    struct plan *plan = plan_new(workspace);
    if (app->settings.recipe && !app->tour.is_on &&
        plan_intern(&recipe, plan, app->settings.recipe) == 0)
        plan_set_recipe(plan, recipe);
    plan_settle(plan);

    app->opened = (struct opened){.workspace = workspace, .plan = plan};
    app->session.workspace = workspace;
    app->session.plan = plan;
}

static void judge_selection(struct session *session)
{
    const struct model_facts *model = &session->model;

    session->gain = predict_selection(&session->selection, model->trace, chosen_gpu(session));
    if (session->plan->scheme)
        list_objections(&session->objections, &session->selection, model->trace);
    if (model->estimates)
        harm_weigh(&session->harm, model->estimates, session->plan, &session->selection,
                   model->trace);
}

void update_selection(struct app *app)
{
    struct opened *opened = &app->opened;
    struct selection *selection = &app->session.selection;

    if (!opened->plan ||
        (selection->workspace && opened->selected_generation == opened->plan->generation &&
         opened->selected_sites == opened->plan->choices.count))
        return;

    forget_selection(app);
    plan_select(selection, opened->plan);
    if (app->session.model.trace)
        judge_selection(&app->session);
    find_current_run(&app->session);
    opened->selected_generation = opened->plan->generation;
    opened->selected_sites = opened->plan->choices.count;
}
