/* Exporting the plan as a checkpoint that engines load, or as a configuration for torchao. */
#include "handlers.h"

#include "base/text.h"
#include "core/export/torchao.h"
#include "core/plan/store.h"
#include "core/system/paths.h"
#include "ui/text/exports.h"

struct export_work {
    struct runner *runner;
    struct selection selection;
    char *folder;
    struct export_request request;
    struct checkpoint checkpoint;
};

static int write_checkpoint(void *argument, struct job *job)
{
    struct export_work *work = argument;

    return export_checkpoint(&work->checkpoint, work->runner, &work->selection, &work->request,
                             job);
}

static void announce(struct app *app, const struct checkpoint *checkpoint, struct run_record *run,
                     struct error error)
{
    struct buffer text = {0};
    char *folder = path_for_display(checkpoint->folder);
    char *title = format_text("Export to %s", folder);

    describe_checkpoint(&text, checkpoint, true);
    if (error.message)
        buffer_format(&text, "\n%s\n", error.message);
    show_outcome(app, run, title, &text);
    free(title);

    buffer_format(app->farewell, "Exported %s.\n", folder);
    say(app, error.message ? ROLE_WARNING : ROLE_GOOD, "Exported %s.", folder);
    free(folder);
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct export_work *work = argument;
    struct checkpoint *checkpoint = &work->checkpoint;

    settle_model(app, error);
    if (checkpoint->folder)
        announce(app, checkpoint, add_run(app, checkpoint->run, error), error);
    else if (checkpoint->run.result)
        add_run(app, checkpoint->run, error);
    else
        record_run(app, NULL, NULL, error);
    checkpoint->run = (struct kept_run){0};

    checkpoint_free(checkpoint);
    selection_free(&work->selection);
    json_decref(work->request.plan);
    free(work->folder);
    free(work);
}

/* True if an engine could run the plan, or the user has agreed to the nearest one that it could. */
static bool settle_objections(struct app *app, struct call call)
{
    const struct trace *trace = app->session.model.trace;
    objection_list objections = {0};
    struct selection nearest;
    struct buffer text = {0};

    update_selection(app);
    list_export_objections(&objections, &app->session.selection, trace);
    if (!objections.count)
        return true;

    select_nearest_exportable(&nearest, &app->session.selection, trace);
    describe_objections(&text, &objections);
    bool is_of_use = describe_nearest(&text, &nearest, trace);
    if (call.is_confirmed)
        buffer_free(&text);
    else
        show_outcome(app, NULL, "Not exported", &text);

    bool agrees = is_of_use && confirmed(app, call, "Adopt the nearest plan, and export that?");
    if (agrees) {
        plan_adopt(app->opened.plan, &nearest);
        plan_commit(app->opened.plan);
        update_selection(app);
    } else if (!is_of_use) {
        say(app, ROLE_WARNING, "Nothing was exported. Press %s to choose a scheme.",
            key_of(&app->session, ACTION_FORMAT));
    }

    selection_free(&nearest);
    objections_free(&objections);
    return agrees;
}

static void start(struct app *app, const char *folder, enum export_check check)
{
    const struct plan *plan = app->opened.plan;

    if (check_exportable(&app->session.selection, app->session.model.trace) < 0) {
        say_error(app);
        return;
    }

    struct export_work *work = allocate(1, sizeof *work);
    work->runner = app->opened.runner;
    work->folder = copy_text(folder);
    work->request =
        (struct export_request){work->folder, plan_to_json(plan), check, write_model_card};
    plan_select(&work->selection, plan);
    task_start(app, TASK_MODEL, write_checkpoint, work, conclude);
}

void export_to_folder(struct app *app, struct call call)
{
    char *folder = path_absolute(call.argument);

    if (check_export_folder(&app->opened.workspace->request, folder) < 0)
        ask_again(app, call);
    else if (claim_model(app, call) && settle_objections(app, call))
        start(app, folder,
              call.action == ACTION_EXPORT_VERIFIED ? EXPORT_VERIFIED
              : call.action == ACTION_EXPORT        ? EXPORT_MEASURED
                                                    : EXPORT_UNMEASURED);
    free(folder);
}

char *suggest_checkpoint(const struct app *app, enum action action)
{
    const struct eval_settings *settings = app->opened.workspace->request.settings;
    const char *scheme = app->opened.plan->scheme;
    text_list parts = {0};

    (void)action;
    split_text(&parts, settings && settings->model ? settings->model : "", "/");
    char *name =
        format_text("%s-%s", parts.count ? *list_last(&parts) : "model", scheme ? scheme : "fp8");

    text_list_free(&parts);
    return name;
}

void export_to_torchao(struct app *app, struct call call)
{
    char *path = path_absolute(call.argument);
    struct buffer source = {0};
    text_list notes = {0};

    if (has_baseline(app, call) && may_replace(app, call, path)) {
        if (write_torchao(&source, &notes, &app->session.selection, app->session.model.trace) < 0 ||
            write_file(path, &source) < 0)
            say_error(app);
        else
            say(app, ROLE_GOOD, "Wrote the plan to %s, for torchao.", call.argument);
    }
    say_all(app, &notes);
    buffer_free(&source);
    free(path);
}
