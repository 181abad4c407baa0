/* fp8swap tune */
#include "commands.h"
#include "console.h"

#include "base/text.h"
#include "core/patch/patch.h"
#include "core/plan/store.h"
#include "core/search/tune.h"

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
                                  .keeps_fit = options->scheme_options.fit != NULL,
                                  .ladder = &options->ladder,
                                  .saves_memory = same_text(options->maximise, "memory")};

    return tune_selection(&work->tuning, work->batch.runner, &work->batch.selection, &wishes, job);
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
    int status = batch_measure(&work.batch, options, tune, &work);

    if (status < 0 && work.tuning.result)
        remark("%s", last_error());
    if (work.tuning.result && keep(&work) < 0)
        status = -1;
    else if (status < 0 && work.tuning.chosen.count)
        set_error("The plan above is the best that was found by then, and is not verified.");

    tuning_free(&work.tuning);
    return batch_close(&work.batch, status);
}
