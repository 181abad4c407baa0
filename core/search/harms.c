/* The harm that each unit does on each rung: estimated if it can be, and else measured alone. */
#include "tuner.h"

#include "base/text.h"
#include "core/results/budget.h"
#include "core/worker/trials.h"

#include <math.h>

struct measuring {
    struct tuner *tuner;
    LIST(size_t) places; /* among the harms' levels */
    size_t done;
};

/* Each unit on its first rung, with its other rungs as further recipes. */
static int estimate_rungs(struct estimates **out, struct tuner *tuner)
{
    const struct units *units = &tuner->units;
    uint8_t *choice = allocate(units->all.count, 1);
    struct selection selection;
    text_list others = {0};

    for (size_t i = 0; i < units->all.count; i++) {
        for (size_t level = 1; level < units->level_count; level++) {
            if (choice[i])
                keep_once(&others, units->all.items[i].recipes[level]);
            else if (units->all.items[i].recipes[level])
                choice[i] = (uint8_t)level;
        }
    }
    select_choice(&selection, units, choice);
    int status = run_estimate(out, tuner->runner, &selection, &others, tuner->job);

    selection_free(&selection);
    text_list_free(&others);
    free(choice);
    return status;
}

static double harm_with_all_off(const struct units *units, const struct estimates *estimates)
{
    uint8_t *choice = allocate(units->all.count, 1);
    struct selection selection;

    select_choice(&selection, units, choice);
    double harm = predict_delta(estimates, &selection, units->baseline).harm;

    selection_free(&selection);
    free(choice);
    return harm;
}

/* `estimates` may be NULL. */
static void take_estimates(struct harms *harms, const struct units *units,
                           const struct estimates *estimates)
{
    double *harm = harms->levels = allocate(units->all.count * units->level_count, sizeof *harm);

    harms->power = same_text(harms->metric->measure, "relative_error") ? 0.5 : 1;
    harms->fixed = estimates ? harm_with_all_off(units, estimates) : 0;
    each_item (unit, &units->all) {
        for (size_t level = 0; level < units->level_count; level++, harm++) {
            *harm = level && !unit->recipes[level] ? INFINITY : 0;
            each_item (member, &unit->members)
                if (unit->recipes[level])
                    *harm += estimates ? estimated_harm(estimates, member->site,
                                                        member->layer->path, unit->recipes[level])
                                       : NAN;
        }
    }
}

/*
 * Layers differ by too little for a noisy metric to tell them apart, so they go by a comparison of
 * tensors if there is one. Sites go by the budget's own metric, with estimates only of that one.
 */
static int estimate_harms(struct tuner *tuner, const struct tried *whole)
{
    const metric_list *metrics = runner_metrics(tuner->runner);
    const char *tightest = tightest_budget(tuner->options->budgets, &whole->result->metrics);
    const struct metric *metric = metrics_find(metrics, tightest);
    struct estimates *estimates = NULL;

    metric = metric ? metric : metrics->items;
    if ((tuner->units.by_layer || same_text(metric->measure, "kl") ||
         same_text(metric->measure, "relative_error")) &&
        estimate_rungs(&estimates, tuner) < 0)
        return -1;

    const char *names[] = {estimates ? estimates->metric : NULL, "kl", "relative_error"};
    each_row (name, names)
        if (tuner->units.by_layer && !tuner->harms.metric)
            tuner->harms.metric = metrics_find(metrics, *name);
    if (!tuner->harms.metric)
        tuner->harms.metric = metric;

    bool is_of_use = estimates && metrics_find(metrics, estimates->metric) == tuner->harms.metric;
    take_estimates(&tuner->harms, &tuner->units, is_of_use ? estimates : NULL);
    if (estimates && estimates->unavailable && whole->load.mean > 1)
        list_push(&tuner->notes, describe_unavailable(estimates));
    estimates_free(estimates);
    return 0;
}

static void select_alone(void *context, size_t index, struct selection *out)
{
    const struct measuring *measuring = context;
    const struct units *units = &measuring->tuner->units;
    size_t place = measuring->places.items[index];
    uint8_t *choice = allocate(units->all.count, 1);

    choice[place / units->level_count] = (uint8_t)(place % units->level_count);
    select_choice(out, units, choice);
    free(choice);
}

static void show_progress(const struct measuring *measuring)
{
    job_step(measuring->tuner->job, measuring->done, measuring->places.count,
             "Measuring %s alone: %zu of %zu",
             measuring->tuner->units.by_layer ? "layers" : "sites", measuring->done,
             measuring->places.count);
}

/* A layer's change for the better is chance, and tells how much it disturbs the model. */
static void take_alone(void *context, size_t index, struct result *result)
{
    struct measuring *measuring = context;
    struct harms *harms = &measuring->tuner->harms;
    const struct metric *metric = metrics_find(&result->metrics, harms->metric->name);
    double harm = metric ? pow(fmax(0, metric_harm(metric, measuring->tuner->units.by_layer
                                                               ? EITHER_IS_WORSE
                                                               : metric->direction)),
                               1 / harms->power)
                         : INFINITY;

    harms->levels[measuring->places.items[index]] = fmax(harm - harms->fixed, 0);
    measuring->done++;
    count_evaluation(measuring->tuner);
    show_progress(measuring);
    result_free(result);
}

int find_harms(struct tuner *tuner, const struct tried *whole)
{
    struct measuring measuring = {.tuner = tuner};
    int status = estimate_harms(tuner, whole);

    for (size_t i = 0; status == 0 && i < tuner->units.all.count * tuner->units.level_count; i++)
        if (isnan(tuner->harms.levels[i]) && whole->load.mean > 1)
            list_push(&measuring.places, i);

    if (measuring.places.count) {
        struct trials trials = {measuring.places.count, select_alone, take_alone, &measuring,
                                false};

        show_progress(&measuring);
        status = run_trials(tuner->runner, &trials, tuner->job);
    }
    free(measuring.places.items);
    return status;
}
