#include "commands.h"
#include "console.h"

#include "core/plan/store.h"
#include "ui/options/selecting.h"

static int measure_baseline(void *argument, struct job *job)
{
    struct batch *batch = argument;
    struct selection selection;

    plan_select(&selection, batch->plan);
    int status = runner_prepare(batch->runner, &selection, job);
    selection_free(&selection);
    return status;
}

/* One model runs a tiny part of transformers, and a patch for all the rest would be of no use. */
static bool takes_what_ran(const struct options *options)
{
    return options->harness.model && !options->selects.count && !options->plan;
}

int batch_open(struct batch *out, const struct options *options)
{
    const char *evaluator = options->request.evaluator;
    text_list problems = {0};

    *out = (struct batch){.options = options, .workspace = workspace_new(&options->request)};
    if ((evaluator && check_evaluator(evaluator) < 0) ||
        wait_for(workspace_open, out->workspace) < 0)
        return -1;

    workspace_catch_up(out->workspace);
    workspace_problems(&problems, out->workspace);
    remark_all(&problems);
    if (!out->workspace->files.count)
        remark("There are no Python files in %s.", out->workspace->root);

    out->plan = plan_new(out->workspace);
    out->runner =
        has_evaluator(&options->request) ? runner_new(out->workspace, &options->run) : NULL;
    return options_need_trace(options) || takes_what_ran(options) ? wait_for(measure_baseline, out)
                                                                  : 0;
}

/* Sites that were asked for by name or status, but cannot be swapped at all. */
static void list_blocked(text_list *notices, const struct batch *batch)
{
    site_list selected = {0};

    find_selected(&selected, batch->options, "none", batch->plan, batch_trace(batch));
    each_item (site, &selected) {
        struct site_ref ref = workspace_site(batch->workspace, *site);

        if (site_status(ref) == STATUS_BLOCKED)
            list_push(notices, site_refusal(ref, batch->plan->style));
    }
    free(selected.items);
}

int batch_select(struct batch *batch)
{
    const struct options *options = batch->options;
    text_list notices = {0};
    const char *fallback =
        takes_what_ran(options) ? DEFAULT_SELECTION " ran:yes" : DEFAULT_SELECTION;
    int status = apply_options(&notices, batch->plan, options, fallback, batch_trace(batch));

    list_blocked(&notices, batch);
    plan_list_unwritable(&notices, batch->plan);
    remark_all(&notices);
    plan_select(&batch->selection, batch->plan);

    return status == 0 && options->save_plan && options->command != COMMAND_TUNE
               ? plan_export(batch->plan, options->save_plan)
               : status;
}

int batch_select_some(struct batch *batch)
{
    const struct options *options = batch->options;

    if (batch_select(batch) < 0)
        return -1;

    /* Only `--select none` asks for a delta of zero. */
    if (batch->selection.count || text_list_has(&options->selects, "none") || options->plan)
        return 0;
    return fail("No site is selected, so there is nothing to measure. `fp8swap scan` lists the "
                "sites; --select none measures the baseline alone.");
}

const struct trace *batch_trace(const struct batch *batch)
{
    return batch->runner ? runner_trace(batch->runner) : NULL;
}

enum exit_code batch_close(struct batch *batch, int status)
{
    enum exit_code code = status < 0 ? failure() : EXIT_DONE;

    selection_free(&batch->selection);
    runner_free(batch->runner);
    plan_free(batch->plan);
    workspace_free(batch->workspace);
    return code;
}
