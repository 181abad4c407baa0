/* Estimating every layer's harm from one backward pass. */
#include "handlers.h"

#include "base/text.h"
#include "core/search/candidates.h"
#include "core/search/explain.h"

struct estimation {
    struct runner *runner;
    struct selection selection;
    text_list recipes; /* besides each layer's own */
    struct estimates *estimates;
};

static void free_estimation(struct estimation *work)
{
    estimates_free(work->estimates);
    selection_free(&work->selection);
    text_list_free(&work->recipes);
    free(work);
}

static int estimate(void *argument, struct job *job)
{
    struct estimation *work = argument;

    return explain_selection(&work->estimates, work->runner, &work->selection, &work->recipes, job);
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct estimation *work = argument;

    record_run(app, NULL, NULL, error);
    settle_model(app, error);

    if (!error.message && work->estimates->unavailable) {
        app->waiting = app->waiting == ACTION_EXPLAIN ? ACTION_NONE : app->waiting;
        say(app, ROLE_WARNING,
            "Nothing could be estimated, as %s. %s can measure each layer instead.",
            work->estimates->unavailable, key_of(&app->session, ACTION_HARM));
    } else if (!error.message) {
        estimates_free(app->session.model.estimates);
        app->session.model.estimates = work->estimates;
        work->estimates = NULL;
        tell_views(app, NEWS_ESTIMATES);
        save_findings(app);
        if (!is_showing(app, &model_view))
            say(app, ROLE_TEXT, "Code and Model now show the harm, and toggles predict a delta.");
        try_worst_fixes(app);
    }
    free_estimation(work);
}

/* What is on counts towards the prediction, so it takes part even if the filter hides it. */
static void offer_shown_and_chosen(struct selection *out, const struct session *session)
{
    site_list sites = {0};

    list_shown_sites(&sites, session);
    for (uint32_t site = 0; site < session->plan->choices.count; site++)
        if (plan_is_on(session->plan, site))
            list_push(&sites, site);
    offer_sites(out, session->plan, &sites);
    free(sites.items);
}

void estimate_harm(struct app *app, struct call call, const char *recipes)
{
    struct estimation *work = allocate(1, sizeof *work);
    const struct plan *plan = app->opened.plan;

    if (read_recipes(&work->recipes, recipes) < 0) {
        ask_again(app, call);
    } else if (claim_model(app, call)) {
        /* A layer that a rule switches off has no recipe of its own. */
        if (plan->rules.count)
            keep_once(&work->recipes, plan->recipe);

        work->runner = app->opened.runner;
        offer_shown_and_chosen(&work->selection, &app->session);
        task_start(app, TASK_MODEL, estimate, work, conclude);
        return;
    }
    free_estimation(work);
}
