/* fp8swap patch */
#include "commands.h"
#include "console.h"

#include "core/plan/store.h"
#include "ui/text/describe.h"

struct work {
    struct batch batch;
    struct patch patch;
    text_list notes;
    struct kept_run run; /* of the patch, before it went into the files or onto a branch */
};

static int build(void *argument, struct job *job)
{
    struct work *work = argument;

    return patch_build(&work->patch, &work->batch.selection, NULL, job);
}

static int build_for_tree(void *argument, struct job *job)
{
    struct work *work = argument;
    struct batch *batch = &work->batch;

    return runner_build_for_tree(&work->patch, &work->run.result, &work->notes, batch->runner,
                                 &batch->selection, job);
}

/* As a job, so that Ctrl-C cannot stop it between two files. */
static int write_files(void *argument, struct job *job)
{
    job_progress(job, PROGRESS_UNKNOWN, "Writing");
    return patch_write(argument);
}

static int select_reverts(struct batch *batch)
{
    site_list sites = {0};

    batch_find(&sites, batch, "status:any");
    each_item (site, &sites)
        plan_switch(batch->plan, *site, false);

    plan_select(&batch->selection, batch->plan);
    batch->selection.reverts_all = !batch->options->selects.count;
    free(sites.items);
    return 0;
}

static void print_patch(const struct patch *patch, const struct options *options)
{
    struct buffer text = {0};
    json_t *files = json_array();

    patch_text(&text, patch);
    each_item (change, &patch->changes)
        json_array_append_new(files, json_text(change->file->path));

    if (options->json)
        print_json(json_pack("{s:I, s:O, s:o}", "site_count", (json_int_t)patch->site_count,
                             "files", files, "diff", json_text(buffer_text(&text))));
    else
        print_bytes(&text);

    json_decref(files);
    buffer_free(&text);
}

static int commit(struct work *work)
{
    struct buffer details = {0};

    if (!work->run.result)
        history_find_plan(&work->run, work->batch.plan);
    describe_plan_for_commit(&details, work->batch.plan);
    describe_result_for_commit(&details, work->run.result);

    int status = patch_commit(&work->patch, work->batch.options->branch, buffer_text(&details));
    buffer_free(&details);
    return status;
}

static int keep(struct buffer *said, struct work *work)
{
    const struct options *options = work->batch.options;
    struct patch *patch = &work->patch;

    if (options->output) {
        buffer_format(said, "Saved %s: ", options->output);
        return patch_save(patch, options->output);
    }
    if (options->branch) {
        buffer_format(said, "Committed to the branch %s: ", options->branch);
        return commit(work);
    }

    buffer_add_text(said, options->revert ? "Reverted " : "Changed ");
    return wait_for(write_files, patch);
}

static int ask_before_writing(const struct patch *patch, const struct options *options)
{
    if (!(options->write || options->revert) || options->yes || !patch_touches_installed(patch) ||
        confirm("This changes an installed package, for every program that uses it. Go on?"))
        return 0;
    return fail("%s is an installed package, so no file was changed. Add --yes to change it "
                "all the same, or save the patch with -o.",
                patch->workspace->root);
}

static int prepare_for_tree(struct work *work)
{
    struct batch *batch = &work->batch;
    struct buffer text = {0};
    int status = wait_for(build_for_tree, work);
    struct error error = copy_last_error();

    remark_all(&work->notes);
    if (work->run.result) {
        if (history_keep(&work->run, batch->workspace, work->run.result,
                         plan_to_json(batch->plan)) < 0)
            remark("%s", last_error());
        describe_result(&text, work->run.result);
        buffer_truncate(&text, text.length - 1);
        remark("%s", buffer_text(&text));
    }

    if (status < 0)
        fail_with(error);
    free(error.message);
    buffer_free(&text);
    return status;
}

/* The patch names the file of its calibrated values, so it is built again once there is one. */
static int prepare(struct work *work)
{
    struct batch *batch = &work->batch;
    struct selection *selection = &batch->selection;
    const struct options *options = batch->options;
    int status = 0;

    if (options->write || options->branch) {
        patch_free(&work->patch);
        status = prepare_for_tree(work);
    } else if (options->output && has_calibration_to_save(selection)) {
        patch_free(&work->patch);
        status = batch_save_calibration(batch, selection, options->output) < 0
                     ? -1
                     : wait_for(build, work);
    }

    if (status == 0 && selection_needs_calibration(selection) && !selection->saved_calibration &&
        !selection->calibration)
        remark("This patch needs calibrated values, and has none. Give an evaluator to calibrate "
               "with, and keep the patch with -o, --write or --branch.");
    return status;
}

static int deliver(struct work *work)
{
    const struct options *options = work->batch.options;
    struct patch *patch = &work->patch;
    bool only_prints = !options->output && !options->branch && !options->write && !options->revert;
    bool is_empty = !patch->changes.count && !patch->values.length;
    struct buffer said = {0};
    int status = 0;

    if (patch_touches_generated(patch) && !options->revert)
        remark("Some of these files are generated, so a change may not last. The filter "
               "generated:no leaves them out.");
    if (is_empty)
        remark("Nothing to change: %s.",
               options->revert ? "there are no swaps in the fp8swap or the apply style"
                               : "no site is selected that is not swapped already");

    if (!only_prints && (!is_empty || options->output))
        status = keep(&said, work);
    if (status == 0 && (only_prints || options->json))
        print_patch(patch, options);

    if (status == 0 && !only_prints && !is_empty) {
        describe_patch(&said, patch);
        buffer_add_byte(&said, '.');
        if (!options->revert)
            describe_next_steps(&said, patch->workspace, options->output, options->branch,
                                work->batch.selection.style);
        remark("%s", buffer_text(&said));
    }
    buffer_free(&said);
    return status;
}

enum exit_code patch_command(const struct options *options)
{
    struct work work = {0};
    int status = batch_open(&work.batch, options);

    if (status == 0)
        status = options->revert ? select_reverts(&work.batch) : batch_select(&work.batch);
    if (status == 0)
        status = wait_for(build, &work);
    if (status == 0)
        status = ask_before_writing(&work.patch, options);
    if (status == 0 && !options->revert)
        status = prepare(&work);
    if (status == 0)
        status = deliver(&work);

    patch_free(&work.patch);
    kept_run_free(&work.run);
    return batch_close(&work.batch, status);
}
