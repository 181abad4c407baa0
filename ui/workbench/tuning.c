/* Tuning to a budget: by site in Code, and else by layer. */
#include "handlers.h"

#include "base/text.h"
#include "core/deploy/apply.h"
#include "core/plan/store.h"
#include "core/results/budget.h"
#include "core/search/tune.h"
#include "ui/text/describe.h"

#define SUGGESTED_SHARE 0.6 /* of the KL that was measured last, as a budget */

struct tuning_work {
    struct runner *runner;
    struct selection selection;
    text_list budgets;
    text_list ladder;
    struct tune_options options;
    struct tuning tuning;
};

static void free_work(struct tuning_work *work)
{
    tuning_free(&work->tuning);
    selection_free(&work->selection);
    text_list_free(&work->budgets);
    text_list_free(&work->ladder);
    free(work);
}

static int tune(void *argument, struct job *job)
{
    struct tuning_work *work = argument;

    return tune_selection(&work->tuning, work->runner, &work->selection, &work->options, job);
}

static void adopt(struct app *app, struct tuning *tuning, struct error error)
{
    struct plan *plan = app->opened.plan;
    double share = tuning->result->flops_emulated;
    bool misses = tuning->result->misses_budget;
    struct buffer verdict = {0};

    describe_held_out(&verdict, tuning->result);
    plan_commit(plan);
    plan_adopt(plan, &tuning->chosen);
    plan_commit(plan);
    record_run(app, tuning->result, plan_to_json(plan), error);
    tuning->result = NULL;

    say(app, error.message || misses ? ROLE_WARNING : ROLE_GOOD,
        "%s%sThe %s keeps %.0f%% of the FLOPs; %s undoes it.", buffer_text(&verdict),
        verdict.length ? " " : "",
        error.message ? "best plan so far"
        : misses      ? "plan"
                      : "best plan",
        100 * share, key_of(&app->session, ACTION_UNDO));
    buffer_free(&verdict);
}

static void take_frontier(struct app *app, struct tuning_work *work)
{
    struct model_facts *model = &app->session.model;

    frontier_free(&model->frontier);
    selection_free(&model->tuned_from);
    model->frontier = work->tuning.frontier;
    model->tuned_from = work->selection;
    work->tuning.frontier = (struct frontier){0};
    work->selection = (struct selection){0};
    model->tuned_run = app->session.runs.count;
    tell_views(app, NEWS_RUNS);
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct tuning_work *work = argument;

    settle_model(app, error);
    list_searches(app);
    if (work->tuning.result) {
        adopt(app, &work->tuning, error);
        if (work->tuning.frontier.points.count)
            take_frontier(app, work);
    } else {
        record_run(app, NULL, NULL, error);
    }
    save_findings(app);

    free_work(work);
}

static int add_rung(text_list *ladder, const char *word)
{
    if (!scheme_find(word))
        return read_recipes(ladder, word);

    list_push(ladder, copy_text(word));
    return 0;
}

/* "kl=0.01 memory ladder nvfp4 fp8-dynamic" */
static int read_words(struct tuning_work *work, const char *text)
{
    text_list words = {0};
    int status = 0;

    split_text(&words, text, " ;");
    for (size_t i = 0; i < words.count && status == 0; i++) {
        const char *word = words.items[i];

        if (same_text(word, "memory"))
            work->options.saves_memory = true;
        else if (same_text(word, "sites") || same_text(word, "layers"))
            work->options.splits = same_text(word, "layers");
        else if (same_text(word, "ladder"))
            work->options.ladder = &work->ladder;
        else if (work->options.ladder)
            status = add_rung(&work->ladder, word);
        else if ((status = check_budget(word)) == 0)
            list_push(&work->budgets, copy_text(word));
    }
    text_list_free(&words);

    if (status == 0 && !work->budgets.count)
        return fail("Begin with a budget, such as kl=0.01 or perplexity=1%%.");
    if (status == 0 && work->options.ladder && !work->ladder.count)
        return fail("After `ladder`, name recipes or schemes, the one with the fewest bits first.");
    return status;
}

static bool is_on_frontier(const struct session *session)
{
    char *current = selection_fingerprint(&session->selection);
    bool is_found = false;

    each_item (point, &session->model.frontier.points) {
        char *other = selection_fingerprint(&point->selection);

        is_found |= same_text(current, other) &&
                    same_text(point->selection.scheme, session->selection.scheme);
        free(other);
    }
    free(current);
    return is_found;
}

/* A tuned plan is tuned again from where that began, so that a larger budget brings layers back. */
static int offer_candidates(struct selection *out, const struct app *app)
{
    const struct session *session = &app->session;
    const struct scheme *scheme = session->plan->scheme ? scheme_find(session->plan->scheme) : NULL;

    if (session->selection.rules.count && is_on_frontier(session)) {
        const struct selection *earlier = &session->model.tuned_from;

        selection_copy(out, earlier);
        if (earlier->is_offered)
            out->is_offered = (bool *)copy_bytes((const char *)earlier->is_offered,
                                                 session->workspace->site_count * sizeof(bool));
        return 0;
    }
    if (scheme)
        return select_scheme(out, scheme, session->plan->recipe, &session->selection,
                             session->model.trace);
    offer_shown(out, app);
    return 0;
}

static void start(struct app *app, struct tuning_work *work)
{
    if (offer_candidates(&work->selection, app) < 0) {
        say_error(app);
        free_work(work);
        return;
    }

    work->runner = app->opened.runner;
    text_list_free(&app->session.budgets);
    app->session.budgets = text_list_copy(&work->budgets);
    task_start(app, TASK_MODEL, tune, work, conclude);
}

void tune_shown(struct app *app, struct call call)
{
    struct tuning_work *work = allocate(1, sizeof *work);

    work->options.budgets = &work->budgets;
    work->options.splits = !is_showing(app, &sites_view) && !is_showing(app, &diff_view);
    if (read_words(work, call.argument) < 0) {
        ask_again(app, call);
    } else if (claim_model(app, call)) {
        start(app, work);
        return;
    }
    free_work(work);
}

/* Layers differ by too little for a noisy metric to tell them apart, so they go by KL. */
char *suggest_budget(const struct app *app, enum action action)
{
    const struct run_record *run = last_result(&app->session);
    const struct metric *kl = run ? metrics_find(&run->kept.result->metrics, "kl") : NULL;
    const char *first = app->session.model.first_metric;

    (void)action;
    if (app->session.budgets.count)
        return copy_text(*app->session.budgets.items);
    if (!is_showing(app, &sites_view) && kl && kl->patched > 0)
        return format_text("kl=%.2g", SUGGESTED_SHARE * kl->patched);
    return format_text("%s=1%%", first ? first : "perplexity");
}
