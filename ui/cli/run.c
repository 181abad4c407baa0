/* fp8swap run */
#include "commands.h"
#include "console.h"

#include "ui/report.h"

struct work {
    struct batch batch;
    struct result *result;
};

static int measure(void *argument, struct job *job)
{
    struct work *work = argument;
    struct batch *batch = &work->batch;

    if (runner_run(&work->result, batch->runner, &batch->selection, batch->plan->recipe, job) < 0)
        return -1;
    return batch->options->verify
               ? runner_verify(work->result, batch->runner, &batch->selection, job)
               : 0;
}

static void print_result(const struct result *result, bool as_json)
{
    struct buffer text = {0};

    if (as_json) {
        print_json(result_to_json(result));
        each_item (note, &result->notes)
            remark("%s", *note);
        return;
    }

    describe_result(&text, result);
    print("%s", buffer_text(&text));
    buffer_free(&text);
}

enum exit_code run_command(const struct options *options)
{
    struct work work = {0};
    int status = batch_open(&work.batch, options);

    if (status == 0)
        status = batch_select(&work.batch);

    /* Only `--select none` asks for a delta of zero. */
    if (status == 0 && !work.batch.selection.count && !text_list_has(&options->selects, "none") &&
        !options->plan)
        status =
            fail("No site is selected, so there is nothing to measure. `fp8swap scan` lists the "
                 "sites; --select none measures the baseline alone.");
    if (status == 0)
        status = wait_for(measure, &work);

    if (work.result)
        print_result(work.result, options->json);
    if (status == 0 && work.result && work.result->standing == STANDING_DIFFERS)
        status = fail("The exported patch gave another result in a fresh process. The model may "
                      "be noisy, or depend on the exact class of a swapped layer.");

    result_free(work.result);
    return batch_close(&work.batch, status);
}
