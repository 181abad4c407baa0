/* The last delta, the estimates and the budget, from one start to the next. */
#include "handlers.h"

#include "base/text.h"
#include "core/results/findings_file.h"

void save_findings(const struct app *app)
{
    const struct session *session = &app->session;
    const struct run_record *run =
        current_run(session) ? current_run(session) : last_result(session);
    struct last_findings findings = {session->model.computed,
                                     run && run->plan == session->plan ? run->kept.number : 0,
                                     session->model.estimates, session->budgets};

    if (session->model.computed && !app->tour.is_on)
        last_findings_store(&findings, session->workspace);
}

void restore_findings(struct app *app)
{
    struct session *session = &app->session;
    struct last_findings findings =
        app->tour.is_on ? (struct last_findings){0} : last_findings_load(session->workspace);

    text_list_free(&session->budgets);
    session->budgets = findings.budgets;
    session->model.computed = findings.computed;
    session->model.estimates = findings.estimates;

    each_item (run, &session->runs)
        if (findings.run && run->kept.number == findings.run)
            run->plan = session->plan;
    forget_selection(app);
}

void drop_outdated_findings(struct app *app, const char *computed)
{
    struct model_facts *model = &app->session.model;

    if (!computed || same_text(computed, model->computed))
        return;

    each_item (run, &app->session.runs)
        run->plan = NULL;
    estimates_free(model->estimates);
    model->estimates = NULL;
    replace_text(&model->computed, copy_text(computed));
}
