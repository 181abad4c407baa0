/* Keeping the plan, and the patch: as a file, on the clipboard, in the sources or on a branch. */
#include "handlers.h"

#include "core/plan/store.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/workspace/walk.h"
#include "ui/terminal/clipboard.h"
#include "ui/text/describe.h"

struct keeping {
    enum action action;
    char *name;              /* of the file or the branch */
    struct buffer details;   /* for the branch's commit */
    struct kept_run earlier; /* of the same plan, where there is no model to run */
    struct selection selection;
    struct patch patch;
    struct runner *runner; /* where the model must try the patch, or calibrate; else NULL */
    struct result *result;
    json_t *plan;
    text_list notes;
};

static int build(struct keeping *work, struct job *job)
{
    if (work->action == ACTION_BRANCH || work->action == ACTION_WRITE)
        return runner_build_for_tree(&work->patch, &work->result, &work->notes, work->runner,
                                     &work->selection, job);
    if (work->action == ACTION_SAVE &&
        runner_save_calibration(&work->notes, work->runner, &work->selection, work->name, job) < 0)
        return -1;
    return patch_build(&work->patch, &work->selection, NULL, job);
}

static int commit(struct keeping *work)
{
    describe_result_for_commit(&work->details, work->result ? work->result : work->earlier.result);
    return patch_commit(&work->patch, work->name, buffer_text(&work->details));
}

static int keep(void *argument, struct job *job)
{
    struct keeping *work = argument;

    if (work->action == ACTION_EXPORT_PLAN)
        return runner_save_calibration(&work->notes, work->runner, &work->selection, work->name,
                                       job);

    if ((work->action == ACTION_BRANCH &&
         check_can_commit(work->selection.workspace, work->name) < 0) ||
        build(work, job) < 0)
        return -1;
    if (!work->patch.changes.count && !work->patch.values.length)
        return fail(work->action == ACTION_REVERT ? "The files hold no swaps to take out."
                                                  : "The patch is empty. Switch a site on first.");

    job_progress(job, PROGRESS_UNKNOWN, "Writing");
    if (work->action == ACTION_SAVE)
        return patch_save(&work->patch, work->name);
    if (work->action == ACTION_BRANCH)
        return commit(work);
    return work->action == ACTION_COPY ? 0 : patch_write(&work->patch);
}

static int copy(const struct patch *patch)
{
    struct buffer text = {0};

    patch_text(&text, patch);
    int status = copy_to_clipboard(&text);
    buffer_free(&text);
    return status;
}

static void announce(struct app *app, const struct keeping *work)
{
    struct buffer text = {0};
    char *shown = work->action == ACTION_SAVE ? path_for_display(work->name) : NULL;

    if (work->action == ACTION_SAVE)
        buffer_format(&text, "Saved %s: ", shown);
    else if (work->action == ACTION_BRANCH)
        buffer_format(&text, "Committed to the branch %s: ", work->name);
    else
        buffer_add_text(&text, work->action == ACTION_COPY    ? "Copied the patch: "
                               : work->action == ACTION_WRITE ? "Changed "
                                                              : "Reverted ");

    describe_patch(&text, &work->patch);
    buffer_add_byte(&text, '.');
    if (patch_touches_generated(&work->patch))
        buffer_add_text(&text, " Some are generated files.");

    if (work->action != ACTION_COPY && work->action != ACTION_REVERT) {
        describe_next_steps(&text, work->patch.workspace, shown ? work->name : NULL,
                            work->action == ACTION_BRANCH ? work->name : NULL,
                            work->selection.style);
        buffer_truncate(app->farewell, 0);
        buffer_format(app->farewell, "%s\n", buffer_text(&text));
    }

    say(app, ROLE_GOOD, "%s", buffer_text(&text));
    if (work->action == ACTION_COPY && selection_needs_calibration(&work->selection))
        say(app, ROLE_WARNING,
            "The copy lacks its calibrated values. %s saves them with the patch.",
            key_of(&app->session, ACTION_SAVE));
    buffer_free(&text);
    free(shown);
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct keeping *work = argument;

    say_all(app, &work->notes);
    record_run(app, work->result, work->plan, (struct error){0});
    if (error.message)
        say(app, ROLE_ERROR, "%s", error.message);
    else if (work->action == ACTION_COPY && copy(&work->patch) < 0)
        say_error(app);
    else if (work->action == ACTION_EXPORT_PLAN)
        say(app, ROLE_GOOD, "Exported the plan as %s. --plan replays it.", path_name(work->name));
    else
        announce(app, work);

    if (work->runner)
        settle_model(app, (struct error){0});

    if (!error.message && work->action == ACTION_SAVE)
        replace_text(&app->saved_path, copy_text(work->name));
    if (!error.message && (work->action == ACTION_WRITE || work->action == ACTION_REVERT))
        rescan_after_writing(app);

    patch_free(&work->patch);
    selection_free(&work->selection);
    kept_run_free(&work->earlier);
    buffer_free(&work->details);
    free(work->name);
    free(work);
}

static bool needs_model(const struct app *app, enum action action)
{
    const struct selection *selection = &app->session.selection;
    bool is_tried = (action == ACTION_WRITE || action == ACTION_BRANCH) && selection->count &&
                    selection->style != STYLE_MPEMU;

    return action != ACTION_COPY && action != ACTION_REVERT && app->opened.runner &&
           (is_tried || has_calibration_to_save(selection));
}

/* False, and the action is put off, while the scan or the model that it needs is busy. */
static bool is_ready(struct app *app, struct call call)
{
    task_finish(app, TASK_KEEP);
    update_selection(app);
    return !must_wait_for_scan(app, call) &&
           (!needs_model(app, call.action) || claim_model(app, call));
}

static void start(struct app *app, struct call call)
{
    struct keeping *work = allocate(1, sizeof *work);

    work->runner = needs_model(app, call.action) ? app->opened.runner : NULL;
    work->action = call.action;
    work->name = copy_text(call.argument);
    work->plan = work->runner ? plan_to_json(app->opened.plan) : NULL;
    if (call.action == ACTION_BRANCH) {
        describe_plan_for_commit(&work->details, app->opened.plan);
        history_find_plan(&work->earlier, app->opened.plan);
    }

    if (call.action == ACTION_REVERT) {
        selection_empty(&work->selection, &app->session.selection);
        work->selection.style = STYLE_FP8SWAP;
        work->selection.reverts_all = true;
    } else {
        plan_select(&work->selection, app->opened.plan);
    }
    task_start(app, work->runner ? TASK_MODEL : TASK_KEEP, keep, work, conclude);
}

char *suggest_patch_path(const struct app *app, enum action action)
{
    (void)action;
    return app->saved_path ? path_for_display(app->saved_path) : copy_text("fp8swap.patch");
}

void save_patch(struct app *app, struct call call)
{
    char *path = path_absolute(call.argument);

    if (is_ready(app, call) && (same_text(path, app->saved_path) || may_replace(app, call, path)))
        start(app, (struct call){.action = ACTION_SAVE, .argument = path});
    free(path);
}

void export_plan(struct app *app, struct call call)
{
    char *path = path_absolute(call.argument);

    if (is_ready(app, call) && may_replace(app, call, path)) {
        if (plan_export(app->opened.plan, path) < 0)
            say_error(app);
        else
            start(app, (struct call){.action = ACTION_EXPORT_PLAN, .argument = path});
    }
    free(path);
}

void keep_patch(struct app *app, struct call call)
{
    if (is_ready(app, call))
        start(app, call);
}

void change_files(struct app *app, struct call call)
{
    char *root = format_text("%s/", app->opened.workspace->root);

    if (is_ready(app, call) &&
        confirmed(app, call, "%s the files of %s%s?",
                  call.action == ACTION_WRITE ? "Write the patch into" : "Take every swap out of",
                  is_installed(root) ? "the INSTALLED package " : "", app->opened.workspace->name))
        start(app, call);
    free(root);
}
