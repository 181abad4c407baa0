#include "ranker.h"

#include "candidates.h"
#include "core/worker/trials.h"

#include <math.h>

static void select_trial(void *context, size_t index, struct selection *out)
{
    const struct ranker *ranker = context;

    select_entry(ranker, ranker->waiting.items[index], out);
}

static void show_progress(const struct ranker *ranker)
{
    const struct ranking *ranking = ranker->ranking;

    job_step(ranker->job, ranking->measured, ranking->entries.count, "Ranking: %zu of %zu measured",
             ranking->measured, ranking->entries.count);
}

static void settle_entry(struct ranking *ranking, size_t index, const struct metric *metric,
                         double share, const char *device, const char *device_name)
{
    struct ranked *entry = &ranking->entries.items[index];

    pthread_mutex_lock(&ranking->lock);
    entry->metric = metric_copy(metric);
    entry->share = share;
    entry->is_measured = true;
    ranking->measured++;
    replace_text(&ranking->device, copy_text(device));
    replace_text(&ranking->device_name, copy_text(device_name));
    pthread_mutex_unlock(&ranking->lock);
}

static void take_result(void *context, size_t index, struct result *result)
{
    struct ranker *ranker = context;
    struct ranking *ranking = ranker->ranking;
    const struct metric *metric = metrics_find(&result->metrics, ranker->metric->name);

    if (metric)
        settle_entry(ranking, ranker->waiting.items[index], metric, result->flops_emulated,
                     result->device, result->device_name);
    if (record_is_due(ranker->record))
        record_update(ranker->record, ranking->measured, ranking_to_json(ranking));
    show_progress(ranker);
    result_free(result);
}

static int measure_the_rest(struct ranker *ranker)
{
    for (size_t i = 0; i < ranker->ranking->entries.count; i++)
        if (!ranker->ranking->entries.items[i].is_measured)
            list_push(&ranker->waiting, i);

    struct trials trials = {ranker->waiting.count, select_trial, take_result, ranker, false};
    show_progress(ranker);
    return trials.count ? run_trials(ranker->runner, &trials, ranker->job) : 0;
}

/* NaN if it has a layer that no gradient reached. */
static double predict_entry(double *share, const struct ranker *ranker, size_t index,
                            const struct estimates *estimates)
{
    const struct ranked *entry = &ranker->ranking->entries.items[index];
    const struct trace *baseline = ranker->baseline;
    double harm =
        entry->path ? estimated_harm(estimates, entry->site, entry->path, entry->recipe) : NAN;
    struct selection selection;

    /* A model may have thousands of layers, and writing rules for each alone would be slow. */
    if (!isnan(harm)) {
        const struct layer *layer = activity_find(&baseline->sites[entry->site], entry->path);

        *share = baseline->flops > 0 ? layer->flops / baseline->flops : 0;
        return estimated_delta(estimates, harm);
    }

    select_entry(ranker, index, &selection);
    for (size_t site = 0; site < baseline->site_count; site++)
        *share += selection.recipes[site] ? trace_selected_share(baseline, &selection, site) : 0;

    struct prediction prediction = predict_delta(estimates, &selection, baseline);
    selection_free(&selection);
    return prediction.unknown_count ? NAN : prediction.delta;
}

/* An entry with no prediction is left to be measured. */
static void predict_entries(struct ranker *ranker, const struct estimates *estimates)
{
    for (size_t i = 0; i < ranker->ranking->entries.count; i++) {
        struct metric metric = *ranker->metric;
        double share = 0;

        metric.patched = predict_entry(&share, ranker, i, estimates);
        metric.low = metric.high = NAN;
        metric.samples = 0;
        if (!isnan(metric.patched))
            settle_entry(ranker->ranking, i, &metric, share, runner_device(ranker->runner),
                         runner_device_name(ranker->runner));
    }
}

static int estimate_entries(struct ranker *ranker)
{
    const struct rank_options *options = ranker->options;
    struct estimates *estimates = NULL;

    if (run_estimate(&estimates, ranker->runner, ranker->selection, options->recipes, ranker->job) <
        0)
        return -1;

    const struct metric *metric = metrics_find(runner_metrics(ranker->runner), estimates->metric);
    int status = 0;

    if (estimates->unavailable || !metric) {
        pthread_mutex_lock(&ranker->ranking->lock);
        list_push(&ranker->ranking->notes, describe_unavailable(estimates));
        pthread_mutex_unlock(&ranker->ranking->lock);
    } else if (options->metric && metric != ranker->metric) {
        status = fail("Estimates predict %s, not %s. Leave out --by, or --estimate.", metric->name,
                      ranker->metric->name);
    } else {
        ranker->metric = metric;
        pthread_mutex_lock(&ranker->ranking->lock);
        ranker->ranking->is_estimated = true;
        pthread_mutex_unlock(&ranker->ranking->lock);
        predict_entries(ranker, estimates);
    }
    estimates_free(estimates);
    return status;
}

static struct search_record *begin_record(const struct ranker *ranker)
{
    const struct rank_options *options = ranker->options;
    char *key = selection_fingerprint(ranker->selection);
    char *title = format_text("%s %s by %s", options->estimates ? "estimate" : "rank",
                              options->schemes   ? "schemes"
                              : options->splits  ? "layers"
                              : options->recipes ? "recipes"
                                                 : "sites",
                              ranker->metric->name);
    struct search_record *record = record_begin(ranker->selection->workspace, title, key);

    free(title);
    free(key);
    return record;
}

static int rank_candidates(struct ranker *ranker)
{
    const struct rank_options *options = ranker->options;
    const metric_list *metrics = runner_metrics(ranker->runner);
    struct ranking *ranking = ranker->ranking;

    if (!options->metric && (options->prefers_kl || options->estimates))
        ranker->metric = metrics_find(metrics, "kl");
    if (!ranker->metric && !(ranker->metric = metrics_find(metrics, options->metric)))
        return -1;

    ranker->baseline = runner_trace(ranker->runner);
    if (list_entries(ranker) < 0)
        return -1;

    ranker->record = begin_record(ranker);
    int status = options->estimates && !options->schemes ? estimate_entries(ranker) : 0;
    if (status == 0)
        status = measure_the_rest(ranker);

    pthread_mutex_lock(&ranking->lock);
    take_trial_notes(&ranking->notes, ranker->runner);
    pthread_mutex_unlock(&ranking->lock);
    record_end(ranker->record, ranking->measured, ranking_to_json(ranking), status == 0);
    return status;
}

int rank_selection(struct ranking *ranking, struct runner *runner,
                   const struct selection *selection, const struct rank_options *options,
                   struct job *job)
{
    struct selection candidates = {0};
    struct ranker ranker = {.ranking = ranking,
                            .runner = runner,
                            .selection = options->schemes ? selection : &candidates,
                            .options = options,
                            .job = job};
    int status = options->schemes ? runner_prepare(runner, selection, job)
                                  : settle_candidates(&candidates, runner, selection, "rank", job);

    if (status == 0)
        status = rank_candidates(&ranker);
    free(ranker.waiting.items);
    selection_free(&candidates);
    return status;
}
