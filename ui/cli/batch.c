#include "commands.h"
#include "console.h"

#include "base/text.h"
#include "core/deploy/objections.h"
#include "core/plan/store.h"
#include "core/results/precise.h"
#include "core/results/unmatched.h"
#include "core/system/files.h"

enum {
    MOST_PRECISE_LISTED = 4
};

static int measure_baseline(void *argument, struct job *job)
{
    struct batch *batch = argument;

    return request_prepare(batch->runner, &batch->request, batch->workspace, job);
}

/* Before the work, which may take hours. A checkpoint's folder has a check of its own. */
static int check_outputs(const struct options *options)
{
    bool writes_folder = options->command == COMMAND_EXPORT && !options->torchao;
    const char *paths[] = {writes_folder ? NULL : options->output, options->save_plan,
                           options->report};

    each_row (path, paths)
        if (*path && check_writable(*path) < 0)
            return -1;
    return 0;
}

static int open_workspace(struct batch *batch)
{
    const struct options *options = batch->options;

    runner_free(batch->runner);
    plan_free(batch->plan);
    workspace_free(batch->workspace);
    *batch = (struct batch){.options = options,
                            .request = options_plan_request(options),
                            .workspace = workspace_new(&options->request)};
    if (wait_for(workspace_open, batch->workspace) < 0)
        return -1;

    workspace_catch_up(batch->workspace);
    batch->plan = plan_new(batch->workspace);
    if (has_evaluator(&options->request))
        batch->runner = runner_new(batch->workspace, &options->run);
    return 0;
}

int batch_open(struct batch *out, const struct options *options)
{
    const char *evaluator = options->request.evaluator;
    text_list problems = {0};

    *out = (struct batch){.options = options};
    if (check_outputs(options) < 0 || (evaluator && check_evaluator(evaluator) < 0) ||
        open_workspace(out) < 0)
        return -1;

    workspace_problems(&problems, out->workspace);
    remark_all(&problems);
    if (!out->workspace->files.count)
        remark("There are no Python files in %s.", out->workspace->root);
    if (options->branch && check_can_commit(out->workspace, options->branch) < 0)
        return -1;
    if (!request_needs_baseline(&out->request, out->workspace))
        return 0;

    int status = wait_for(measure_baseline, out);
    for (int i = 0; status == 0 && i < MOST_PACKAGE_ROUNDS && runner_found_packages(out->runner);
         i++)
        status = open_workspace(out) < 0 ? -1 : wait_for(measure_baseline, out);
    return status;
}

void batch_find(site_list *out, const struct batch *batch, const char *fallback)
{
    const text_list *filters = &batch->options->selects;
    char *filter = (char *)fallback;

    find_sites(out, filters->count ? filters : &(text_list){&filter, 1, 1}, batch->plan,
               batch_trace(batch));
}

/* Names the precise sites that are on, or else those that the default selection left out. */
static void remark_on_precise(const struct batch *batch, bool on)
{
    const struct trace *trace = batch_trace(batch);
    struct buffer lines = {0};
    size_t count = 0;

    for (size_t site = 0; site < batch->workspace->site_count; site++) {
        struct site_ref ref = workspace_site(batch->workspace, site);
        enum precise precise = site_precise(batch->workspace, trace, site);
        bool matters =
            on || (trace ? trace_calls(trace, site) > 0 : site_status(ref) == STATUS_LIKELY);

        if (precise && matters && plan_is_on(batch->plan, site) == on &&
            count++ < MOST_PRECISE_LISTED) {
            buffer_add_text(&lines, "\n  ");
            add_field(&lines, ref.file->path);
            buffer_format(&lines, ":%u: %s", ref.site->line, precise_reasons[precise]);
        }
    }

    if (count > MOST_PRECISE_LISTED)
        buffer_add_text(&lines, "\n  `fp8swap scan --select precise:yes` lists them all.");
    if (count)
        remark(on ? "The patch swaps %zu site%s that should stay precise:%s"
                  : "Left out %zu site%s that must stay precise:%s",
               count, plural(count), buffer_text(&lines));
    buffer_free(&lines);
}

static int check_strictly(const struct batch *batch, size_t unmatched)
{
    size_t lost = json_array_size(batch->plan->lost);

    if (lost)
        return fail("The plan has lost %zu site%s, which --strict does not allow. Open it in the "
                    "workbench to repair it.",
                    lost, plural(lost));
    return unmatched ? fail("A rule matches no layer, which --strict does not allow.") : 0;
}

int batch_apply(struct batch *batch, const struct plan_request *request)
{
    const struct options *options = batch->options;
    const struct trace *trace = batch_trace(batch);
    text_list notices = {0};
    text_list unmatched = {0};
    int status = request_apply(&notices, batch->plan, request, trace);

    plan_select(&batch->selection, batch->plan);
    if (trace && status == 0)
        list_unmatched_rules(&unmatched, &batch->selection, trace);
    if (options->strict && status == 0)
        status = check_strictly(batch, unmatched.count);

    /* A run's result has them among its notes. */
    if (options->command != COMMAND_RUN || status < 0)
        text_list_add_all(&notices, &unmatched);
    text_list_free(&unmatched);
    remark_all(&notices);
    return status;
}

struct saving {
    struct runner *runner;
    struct selection *selection;
    const char *path;
    text_list notes;
};

static int save_calibration(void *argument, struct job *job)
{
    struct saving *saving = argument;

    return runner_save_calibration(&saving->notes, saving->runner, saving->selection, saving->path,
                                   job);
}

int batch_save_calibration(struct batch *batch, struct selection *selection, const char *path)
{
    struct saving saving = {.runner = batch->runner, .selection = selection, .path = path};

    if (!has_calibration_to_save(selection))
        return 0;

    int status = wait_for(save_calibration, &saving);
    remark_all(&saving.notes);
    if (status == 0)
        remark("Saved the calibrated values in %s.", selection->saved_calibration);
    return status;
}

int batch_save_plan(struct batch *batch)
{
    const char *path = batch->options->save_plan;

    if (!path)
        return 0;
    if (batch_save_calibration(batch, &batch->selection, path) < 0)
        return -1;
    return plan_export(batch->plan, path);
}

int batch_select(struct batch *batch)
{
    const struct options *options = batch->options;
    text_list notices = {0};

    if (batch_apply(batch, &batch->request) < 0)
        return -1;

    plan_list_unwritable(&notices, batch->plan);
    if (options->command == COMMAND_PATCH && batch->plan->scheme && batch_trace(batch))
        list_deployment_notes(&notices, &batch->selection, batch_trace(batch));
    remark_all(&notices);
    if (!options->selects.count && !options->plan && !batch->plan->scheme &&
        !options->compares_schemes)
        remark_on_precise(batch, false);
    if (options->command == COMMAND_PATCH)
        remark_on_precise(batch, true);

    /* These two may yet change the plan. */
    bool saves_later = options->command == COMMAND_TUNE || options->command == COMMAND_EXPORT;
    return saves_later ? 0 : batch_save_plan(batch);
}

int batch_measure(struct batch *out, const struct options *options, job_work *work, void *argument)
{
    if (batch_open(out, options) < 0 || batch_select(out) < 0)
        return -1;

    /* Only `--select none` asks for a delta of zero. Schemes choose their own sites. */
    if (out->selection.count || text_list_has(&options->selects, "none") || options->plan ||
        options->compares_schemes)
        return wait_for(work, argument);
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
