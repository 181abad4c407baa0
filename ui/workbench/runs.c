/* The list of runs: adding to it, and the actions on one of them. */
#include "handlers.h"

#include "core/plan/store.h"
#include "core/system/paths.h"
#include "ui/text/report.h"

static void index_sites(struct session *session, const struct result *result)
{
    struct model_facts *model = &session->model;

    if (!model->measured)
        model->measured = allocate(session->workspace->site_count, sizeof *model->measured);

    each_item (site, &result->sites)
        if (site->activity.statistics.count)
            model->measured[site->number] = site;
}

struct run_record *add_run(struct app *app, struct kept_run run, struct error error)
{
    run.time = run.time ? run.time : time_stamp();
    if (run.result)
        index_sites(&app->session, run.result);
    if (run.result && run.result->training)
        app->session.model.step = telling_step(run.result->training);
    if (run.result && *run.result->first_nan)
        say(app, ROLE_WARNING, "The first NaN or overflow came from %s.", run.result->first_nan);

    list_push(&app->session.runs, (struct run_record){.kept = run,
                                                      .error = copy_text(error.message),
                                                      .plan = app->opened.plan,
                                                      .is_recent = true});
    forget_selection(app);
    tell_views(app, NEWS_RUNS);
    return list_last(&app->session.runs);
}

void show_outcome(struct app *app, struct run_record *run, const char *title, struct buffer *text)
{
    run = run ? run : add_run(app, (struct kept_run){0}, (struct error){0});
    run->title = copy_text(title);
    run->outcome = buffer_take(text);
    if (!app->prompt.is_open)
        show_view(app, &results_view, NULL);
}

/* The count rules most runs out, at no cost. */
void find_current_run(struct session *session)
{
    json_t *plan = NULL;

    session->current_run = 0;
    for (size_t i = session->runs.count; i > 0 && !session->current_run; i--) {
        const struct run_record *run = &session->runs.items[i - 1];
        const struct result *result = run->kept.result;

        if (run->plan != session->plan || !result || !result->metrics.count ||
            result->sites.count != session->selection.count)
            continue;

        plan = plan ? plan : plan_to_json(session->plan);
        if (same_stored_decisions(run->kept.plan, plan) &&
            same_members(run->kept.plan, plan, (const char *[]){"scheme", NULL}))
            session->current_run = i;
    }
    json_decref(plan);
}

void record_run(struct app *app, struct result *result, json_t *plan, struct error error)
{
    struct kept_run run = {0};

    if (!result)
        json_decref(plan);
    else if (history_keep(&run, app->opened.workspace, result, plan) < 0)
        say(app, ROLE_WARNING, "%s", last_error());

    if (result || (error.message && error.kind != ERROR_CANCELLED))
        add_run(app, run, error);
}

void forget_runs(struct app *app)
{
    each_item (run, &app->session.runs) {
        kept_run_free(&run->kept);
        free(run->error);
        free(run->title);
        free(run->outcome);
    }
    app->session.runs.count = app->session.current_run = app->session.model.tuned_run = 0;
    tell_views(app, NEWS_RUNS);
}

void restore_run(struct app *app, const struct kept_run *run)
{
    struct plan *plan = app->opened.plan;
    text_list lost = {0};

    if (must_wait_for_scan(app, (struct call){.action = ACTION_TOGGLE}))
        return;

    plan_reset(plan);
    if (plan_apply(&lost, plan, run->plan) < 0) {
        abandon_change(app);
    } else {
        plan_commit(plan);
        say(app, ROLE_GOOD, "The plan is that of run %ld again; %s undoes that.", run->number,
            key_of(&app->session, ACTION_UNDO));
    }
    report_lost(app, &lost);
}

const struct kept_run *run_to_report(const struct app *app)
{
    struct target target = current_target(app);
    const struct run_record *run = target.run ? target.run : last_result(&app->session);

    return run ? &run->kept : NULL;
}

void report_run(struct app *app, struct call call)
{
    const struct session *session = &app->session;
    const struct kept_run *run = run_to_report(app);
    char *path = path_absolute(call.argument);

    if (!run) {
        say(app, ROLE_WARNING, "There is no run to report yet.");
    } else if (may_replace(app, call, path)) {
        struct report report = {run, session->gpu,
                                .has_samples = call.action == ACTION_REPORT_SAMPLES};

        if (current_run(session) && run == &current_run(session)->kept && session->model.trace) {
            report.estimates = session->model.estimates;
            report.selection = &session->selection;
            report.baseline = session->model.trace;
        }
        if (write_report(&report, path) < 0)
            say_error(app);
        else
            say(app, ROLE_GOOD, "Wrote run %ld to %s.", run->number, call.argument);
    }
    free(path);
}
