/* Ranking sites, layers, recipes and schemes, and showing a ranking that was kept. */
#include "handlers.h"

#include "base/text.h"
#include "core/search/candidates.h"

#define USUAL_RECIPES "e4m3 e5m2 rowwise mxfp8"

struct ranking_work {
    struct runner *runner;
    struct selection selection;
    text_list words; /* recipes, or the schemes' options */
    struct scheme_options scheme_options;
    struct rank_options options;
    struct ranking *ranking;
};

static void free_work(struct ranking_work *work)
{
    selection_free(&work->selection);
    text_list_free(&work->words);
    free(work);
}

static int rank(void *argument, struct job *job)
{
    struct ranking_work *work = argument;

    return rank_selection(work->ranking, work->runner, &work->selection, &work->options, job);
}

static void show_ranking(struct app *app, struct ranking *ranking)
{
    ranking_free(app->session.model.ranking);
    app->session.model.ranking = ranking;
}

void list_searches(struct app *app)
{
    text_list notices = {0};

    searches_free(&app->session.model.searches);
    searches_list(&app->session.model.searches, &notices, app->opened.workspace);
    say_all(app, &notices);
    tell_views(app, NEWS_RUNS);
}

/* The one that has just ended may have taken over an older record, so it is found by its file. */
static long number_of_ranking(const struct model_facts *model)
{
    json_t *json = ranking_to_json(model->ranking);
    long number = 0;

    each_item (search, &model->searches)
        number = json_equal(search->ranking, json) ? search->number : number;
    json_decref(json);
    return number;
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct ranking_work *work = argument;

    settle_model(app, error);
    record_run(app, NULL, NULL, error);
    say_all(app, &work->ranking->notes);
    list_searches(app);
    app->session.model.shown_search = number_of_ranking(&app->session.model);
    if (!app->session.model.shown_search)
        show_ranking(app, NULL);
    else if (!error.message || error.kind == ERROR_CANCELLED)
        tell_views(app, NEWS_RANKING);

    free_work(work);
}

static void start(struct app *app, struct ranking_work *work)
{
    work->runner = app->opened.runner;
    work->ranking = ranking_new();
    work->options.prefers_kl = true;

    app->session.model.shown_search = 0;
    show_ranking(app, work->ranking);
    tell_views(app, NEWS_RANKING);
    show_view(app, &results_view, NULL);
    task_start(app, TASK_MODEL, rank, work, conclude);
}

void offer_shown(struct selection *out, const struct app *app)
{
    site_list sites = {0};

    list_shown_sites(&sites, &app->session);
    offer_sites(out, app->opened.plan, &sites);
    free(sites.items);
}

static int offer_target(struct ranking_work *work, const struct app *app)
{
    struct target target = current_target(app);
    size_t site = 0;

    if (!target_site(&site, &target))
        return fail("Move to a site or a layer first.");

    offer_sites(&work->selection, app->opened.plan,
                &(site_list){&(uint32_t){(uint32_t)site}, 1, 1});
    return 0;
}

static int offer_recipes(struct ranking_work *work, const struct app *app, const char *words)
{
    if (!plan_count(app->opened.plan))
        return fail("Switch some sites on first.");

    work->options.recipes = &work->words;
    plan_select(&work->selection, app->opened.plan);
    return read_recipes(&work->words, *words ? words : USUAL_RECIPES);
}

static int offer_schemes(struct ranking_work *work, const struct app *app, const char *words)
{
    split_text(&work->words, words, " ,");
    if (read_scheme_options(&work->scheme_options, app, &work->words, 0) < 0)
        return -1;
    if (work->scheme_options.kv_cache)
        return fail("Put the cache into the plan, and every scheme is then measured with it.");

    work->options.schemes = &work->scheme_options;
    plan_select(&work->selection, app->opened.plan);
    return 0;
}

static int offer(struct ranking_work *work, const struct app *app, const char *what,
                 const char *rest)
{
    if (same_text(what, "recipes"))
        return offer_recipes(work, app, rest);
    if (same_text(what, "schemes"))
        return offer_schemes(work, app, rest);

    work->options.splits = !same_text(what, "sites");
    if (same_text(what, "here"))
        return offer_target(work, app);
    if (work->options.splits && !same_text(what, "layers"))
        return fail("Choose one from the list.");

    offer_shown(&work->selection, app);
    return 0;
}

/* "layers", or "recipes e4m3 e5m2". */
void find_harm(struct app *app, struct call call)
{
    char *what = copy_bytes(call.argument, strcspn(call.argument, " "));
    const char *rest = call.argument + strlen(what) + strspn(call.argument + strlen(what), " ");
    struct ranking_work *work = allocate(1, sizeof *work);

    if (same_text(what, "estimate")) {
        estimate_harm(app, call, rest);
    } else if (claim_model(app, call)) {
        if (offer(work, app, what, rest) < 0) {
            ask_again(app, call);
        } else {
            start(app, work);
            work = NULL;
        }
    }

    if (work)
        free_work(work);
    free(what);
}

/* Once the plan has been estimated, measuring is what is left to do. */
void complete_harm(completion_list *out, const char *text, const void *context)
{
    const struct harm *harm = &((const struct app *)context)->session.harm;
    bool is_estimated = harm->estimates && !harm->prediction.unknown_count;

    if (!is_estimated)
        offer_word(out, text, "estimate", "every layer, from one backward pass");
    offer_word(out, text, "layers",
               is_estimated ? "measure what was estimated: each layer alone"
                            : "measure each layer alone");
    offer_word(out, text, "sites", "measure each site that Code shows, alone");
    offer_word(out, text, "here", "measure each layer of this site");
    offer_word(out, text, "recipes", "measure the plan in " USUAL_RECIPES ", or in those you add");
    offer_word(out, text, "schemes", "measure every scheme that serving engines run");
    if (is_estimated)
        offer_word(out, text, "estimate", "again; add recipes to cover those too");
}

void show_search(struct app *app, long number)
{
    struct model_facts *model = &app->session.model;

    model->shown_search = number;
    each_item (search, &model->searches)
        if (search->number == number)
            show_ranking(app, search->ranking
                                  ? ranking_from_json(search->ranking, app->opened.workspace)
                                  : NULL);
}
