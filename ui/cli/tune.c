/* fp8swap tune */
#include "commands.h"
#include "console.h"

#include "base/text.h"
#include "core/patch/patch.h"
#include "core/plan/store.h"
#include "core/search/tune.h"

#include <math.h>

struct work {
    struct batch batch;
    struct tuning tuning;
};

static int tune(void *argument, struct job *job)
{
    struct work *work = argument;
    const struct options *options = work->batch.options;
    struct tune_options wishes = {.budgets = &options->budgets,
                                  .splits = options->split,
                                  .ladder = &options->ladder,
                                  .saves_memory = same_text(options->maximise, "memory")};

    return tune_selection(&work->tuning, work->batch.runner, &work->batch.selection, &wishes, job);
}

/* The points after the chosen one save more. */
static const char *verdict_on(const struct frontier *frontier, const struct frontier_point *point,
                              bool is_past_chosen)
{
    if (point->is_chosen)
        return frontier->chosen_misses ? "chosen, but over the budget when checked" : "chosen";
    return !point->fits ? "over the budget" : is_past_chosen ? "too near the budget" : "fits";
}

static void print_point(const struct frontier *frontier, const struct frontier_point *point,
                        bool is_past_chosen)
{
    struct buffer line = {0};

    buffer_format(&line, "%11.1f%% %7.1f%%", 100 * point->saving, 100 * point->flops);
    if (isnan(point->predicted))
        buffer_format(&line, " %11s", "-");
    else
        buffer_format(&line, " %+11.3g", point->predicted);

    if (point->is_measured)
        buffer_format(&line, " %+11.3g  %s", metric_delta(&point->measured),
                      verdict_on(frontier, point, is_past_chosen));
    print("%s\n", line.data);
    buffer_free(&line);
}

/* Every measured point, and one predicted point for each tenth of the saving. */
static void print_frontier(const struct frontier *frontier)
{
    bool is_past_chosen = false;
    double shown = 0;

    if (frontier->points.count < 2)
        return;

    print("\nThe trade-off, as the delta of ");
    print_field(frontier->metric);
    print(":\n%12s %8s %11s %11s\n", frontier->saves_memory ? "memory saved" : "saving", "FLOPs",
          "predicted", "measured");
    each_item (point, &frontier->points) {
        if (point->is_measured ||
            point->saving - shown >= list_last(&frontier->points)->saving / 10) {
            print_point(frontier, point, is_past_chosen);
            shown = point->saving;
        }
        is_past_chosen |= point->is_chosen;
    }
}

static int save_files(struct work *work)
{
    const struct options *options = work->batch.options;
    struct patch patch = {0};
    int status = options->save_plan ? plan_export(work->batch.plan, options->save_plan) : 0;

    if (status == 0 && options->save_plan)
        status = batch_save_calibration(&work->batch, &work->tuning.chosen, options->save_plan);
    if (status == 0 && options->output)
        status = batch_save_calibration(&work->batch, &work->tuning.chosen, options->output);
    if (status == 0 && options->output)
        status = patch_build(&patch, &work->tuning.chosen, NULL, NULL) < 0
                     ? -1
                     : patch_save(&patch, options->output);
    patch_free(&patch);
    return status;
}

/* Also after a search that was stopped, whose best trial is then the result. */
static int keep(struct work *work)
{
    struct kept_run run;

    plan_adopt(work->batch.plan, &work->tuning.chosen);
    int status = batch_present(&run, &work->batch, work->tuning.result);

    if (work->batch.options->details && !work->batch.options->json)
        print_frontier(&work->tuning.frontier);
    work->tuning.result = NULL;
    kept_run_free(&run);
    return save_files(work) < 0 ? -1 : status;
}

enum exit_code tune_command(const struct options *options)
{
    if (options->maximise && !same_text(options->maximise, "flops") &&
        !same_text(options->maximise, "memory")) {
        remark("--maximise takes flops or memory, not '%s'.", options->maximise);
        return EXIT_USAGE;
    }

    struct work work = {0};
    int status = batch_open(&work.batch, options);

    if (status == 0)
        status = batch_select_some(&work.batch);
    if (status == 0)
        status = wait_for(tune, &work);

    if (status < 0 && work.tuning.result)
        remark("%s", last_error());
    if (work.tuning.result && keep(&work) < 0)
        status = -1;
    else if (status < 0 && work.tuning.chosen.count)
        set_error("The plan above is the best that was found by then, and is not verified.");

    tuning_free(&work.tuning);
    return batch_close(&work.batch, status);
}
