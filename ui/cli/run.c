/* fp8swap run */
#include "commands.h"
#include "console.h"

#include "core/deploy/cost.h"
#include "core/plan/store.h"
#include "core/results/budget.h"
#include "core/search/explain.h"
#include "ui/text/describe.h"
#include "ui/text/report.h"

struct work {
    struct batch batch;
    struct result *result;
};

static int measure(void *argument, struct job *job)
{
    struct work *work = argument;
    struct batch *batch = &work->batch;

    return runner_measure(&work->result, batch->runner, &batch->selection, batch->options->verify,
                          job);
}

const struct gpu *gpu_of_run(const struct kept_run *run, const struct options *options)
{
    return options->gpu ? options->gpu : guess_gpu(run->result->device_name);
}

json_t *run_to_json(const struct kept_run *run, const struct options *options)
{
    json_t *object = result_to_json(run->result);
    struct gain gain = predict_gain(&run->result->outline, gpu_of_run(run, options));

    json_object_set_new(object, "number", run->number ? json_integer(run->number) : json_null());
    json_object_set_new(object, "gain", gain_to_json(&gain));
    return object;
}

void print_run(const struct kept_run *run, const struct options *options)
{
    struct buffer text = {0};

    if (options->json) {
        print_json(run_to_json(run, options));
        each_item (note, &run->result->notes)
            remark("%s", *note);
        return;
    }

    if (options->details) {
        describe_kept_run(&text, run, gpu_of_run(run, options), 0);
        describe_trade_off(&text, run->result);
    } else {
        describe_verdict(&text, run->result, gpu_of_run(run, options), &options->budgets);
    }
    if (run->number)
        describe_next_commands(&text, run, &options->budgets);
    print("%s", buffer_text(&text));
    buffer_free(&text);
}

struct explaining {
    struct runner *runner;
    struct selection selection;
    struct estimates *estimates;
};

static int explain(void *argument, struct job *job)
{
    struct explaining *work = argument;

    return explain_worst(&work->estimates, work->runner, &work->selection, WORST_LAYERS, job);
}

/* A page is still written if its layers cannot be explained. */
static int report_run(const struct kept_run *run, struct batch *batch)
{
    const struct options *options = batch->options;
    struct explaining work = {.runner = batch->runner};

    plan_select(&work.selection, batch->plan);
    if (is_page_path(options->report) && work.selection.count && wait_for(explain, &work) < 0)
        remark("The report's explanations are not complete. %s", last_error());

    int status =
        write_report(&(struct report){run, options->gpu, batch_trace(batch) ? work.estimates : NULL,
                                      &work.selection, batch_trace(batch), options->report_samples},
                     options->report);
    estimates_free(work.estimates);
    selection_free(&work.selection);
    return status;
}

int batch_present(struct kept_run *out, struct batch *batch, struct result *result)
{
    const struct options *options = batch->options;

    if (history_keep(out, batch->workspace, result, plan_to_json(batch->plan)) < 0)
        remark("%s", last_error());
    print_run(out, options);

    if (options->report && report_run(out, batch) < 0)
        return -1;
    if (result->standing == STANDING_DIFFERS)
        return fail("The exported patch gave another result in a fresh process. The model may "
                    "be noisy, or depend on the exact class of a swapped layer.");
    return 0;
}

enum exit_code run_command(const struct options *options)
{
    struct work work = {0};
    struct kept_run run = {0};
    double load = 0;
    int status = batch_measure(&work.batch, options, measure, &work);

    /* A result that could not be verified is still worth showing. */
    if (status < 0 && work.result)
        remark("%s", last_error());
    if (work.result)
        list_budget_doubts(&work.result->notes, &options->budgets, &work.result->metrics);
    if (work.result && batch_present(&run, &work.batch, work.result) < 0)
        status = -1;
    else if (work.result && status < 0)
        set_error("The result above is not verified.");

    if (status == 0 && run.result)
        status = budget_load(&load, &options->budgets, &run.result->metrics);
    if (status == 0 && load > 1)
        remark("The delta is over the budget.");

    kept_run_free(&run);
    enum exit_code code = batch_close(&work.batch, status);
    return code == EXIT_DONE && load > 1 ? EXIT_OVER_BUDGET : code;
}
