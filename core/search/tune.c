#include "tuner.h"

#include "base/text.h"
#include "candidates.h"
#include "core/results/budget.h"
#include "core/worker/trials.h"
#include "short_rules.h"

static const char *const fits[] = {"fit=weighted", "fit=gptq"}; /* the cheaper first */

enum {
    FIT_COUNT = COUNT(fits)
};

static int find_units(struct tuner *tuner, const struct selection *candidates)
{
    const struct tune_options *options = tuner->options;
    text_list ladder = {0};
    int status = ladder_read(&ladder, options->ladder, candidates);

    if (status == 0)
        list_units(&tuner->units, candidates, runner_trace(tuner->runner),
                   &(struct unit_options){options->splits || options->saves_memory ||
                                              candidates->scheme ||
                                              !same_text(*ladder.items, RUNG_OWN),
                                          options->saves_memory, &ladder});
    if (status == 0 && !tuner->units.recipes.count)
        status = fail("An engine could not run any selected layer with these recipes, so there is "
                      "nothing to tune. `fp8swap run` with the same scheme says why.");
    text_list_free(&ladder);
    return status;
}

static struct search_record *begin_record(const struct tuner *tuner)
{
    const struct selection *selection = tuner->units.selection;
    char *fingerprint = selection_fingerprint(selection);
    struct buffer title = {0};
    struct buffer key = {0};

    buffer_format(&title, "tune %s to", tuner->units.by_layer ? "layers" : "sites");
    each_item (budget, tuner->options->budgets)
        buffer_format(&title, " %s", *budget);
    buffer_format(&key, "%s %d", fingerprint, tuner->options->saves_memory);
    each_item (recipe, &tuner->units.recipes)
        buffer_format(&key, " %s", *recipe);

    struct search_record *record = record_begin(selection->workspace, title.data, key.data);
    buffer_free(&key);
    buffer_free(&title);
    free(fingerprint);
    return record;
}

static void forget_trials(struct tuner *tuner)
{
    each_item (tried, &tuner->tried) {
        result_free(tried->result);
        free(tried->choice);
    }
    free(tuner->tried.items);
}

static const char *with_fit(struct selection *selection, const char *recipe, const char *setting)
{
    if (!scheme_of_recipe(recipe) || cast_in(recipe, FP8EMU_FACTOR_B).fit != FP8EMU_FIT_NEAREST)
        return recipe;

    char *text = recipe_with(recipe, setting);
    recipe = selection_keep_text(selection, text);
    free(text);
    return recipe;
}

/* Layers that were given a fit of their own keep it. */
static void add_fit(struct selection *out, const struct selection *selection, const char *setting)
{
    selection_copy(out, selection);
    out->recipe = with_fit(out, out->recipe, setting);
    for (size_t site = 0; site < out->workspace->site_count; site++)
        selection_set(out, site, with_fit(out, out->recipes[site], setting));
    each_item (rule, &out->rules)
        replace_text(&rule->recipe, copy_text(with_fit(out, rule->recipe, setting)));
}

/* Fitted weights cost an engine nothing. The tuner goes on with the fit that leaves the least. */
static int try_fits(struct tuner *tuner, struct selection fitted[FIT_COUNT])
{
    const struct selection *given = tuner->units.selection;
    int status = 0;

    if (tuner->options->keeps_fit || !given->scheme || !tuner->units.baseline->calibrates ||
        cast_in(given->recipe, FP8EMU_FACTOR_B).fit != FP8EMU_FIT_NEAREST)
        return 0;

    for (size_t i = 0; i < FIT_COUNT && status == 0 && tuner->tried.items->load.mean > 1; i++) {
        struct tuner other = {tuner->tuning, tuner->runner,           tuner->options,
                              tuner->job,    .record = tuner->record, .best = tuner->best};

        add_fit(&fitted[i], given, fits[i]);
        status = find_units(&other, &fitted[i]) < 0 ? -1 : try_whole(&other);
        if (status == 0 && other.tried.items->load.mean < tuner->tried.items->load.mean) {
            struct tuner worse = *tuner;

            *tuner = other;
            other = worse;
        }
        forget_trials(&other);
        units_free(&other.units);
    }

    if (tuner->units.selection != given)
        list_push(&tuner->notes,
                  format_text(
                      "Tuning added %s, which changes no format. With --fit nearest, it does not.",
                      fits[tuner->units.selection - fitted]));
    return status;
}

static int search(struct tuner *tuner, struct selection fitted[FIT_COUNT])
{
    struct tuning *tuning = tuner->tuning;

    tuner->best = allocate(tuner->units.all.count, 1);
    int status = try_whole(tuner) < 0 || try_fits(tuner, fitted) < 0 ? -1 : search_units(tuner);

    select_choice(&tuning->chosen, &tuner->units, tuner->best);
    if (tuner->units.by_layer)
        shorten_rules(&tuning->chosen, tuner->units.baseline);

    struct tried *best = (struct tried *)find_tried(tuner, tuner->best);
    if (best) {
        tuning->result = best->result;
        best->result = NULL;
    }
    forget_trials(tuner);
    free(tuner->harms.levels);
    return status;
}

static bool is_over_budget(const struct tuner *tuner, const metric_list *metrics)
{
    double load = 0;

    return budget_load(&load, tuner->options->budgets, metrics) == 0 && load > 1;
}

static int check_held_out(struct tuner *tuner)
{
    struct result *result = tuner->tuning->result;

    if (runner_hold_out(result, tuner->runner, &tuner->tuning->chosen, tuner->job) < 0)
        return -1;
    if (!is_over_budget(tuner, &result->held_out_metrics))
        return 0;

    result->misses_budget = tuner->tuning->frontier.chosen_misses = true;
    list_push(&tuner->notes,
              format_text("On samples that the search did not use, this plan is over "
                          "the budget. Tune on more samples, or with a smaller budget."));
    return 0;
}

static int confirm(struct tuner *tuner)
{
    struct tuning *tuning = tuner->tuning;
    struct result *final = NULL;

    if (runner_run(&final, tuner->runner, &tuning->chosen, RUN_STATISTICS | RUN_DIGEST,
                   tuner->job) < 0)
        return -1;

    result_free(tuning->result);
    tuning->result = final;
    count_evaluation(tuner);
    if (!saving_of(&tuner->units, tuner->best).worth)
        list_push(&tuner->notes, format_text("No %s fits within the budget.",
                                             tuner->units.by_layer ? "layer" : "site"));
    final->misses_budget = tuning->frontier.chosen_misses = is_over_budget(tuner, &final->metrics);
    if (final->misses_budget)
        list_push(&tuner->notes, format_text("This last measurement is over the budget."));
    if (!tuning->chosen.count)
        return 0;

    if (check_held_out(tuner) < 0)
        return -1;
    if (tuning->chosen.style == STYLE_MPEMU)
        return 0;
    return runner_verify(tuning->result, tuner->runner, &tuning->chosen, tuner->job);
}

static void complete_result(struct tuner *tuner)
{
    struct tuning *tuning = tuner->tuning;
    struct result *result = tuning->result;

    list_budget_doubts(&tuner->notes, tuner->options->budgets, &result->metrics);
    text_list_add_all(&result->notes, &tuner->notes);
    result->evaluations = tuning->evaluations;
    replace_text(&result->budget_metric,
                 copy_text(tuning->frontier.metric ? tuning->frontier.metric : ""));
    result->frontier = frontier_to_json(&tuning->frontier);
}

static int tune_units(struct tuner *tuner, struct selection fitted[FIT_COUNT])
{
    tuner->record = begin_record(tuner);
    int status = search(tuner, fitted) < 0 ? -1 : confirm(tuner);

    take_trial_notes(&tuner->notes, tuner->runner);
    if (tuner->tuning->result)
        complete_result(tuner);
    record_end(tuner->record, (size_t)tuner->tuning->evaluations, NULL, status == 0);
    return status;
}

int tune_selection(struct tuning *out, struct runner *runner, const struct selection *selection,
                   const struct tune_options *options, struct job *job)
{
    struct selection candidates;
    struct selection fitted[FIT_COUNT] = {0};
    struct tuner tuner = {.tuning = out, .runner = runner, .options = options, .job = job};
    double load = 0;

    *out = (struct tuning){0};
    int status = settle_candidates(&candidates, runner, selection, "tune", job);
    if (status == 0)
        status = budget_load(&load, options->budgets, runner_metrics(runner));
    if (status == 0)
        status = find_units(&tuner, &candidates);
    if (status == 0)
        status = tune_units(&tuner, fitted);

    units_free(&tuner.units);
    text_list_free(&tuner.notes);
    free(tuner.best);
    selection_free(&candidates);
    for (size_t i = 0; i < FIT_COUNT; i++)
        selection_free(&fitted[i]);
    return status;
}

void tuning_free(struct tuning *tuning)
{
    selection_free(&tuning->chosen);
    result_free(tuning->result);
    frontier_free(&tuning->frontier);
}
