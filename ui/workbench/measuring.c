/* Runs: loading the model, measuring the selection, and verifying it. */
#include "handlers.h"

#include "base/text.h"
#include "core/plan/store.h"

enum {
    MANY_IDLE_SITES = 100
};

struct measurement {
    struct runner *runner;
    struct selection selection;
    json_t *plan;
    enum action action; /* ACTION_NONE only loads the model */
    struct result *result;
};

static int measure(void *argument, struct job *job)
{
    struct measurement *work = argument;

    if (work->action == ACTION_NONE)
        return runner_prepare(work->runner, &work->selection, job);
    return runner_measure(&work->result, work->runner, &work->selection,
                          work->action == ACTION_VERIFY, job);
}

static void take_news(struct model_facts *model, const struct runner *runner)
{
    const metric_list *metrics = runner_metrics(runner);

    trace_free(model->trace);
    model->trace = trace_hold(runner_trace(runner));
    model->is_warm = runner_is_warm(runner);
    replace_text(&model->device_name, copy_text(runner_device_name(runner)));
    replace_text(&model->first_metric, copy_text(metrics->count ? metrics->items->name : NULL));
}

/* In a library of many models, the few sites that matter are hard to find by hand. */
static void advise_on_baseline(struct app *app)
{
    const struct trace *trace = app->session.model.trace;
    size_t ran = 0;

    for (size_t site = 0; site < trace->site_count; site++)
        ran += trace->sites[site].calls > 0;
    if (is_of_model(app->opened.workspace))
        return;
    if (ran && trace->site_count > ran + MANY_IDLE_SITES && !app->session.filter_text)
        say(app, ROLE_TEXT,
            "Your model runs %zu site%s. To see only those, press %s and type ran:yes.", ran,
            plural(ran), key_of(&app->session, ACTION_FILTER));
    else if (!plan_count(app->opened.plan) && !app->waiting && !app->tour.is_on &&
             app->first_unread == app->session.messages.count && is_showing(app, &sites_view))
        say(app, ROLE_TEXT,
            "The model has run. Switch sites on with %s or %s, and press %s to measure.",
            key_of(&app->session, ACTION_TOGGLE), key_of(&app->session, ACTION_TOGGLE_SHOWN),
            key_of(&app->session, ACTION_RUN));
}

/* With nothing chosen, a model starts with what `fp8swap run` would take. */
static void start_with_default(struct app *app)
{
    struct plan_request given = options_plan_request(app->options);
    struct plan *plan = app->opened.plan;
    struct plan_request request = {.has_default = true,
                                   .has_recipes =
                                       !same_text(plan->recipe, DEFAULT_RECIPE) || given.recipe};
    text_list notices = {0};

    if (given.plan || given.filters.count)
        return;
    if (request_apply(&notices, plan, &request, app->session.model.trace) < 0)
        abandon_change(app);
    plan_commit(plan);
    say_all(app, &notices);
}

/* A model that has just been opened runs its plan, and then estimates its layers. */
static void measure_unasked(struct app *app, bool has_run)
{
    update_selection(app);
    if (!app->opened.measures_itself || app->waiting || app->has_hung_up)
        return;

    if (!has_run && app->session.selection.count && !current_run(&app->session)) {
        put_off(app, (struct call){.action = ACTION_RUN});
        return;
    }

    app->opened.measures_itself = false;
    if (app->session.selection.count && !app->session.model.estimates)
        put_off(app, (struct call){.action = ACTION_HARM, .argument = "estimate"});
}

static void take_baseline(struct app *app)
{
    plan_learn_paths(app->opened.plan, app->session.model.trace);
    if (app->opened.awaits_baseline)
        apply_launch_options(app);
    if (!plan_count(app->opened.plan) && is_of_model(app->opened.workspace))
        start_with_default(app);
    take_training_recipe(app);
    advise_on_baseline(app);
}

void settle_model(struct app *app, struct error error)
{
    bool was_cancelled = app->tasks[TASK_MODEL].status.cancelled;

    if (error.message && was_cancelled) {
        say(app, ROLE_WARNING, "The run was cancelled.%s",
            error.kind == ERROR_CANCELLED ? "" : " Results shows where it was.");
    } else if (error.message) {
        app->waiting = ACTION_NONE;
        if (current_offers(app).groups & GROUP_PLAN && !app->prompt.is_open)
            show_view(app, &results_view, NULL);
        else
            say(app, ROLE_ERROR, "%s", error.message);
    }

    bool was_traced = app->session.model.trace != NULL;

    forget_selection(app);
    drop_outdated_findings(app, runner_computed(app->opened.runner));
    take_news(&app->session.model, app->opened.runner);
    if (!take_in_packages(app) && !was_traced && app->session.model.trace)
        take_baseline(app);
    tell_views(app, NEWS_SITES);
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct measurement *work = argument;

    settle_model(app, error);
    record_run(app, work->result, work->plan, error);
    save_findings(app);

    if (error.message)
        app->opened.measures_itself = false;
    else if (!is_busy(app, TASK_OPEN))
        measure_unasked(app, work->action != ACTION_NONE);

    selection_free(&work->selection);
    free(work);
}

static void start(struct app *app, enum action action)
{
    struct measurement *work = allocate(1, sizeof *work);
    const struct plan *plan = app->opened.plan;

    *work = (struct measurement){
        .runner = app->opened.runner, .plan = action ? plan_to_json(plan) : NULL, .action = action};
    plan_select(&work->selection, plan);
    task_start(app, TASK_MODEL, measure, work, conclude);
    app->tasks[TASK_MODEL].only_loads = action == ACTION_NONE;
}

void load_model(struct app *app)
{
    start(app, ACTION_NONE);
}

bool claim_model(struct app *app, struct call call)
{
    const struct eval_settings *settings =
        app->opened.workspace ? app->opened.workspace->request.settings : NULL;

    /* A command's default recipe depends on whether it trains. */
    bool is_plain_run = (call.action == ACTION_RUN || call.action == ACTION_VERIFY) &&
                        !(settings && settings->command.count);

    if (!is_busy(app, TASK_OPEN) && !app->opened.runner) {
        show_view(app, &evaluator_view, NULL);
        return false;
    }

    if (!is_busy(app, TASK_OPEN) && !is_busy(app, TASK_MODEL)) {
        if (workspace_is_stale(app->opened.workspace))
            perform(app, ACTION_RESCAN, NULL);
        else if (app->session.model.trace || (is_plain_run && !app->opened.awaits_baseline))
            return true;
        else
            load_model(app); /* the filter may need to know what runs */
    }

    put_off(app, call);
    return false;
}

bool has_baseline(struct app *app, struct call call)
{
    return app->session.model.trace || claim_model(app, call);
}

bool knows_layers(struct app *app)
{
    if (!app->session.model.trace)
        say(app, ROLE_WARNING, "The model must run first. Press %s.",
            key_of(&app->session, ACTION_RUN));
    return app->session.model.trace != NULL;
}

void start_run(struct app *app, struct call call)
{
    if (claim_model(app, call))
        start(app, call.action);
}
