#include "request.h"

#include "base/text.h"
#include "core/deploy/apply.h"
#include "core/deploy/stored.h"
#include "core/plan/store.h"
#include "core/results/history.h"
#include "layers.h"

#define DEFAULT_FILTER "kind:linear,matmul,attention"

static bool takes_default(const struct plan_request *request)
{
    return request->has_default && !request->plan && !request->scheme && !request->filters.count;
}

/* One model runs a tiny part of transformers, and a patch for all the rest would be of no use. */
static bool takes_what_ran(const struct workspace *workspace)
{
    return workspace->request.settings && workspace->request.settings->model;
}

int request_check(const struct plan_request *request, bool has_evaluator)
{
    if ((request->scheme && !scheme_find(request->scheme)) ||
        check_scheme_options(&request->options) < 0)
        return -1;
    if (request->scheme && request->recipe)
        return fail("A scheme has its own recipe, so leave out --recipe. To change some layers, "
                    "use --rule GLOB=RECIPE.");
    if ((request->scheme || request->options.kv_cache) && !has_evaluator)
        return fail("%s chooses layers by running the model, so it needs an evaluator, such as "
                    "--hf MODEL or --eval FILE.",
                    request->scheme ? "--scheme" : "--kv-cache");
    return 0;
}

bool request_needs_baseline(const struct plan_request *request, const struct workspace *workspace)
{
    /* Only the baseline shows the sites in installed packages. */
    bool needs = request->measures || request->scheme || request->options.kv_cache ||
                 takes_default(request) || !takes_what_ran(workspace);

    each_item (text, &request->filters) {
        struct filter *filter = NULL;

        needs |= filter_parse(&filter, *text) == 0 && filter_needs_trace(filter);
        filter_free(filter);
    }
    return needs && has_evaluator(&workspace->request);
}

int request_prepare(struct runner *runner, const struct plan_request *request,
                    const struct workspace *workspace, struct job *job)
{
    struct plan *draft = plan_new(workspace);
    struct selection selection = {0};
    text_list ignored = {0};
    int status = request_apply(&ignored, draft, request, NULL);

    /* The baseline must watch the unlikely sites that were asked for. */
    plan_select(&selection, draft);
    if (status == 0)
        status = runner_prepare(runner, &selection, job);

    selection_free(&selection);
    text_list_free(&ignored);
    plan_free(draft);
    return status;
}

void find_sites(site_list *out, const text_list *filters, const struct plan *plan,
                const struct trace *baseline)
{
    bool *is_found = allocate(plan->choices.count, sizeof *is_found);
    site_list matches = {0};

    each_item (text, filters) {
        struct filter *filter = NULL;

        if (filter_parse(&filter, *text) == 0)
            filter_apply(&matches, filter, plan, baseline);
        filter_free(filter);
    }
    each_item (site, &matches)
        is_found[*site] = true;
    for (uint32_t site = 0; site < plan->choices.count; site++)
        if (is_found[site])
            list_push(out, site);

    free(matches.items);
    free(is_found);
}

static int start_from_plan(text_list *notices, struct plan *plan, const char *name)
{
    struct kept_run run;

    if (!starts_with(name, "run:"))
        return plan_import(notices, plan, name);
    if (history_find(&run, name + strlen("run:")) < 0)
        return -1;

    int status = plan_apply(notices, plan, run.plan);
    kept_run_free(&run);
    return status;
}

static void select_default(site_list *out, struct plan *plan, const struct trace *baseline)
{
    char *filter =
        baseline && takes_what_ran(plan->workspace) ? DEFAULT_FILTER " ran:yes" : DEFAULT_FILTER;

    find_sites(out, &(text_list){&filter, 1, 1}, plan, baseline);
    plan_switch_group_on(plan, baseline, out);
}

static void select_named(site_list *out, text_list *notices, struct plan *plan,
                         const text_list *filters, const struct trace *baseline)
{
    find_sites(out, filters, plan, baseline);

    each_item (site, out) {
        struct site_ref ref = workspace_site(plan->workspace, *site);

        plan_switch(plan, *site, true);
        if (site_status(ref) == STATUS_BLOCKED)
            list_push(notices, site_refusal(ref, plan->style));
    }
}

/* With a filter, a scheme has only those of its layers that are at the filter's sites. */
static int select_by_scheme(text_list *notices, struct plan *plan, const struct scheme *scheme,
                            const struct plan_request *request, const struct trace *baseline)
{
    struct scheme_options options = {.fit = request->options.fit,
                                     .smooth = request->options.smooth};
    site_list sites = {0};

    if (!scheme || (baseline && plan_use_scheme(plan, scheme, &options, baseline) < 0))
        return -1;

    select_named(&sites, notices, plan, &request->filters, baseline);
    for (size_t site = 0, next = 0; request->filters.count && site < plan->choices.count; site++) {
        if (next < sites.count && sites.items[next] == site)
            next++;
        else
            plan_switch(plan, site, false);
    }
    free(sites.items);
    return 0;
}

bool use_training_recipe(struct plan *plan, const struct trace *baseline)
{
    bool applies = baseline && baseline->trains && plan->style != STYLE_MPEMU &&
                   same_text(plan->recipe, DEFAULT_RECIPE);

    if (applies)
        plan_set_recipe(plan, plan_keep_text(plan, TRAINING_RECIPE));
    return applies;
}

static int select_by_recipe(text_list *notices, struct plan *plan,
                            const struct plan_request *request, const struct trace *baseline)
{
    bool has_recipe = request->recipe || request->options.fit || request->options.smooth;
    char *recipe = NULL;
    site_list sites = {0};

    if (!has_recipe && !request->plan && request->has_default)
        use_training_recipe(plan, baseline);
    if (has_recipe && recipe_with_options(&recipe, request->recipe ? request->recipe : plan->recipe,
                                          &request->options) < 0)
        return -1;

    if (takes_default(request))
        select_default(&sites, plan, baseline);
    else
        select_named(&sites, notices, plan, &request->filters, baseline);

    /* A swap that is in the file already keeps its recipe, unless another is asked for. */
    each_item (site, &sites) {
        if (recipe && plan_is_on(plan, *site))
            plan_set(plan, *site, SITE_ON);
        if (recipe && takes_default(request))
            plan_leave_precise_layers(plan, baseline, *site);
    }
    if (recipe)
        plan_set_recipe(plan, recipe);

    free(sites.items);
    free(recipe);
    return 0;
}

/* The scheme of an --hf model that engines serve, where nothing else is chosen; or NULL. */
static const struct scheme *default_scheme(const struct plan *plan, const struct trace *baseline)
{
    bool is_served = baseline && takes_what_ran(plan->workspace) && plan->style != STYLE_MPEMU &&
                     engines_serve(plan->workspace, baseline);

    return is_served ? schemes : NULL;
}

static int select_sites(text_list *notices, struct plan *plan, const struct plan_request *request,
                        const struct trace *baseline)
{
    bool is_open = takes_default(request) && !request->recipe;

    if (request->scheme)
        return select_by_scheme(notices, plan, scheme_find(request->scheme), request, baseline);
    if (is_open && has_stored_layers(baseline))
        return plan_use_stored(plan, baseline);
    if (is_open && !request->has_recipes && default_scheme(plan, baseline))
        return select_by_scheme(notices, plan, default_scheme(plan, baseline), request, baseline);
    return select_by_recipe(notices, plan, request, baseline);
}

int request_apply(text_list *notices, struct plan *plan, const struct plan_request *request,
                  const struct trace *baseline)
{
    if (request->plan && start_from_plan(notices, plan, request->plan) < 0)
        return -1;
    if (request->style)
        plan_set_style(plan,
                       (enum style)find_name(request->style, style_names, COUNT(style_names)));
    if (baseline)
        plan_learn_paths(plan, baseline);

    if (select_sites(notices, plan, request, baseline) < 0)
        return -1;
    if (baseline && request->options.kv_cache &&
        plan_set_kv_cache(plan, request->options.kv_cache, baseline) < 0)
        return -1;

    plan_add_rules(plan, &request->rules);
    return 0;
}
