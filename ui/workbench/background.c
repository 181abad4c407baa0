/* The jobs that only fill a view: the shown patch, the Lab's experiment and syntax colours. */
#include "handlers.h"

#include "core/export/torchao.h"
#include "core/lab/lab.h"
#include "rewrite/highlight.h"

enum {
    KEPT_DOCUMENTS = 24
};

struct patch_work {
    struct selection selection;
    const struct patch *earlier;
    bool is_for_torchao;
    struct trace *baseline; /* held; or NULL */
    struct shown_patch built;
};

static int build_configuration(struct patch_work *work)
{
    struct buffer source = {0};
    text_list notes = {0};
    int status = work->baseline
                     ? write_torchao(&source, &notes, &work->selection, work->baseline)
                     : fail("The configuration names layers, so the model must run first.");

    if (status == 0)
        status = patch_of_configuration(&work->built.patch, work->selection.workspace, &source);
    text_list_free(&notes);
    buffer_free(&source);
    return status;
}

static int build_patch(void *argument, struct job *job)
{
    struct patch_work *work = argument;

    if (work->is_for_torchao)
        return build_configuration(work);
    return patch_build(&work->built.patch, &work->selection, work->earlier, job);
}

static void free_shown_patch(struct shown_patch *shown)
{
    patch_free(&shown->patch);
    free(shown->error);
    *shown = (struct shown_patch){0};
}

static void show_patch(struct app *app, void *argument, struct error error)
{
    struct patch_work *work = argument;
    struct shown_patch unwanted = work->built;

    if (!app->tasks[TASK_DIFF].status.cancelled) {
        if (error.message) {
            free_shown_patch(&work->built);
            work->built.error = copy_text(error.message);
        }
        work->built.generation = unwanted.generation;
        work->built.is_built = true;

        unwanted = app->session.diff;
        app->session.diff = work->built;
        tell_views(app, NEWS_PATCH);
    }

    free_shown_patch(&unwanted);
    selection_free(&work->selection);
    trace_free(work->baseline);
    free(work);
}

/* It waits for the last file to be scanned, but not for the index to reach the disk. */
void build_shown_patch(struct app *app)
{
    const struct workspace *workspace = app->opened.workspace;

    if (is_busy(app, TASK_DIFF) || workspace->files.count < workspace->all_files.count)
        return;

    struct patch_work *work = allocate(1, sizeof *work);
    work->built.generation = app->opened.plan->generation;
    work->earlier = &app->session.diff.patch;
    work->is_for_torchao = app->session.styles.chosen == TORCHAO_STYLE;
    work->baseline = trace_hold(app->session.model.trace);
    plan_select(&work->selection, app->opened.plan);
    task_start(app, TASK_DIFF, build_patch, work, show_patch);
}

void forget_shown_patch(struct app *app)
{
    task_cancel(app, TASK_DIFF);

    struct shown_patch unwanted = app->session.diff;
    app->session.diff = (struct shown_patch){0};
    tell_views(app, NEWS_PATCH);
    free_shown_patch(&unwanted);
}

struct lab_work {
    json_t *values;
    struct shown_findings found;
};

static int run_experiment(void *argument, struct job *job)
{
    struct lab_work *work = argument;

    return experiments[work->found.experiment]->run(&work->found.findings, work->values, job);
}

static void free_shown_findings(struct shown_findings *shown)
{
    findings_free(&shown->findings);
    free(shown->error);
}

static void show_findings(struct app *app, void *argument, struct error error)
{
    struct lab_work *work = argument;

    if (app->tasks[TASK_LAB].status.cancelled) {
        free_shown_findings(&work->found);
    } else {
        free_shown_findings(&app->session.lab);
        app->session.lab = work->found;
        app->session.lab.error = copy_text(error.message);
    }
    json_decref(work->values);
    free(work);
}

void queue_experiment(struct app *app, struct effect effect)
{
    json_decref(app->next_experiment.values);
    app->next_experiment =
        (struct effect){.experiment = effect.experiment, .values = json_incref(effect.values)};
    if (is_busy(app, TASK_LAB))
        job_cancel(app->tasks[TASK_LAB].job);
}

static void start_experiment(struct app *app)
{
    struct lab_work *work = allocate(1, sizeof *work);

    work->values = app->next_experiment.values;
    work->found.experiment = app->next_experiment.experiment;
    work->found.findings.json = json_object();
    app->next_experiment.values = NULL;
    task_start(app, TASK_LAB, run_experiment, work, show_findings);
}

struct colouring {
    struct document *document;
    uint8_t *tokens;
    struct module *module;
};

static int colour(void *argument, struct job *job)
{
    struct colouring *colouring = argument;

    (void)job;
    module_analyse(&colouring->module, &colouring->document->source);
    colouring->tokens = highlight(&colouring->document->source);
    return 0;
}

static void show_colours(struct app *app, void *argument, struct error error)
{
    struct colouring *colouring = argument;

    (void)app;
    (void)error;
    colouring->document->tokens = colouring->tokens;
    colouring->document->module = colouring->module;
    free(colouring);
}

void follow_background(struct app *app)
{
    if (app->next_experiment.values && !is_busy(app, TASK_LAB))
        start_experiment(app);
    if (is_busy(app, TASK_COLOUR))
        return;

    documents_trim(&app->documents, KEPT_DOCUMENTS);
    struct document *document = documents_uncoloured(&app->documents);
    if (document) {
        struct colouring *colouring = allocate(1, sizeof *colouring);

        colouring->document = document;
        task_start(app, TASK_COLOUR, colour, colouring, show_colours);
    }
}

void stop_background(struct app *app)
{
    task_cancel(app, TASK_LAB);
    json_decref(app->next_experiment.values);
    free_shown_findings(&app->session.lab);

    task_finish(app, TASK_COLOUR);
    documents_trim(&app->documents, 0);
    free(app->documents.list.items);
}
