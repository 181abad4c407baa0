#include "tuner.h"

#include "base/text.h"
#include "core/results/budget.h"
#include "core/worker/trials.h"
#include "short_rules.h"

#include <math.h>

#define RUNG_PREFERENCE 0.01 /* of a unit's worth, so that the first of two equal rungs wins */
#define LEAST_HARM 1e-30     /* so that units which seem harmless still have an order */
#define DOUBT 0.15           /* of a sum of harms, for a comparison of tensors */
#define DOUBT_OF_NUMBERS 0.5 /* for the evaluator's own metrics, whose deltas are partly chance */

enum {
    FRONTIER_STEPS = 40
};

struct trial {
    struct tuner *tuner;
    const uint8_t *choice;
};

void count_evaluation(struct tuner *tuner)
{
    tuner->tuning->evaluations++;
    if (record_is_due(tuner->record))
        record_update(tuner->record, (size_t)tuner->tuning->evaluations, NULL);
}

const struct tried *find_tried(const struct tuner *tuner, const uint8_t *choice)
{
    each_item (tried, &tuner->tried)
        if (memcmp(tried->choice, choice, tuner->units.all.count) == 0)
            return tried;
    return NULL;
}

static void select_trial(void *context, size_t index, struct selection *out)
{
    const struct trial *trial = context;

    (void)index;
    select_choice(out, &trial->tuner->units, trial->choice);
}

static void take_result(void *context, size_t index, struct result *result)
{
    const struct trial *trial = context;
    struct tuner *tuner = trial->tuner;
    struct tried tried = {
        (uint8_t *)copy_bytes((const char *)trial->choice, tuner->units.all.count), result, {0, 0}};

    (void)index;

    /* A plan under which the metric is gone does not fit. */
    if (budget_load(&tried.load.mean, tuner->options->budgets, &result->metrics) < 0)
        tried.load.mean = INFINITY;
    tried.load.error = budget_standard_error(tuner->options->budgets, &result->metrics);
    list_push(&tuner->tried, tried);
    count_evaluation(tuner);
}

static void show_progress(const struct tuner *tuner)
{
    const struct tried *best = find_tried(tuner, tuner->best);
    size_t done = tuner->tried.count;

    if (done)
        job_step(tuner->job, done, MAX(tuner->most_trials, done + 1),
                 "Tuning: %.0f%% of FLOPs fit after %zu trial%s",
                 best ? 100 * best->result->flops_emulated : 0, done, plural(done));
    else
        job_step(tuner->job, 0, 1, "Tuning: trying the whole selection");
}

static int measure(struct load *out, const uint8_t *choice, void *context)
{
    struct tuner *tuner = context;
    size_t on = 0;

    for (size_t i = 0; i < tuner->units.all.count; i++)
        on += choice[i] != 0;

    /* A single unit may have been measured for its harm. */
    struct trials trials = {1, select_trial, take_result, &(struct trial){tuner, choice},
                            on == 1 && tuner->tried.count};

    if (!find_tried(tuner, choice)) {
        show_progress(tuner);
        if (run_trials(tuner->runner, &trials, tuner->job) < 0)
            return -1;
    }
    *out = find_tried(tuner, choice)->load;
    return 0;
}

static double predict(const struct tuner *tuner, const uint8_t *choice)
{
    double harm = tuner->harms.fixed;

    for (size_t i = 0; i < tuner->units.all.count; i++)
        harm += tuner->harms.levels[i * tuner->units.level_count + choice[i]];
    return pow(harm, tuner->harms.power);
}

static void add_point(struct tuner *tuner, const uint8_t *choice)
{
    struct frontier *frontier = &tuner->tuning->frontier;
    const struct tried *tried = find_tried(tuner, choice);
    const struct metric *metric =
        tried ? metrics_find(&tried->result->metrics, frontier->metric) : NULL;
    struct saving saving = saving_of(&tuner->units, choice);
    struct frontier_point point = {
        .saving = MIN(saving.worth, 1),
        .flops = tried ? tried->result->flops_emulated : MIN(saving.flops, 1),
        .bytes_saved = saving.bytes,
        .predicted = predict(tuner, choice),
        .is_measured = metric != NULL,
        .measured = metric ? metric_copy(metric) : (struct metric){0},
        .fits = tried && tried->load.mean <= 1,
        .is_chosen = memcmp(choice, tuner->best, tuner->units.all.count) == 0};

    select_choice(&point.selection, &tuner->units, choice);
    if (tuner->units.by_layer)
        shorten_rules(&point.selection, tuner->units.baseline);
    list_push(&frontier->points, point);
}

static int compare_points(const void *left, const void *right)
{
    const struct frontier_point *a = left;
    const struct frontier_point *b = right;

    if (a->saving != b->saving)
        return a->saving < b->saving ? -1 : 1;
    return (a->predicted > b->predicted) - (a->predicted < b->predicted);
}

static void draw_frontier(struct tuner *tuner, const struct allocation *allocation)
{
    const struct metric *metric = tuner->harms.metric;
    uint8_t *choice = allocate(tuner->units.all.count, 1);
    double last_worth = -1;

    tuner->tuning->frontier = (struct frontier){
        .metric = copy_text(metric->name),
        .budget = budget_limit(tuner->options->budgets, runner_metrics(tuner->runner), metric),
        .saves_memory = tuner->options->saves_memory};
    for (int step = 0; step <= FRONTIER_STEPS; step++) {
        double worth =
            allocate_worth(choice, allocation, allocation->worth * step / FRONTIER_STEPS);

        if (worth > last_worth && !find_tried(tuner, choice))
            add_point(tuner, choice);
        last_worth = worth;
    }
    each_item (tried, &tuner->tried)
        add_point(tuner, tried->choice);
    list_sort(&tuner->tuning->frontier.points, compare_points);
    free(choice);
}

static double worth_at(const struct unit *unit, size_t level)
{
    return unit->savings[level].worth * (1 - RUNG_PREFERENCE * (double)level);
}

static void order_steps(struct allocation *out, struct tuner *tuner)
{
    const struct units *units = &tuner->units;
    LIST(double) worths = {0};

    each_item (unit, &units->all) {
        for (size_t level = 0; level < units->level_count; level++) {
            tuner->harms.levels[worths.count] += LEAST_HARM * worth_at(unit, level);
            list_push(&worths, worth_at(unit, level));
        }
    }
    allocation_begin(out, worths.items, tuner->harms.levels, units->all.count, units->level_count);
    free(worths.items);
}

int try_whole(struct tuner *tuner)
{
    const struct units *units = &tuner->units;
    uint8_t *choice = allocate(units->all.count, 1);
    struct load load = {0};

    for (size_t i = 0; i < units->all.count; i++)
        for (size_t level = 1; level < units->level_count; level++)
            if (worth_at(&units->all.items[i], level) > worth_at(&units->all.items[i], choice[i]))
                choice[i] = (uint8_t)level;

    int status = saving_of(units, choice).worth > 0
                     ? measure(&load, choice, tuner)
                     : fail("No selected layer saves any %s with these recipes, so there is "
                            "nothing to tune. Try another --ladder, or another scheme.",
                            tuner->options->saves_memory ? "memory" : "FLOPs");

    if (status == 0 && load.mean <= 1)
        memcpy(tuner->best, choice, units->all.count);
    free(choice);
    return status;
}

int search_units(struct tuner *tuner)
{
    struct allocation allocation;

    if (find_harms(tuner, tuner->tried.items) < 0)
        return -1;

    order_steps(&allocation, tuner);
    tuner->most_trials = (size_t)allocation_most_trials(&allocation);
    struct allocation_trials trials = {tuner->harms.power,
                                       *tuner->harms.metric->measure ? DOUBT : DOUBT_OF_NUMBERS,
                                       measure, tuner};
    int status = tuner->tried.items->load.mean <= 1
                     ? 0
                     : search_allocation(tuner->best, &allocation, &trials);

    draw_frontier(tuner, &allocation);
    allocation_free(&allocation);
    return status;
}
