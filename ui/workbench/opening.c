/*
 * Opening code. New code is shown as soon as its files are listed, and fills in as it is scanned.
 * Code that is scanned again stays as it is until the new scan is complete, and hands its plan on.
 */
#include "handlers.h"

#include "core/fetch/address.h"
#include "core/plan/store.h"
#include "core/worker/detached.h"
#include "core/worker/python.h"

enum purpose {
    FOR_LAUNCH, /* named on the command line, whose other options apply */
    FOR_NEW_CODE,
    FOR_RESCAN,
    FOR_WRITTEN_FILES,
    FOR_EVALUATOR,
    FOR_PACKAGES,
};

struct opening {
    struct workspace *workspace;
    enum purpose purpose;
    bool loads_model; /* a remembered evaluator runs the code, so it waits for the user to ask */
    unsigned long first_generation; /* of the new code's plan */
    run_list runs;
    text_list notices;
    atomic_bool follows_job; /* one that outlived an earlier workbench's terminal */
    text_list outcome;       /* of that job */
};

static conclusion conclude;

static bool is_new_code(const struct opening *opening)
{
    return opening->purpose <= FOR_NEW_CODE;
}

static int open_workspace(void *argument, struct job *job)
{
    struct opening *opening = argument;

    if (workspace_open(opening->workspace, job) < 0)
        return -1;

    if (is_new_code(opening) || opening->purpose == FOR_EVALUATOR) {
        detached_follow(&opening->outcome, &opening->follows_job, opening->workspace, job);
        if (job_check(job) < 0)
            return -1;

        history_list(&opening->runs, &opening->notices, opening->workspace);
        recent_add(&opening->workspace->request);
    }
    return 0;
}

static void show_new_code(struct app *app, struct opening *opening)
{
    const struct eval_settings *settings = opening->workspace->request.settings;

    if (app->opened.workspace != opening->workspace) {
        close_code(app);
        begin_code(app, opening->workspace);
        opening->first_generation = app->opened.plan->generation;
        app->tour.is_on &= opening->purpose == FOR_LAUNCH;

        forget_runs(app);
        tell_views(app, NEWS_OTHER_CODE);
        set_filter(app, settings && settings->model ? MODEL_FILTER : "");
        show_view(app, home_view(app), NULL);
    }

    if (workspace_catch_up(opening->workspace)) {
        plan_catch_up(app->opened.plan);
        tell_views(app, NEWS_SITES);
    }
}

/* The tour neither reads nor overwrites the user's own plan for the demo. */
static void start_saving(struct app *app, text_list *notices, bool restores)
{
    if (!app->tour.is_on)
        app->opened.autosave = autosave_open(notices, app->opened.plan, restores);
    plan_settle(app->opened.plan);
}

/* The saved plan's sites in files that are yet to be scanned are not lost, so that goes unsaid. */
static void start_saving_early(struct app *app)
{
    text_list notices = {0};
    text_list unscanned = {0};

    start_saving(app, &notices, true);
    plan_find_lost(&unscanned, app->opened.plan);
    each_item (notice, &notices)
        if (!text_list_has(&unscanned, *notice))
            say(app, ROLE_WARNING, "%s", *notice);

    text_list_free(&unscanned);
    text_list_free(&notices);
}

void follow_scan(struct app *app)
{
    struct opening *opening = app->tasks[TASK_OPEN].argument;

    if (app->tasks[TASK_OPEN].conclude != conclude || !is_new_code(opening) ||
        !opening->workspace->is_listed)
        return;

    show_new_code(app, opening);
    if (!app->opened.autosave && app->opened.plan->generation != opening->first_generation)
        start_saving_early(app);
}

bool cancel_followed(struct app *app)
{
    const struct opening *opening = app->tasks[TASK_OPEN].argument;
    bool follows = app->tasks[TASK_OPEN].conclude == conclude && opening->follows_job;

    if (follows)
        detached_cancel(opening->workspace);
    return follows;
}

static void take_runs(struct app *app, struct opening *opening)
{
    forget_runs(app);
    each_item (run, &opening->runs)
        list_push(&app->session.runs, (struct run_record){.kept = *run});
    opening->runs.count = 0;
}

static void complete_new_code(struct app *app, struct opening *opening)
{
    struct plan_request request = options_plan_request(app->options);

    show_new_code(app, opening);
    take_runs(app, opening);
    if (app->opened.autosave)
        plan_find_lost(&opening->notices, app->opened.plan);
    else
        start_saving(app, &opening->notices, true);

    if (opening->purpose != FOR_LAUNCH)
        return;
    if (opening->loads_model && request_needs_baseline(&request, opening->workspace))
        app->opened.awaits_baseline = true;
    else
        apply_launch_options(app);
}

/* A plan and its runs belong to one model. One that was made with no model goes to the first. */
static void complete_rescan(struct app *app, struct opening *opening)
{
    struct opened earlier = retire_code(app);
    char *earlier_owner = plan_owner(earlier.workspace);
    char *owner = plan_owner(opening->workspace);
    bool is_same_model = same_text(owner, earlier_owner);
    bool keeps_plan = is_same_model || (!*earlier_owner && !autosave_exists(opening->workspace));

    begin_code(app, opening->workspace);
    app->opened.awaits_baseline = earlier.awaits_baseline && is_same_model;
    app->opened.package_rounds = opening->purpose == FOR_PACKAGES ? earlier.package_rounds + 1 : 0;
    app->opened.measures_itself = earlier.measures_itself && opening->purpose == FOR_PACKAGES;
    if (!is_same_model)
        take_runs(app, opening);

    if (opening->purpose == FOR_WRITTEN_FILES && earlier.plan->style != STYLE_APPLY) {
        plan_reset(earlier.plan);
        plan_settle(earlier.plan);
    }
    if (keeps_plan)
        plan_carry_over(&opening->notices, app->opened.plan, earlier.plan);
    start_saving(app, &opening->notices, !keeps_plan);

    if (!keeps_plan && plan_count(earlier.plan))
        say(app, ROLE_WARNING, "This model has its own plan and runs. The earlier plan is saved.");
    free(owner);
    free(earlier_owner);
    free_code(earlier);
}

static void report_failure(struct app *app, struct opening *opening)
{
    say_error(app);
    app->waiting = ACTION_NONE;
    if (is_new_code(opening))
        replace_text(&app->session.open_error, copy_text(last_error()));

    if (app->opened.workspace == opening->workspace) {
        close_code(app);
        show_view(app, &start_view, NULL);
    } else {
        workspace_free(opening->workspace);
    }

    /* The start screen shows the error in full. */
    if (is_new_code(opening) && is_showing(app, &start_view))
        app->first_unread = app->session.messages.count;
}

/* With nothing switched on, a run would only measure the baseline against itself. */
static void begin_measuring(struct app *app, const struct opening *opening)
{
    if (opening->purpose == FOR_EVALUATOR && plan_count(app->opened.plan))
        put_off(app, (struct call){.action = ACTION_RUN});
    else
        load_model(app);
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct opening *opening = argument;
    struct workspace *workspace = opening->workspace;

    if (error.message) {
        report_failure(app, opening);
    } else {
        (is_new_code(opening) ? complete_new_code : complete_rescan)(app, opening);
        workspace_problems(&opening->notices, workspace);
        restore_findings(app);
        list_searches(app);
        report_lost(app, &opening->notices);
        each_item (message, &opening->outcome)
            say(app, ROLE_TEXT, "%s", *message);

        if (opening->purpose != FOR_PACKAGES)
            app->opened.measures_itself =
                opening->loads_model && is_of_model(workspace) && !opening->outcome.count;

        if (has_evaluator(&workspace->request))
            app->opened.runner = runner_new(workspace, &app->run_options);
        if (opening->loads_model && !app->is_quitting)
            begin_measuring(app, opening);
    }

    each_item (run, &opening->runs)
        kept_run_free(run);
    free(opening->runs.items);
    text_list_free(&opening->notices);
    text_list_free(&opening->outcome);
    free(opening);
}

static void start(struct app *app, const struct open_request *request, enum purpose purpose,
                  bool loads_model)
{
    struct opening *opening = allocate(1, sizeof *opening);

    *opening = (struct opening){
        .workspace = workspace_new(request), .purpose = purpose, .loads_model = loads_model};
    task_cancel(app, TASK_OPEN);
    replace_text(&app->session.open_error, NULL);
    task_start(app, TASK_OPEN, open_workspace, opening, conclude);

    if (is_new_code(opening)) {
        app->waiting = ACTION_NONE;
        show_view(app, &start_view, NULL);
    }
}

/* Code that is opened with no evaluator gets the one that it had last time. */
static void start_remembering(struct app *app, struct open_request request, enum purpose purpose)
{
    bool is_given = has_evaluator(&request);
    char *target = request.targets.count == 1 ? address_for_display(*request.targets.items) : NULL;
    recent_list recents = {0};

    recent_load(&recents);
    each_item (recent, &recents) {
        if (same_text(recent->target, target) && !has_evaluator(&request)) {
            request.evaluator = recent->evaluator;
            request.settings = recent->settings;
        }
    }

    start(app, &request, purpose, is_given && purpose == FOR_LAUNCH);
    recent_free(&recents);
    free(target);
}

void open_at_launch(struct app *app)
{
    start_remembering(app, app->options->request, FOR_LAUNCH);
}

void open_target(struct app *app, struct call call)
{
    char *target = (char *)call.argument;

    start_remembering(app,
                      (struct open_request){.targets = {&target, 1, 1},
                                            .evaluator = app->options->evaluator
                                                             ? app->options->request.evaluator
                                                             : NULL,
                                            .settings = app->options->request.settings},
                      FOR_NEW_CODE);
}

void open_recent(struct app *app, const struct recent *recent)
{
    char *target = recent->target;

    start(app,
          &(struct open_request){.targets = {&target, 1, 1},
                                 .evaluator = recent->evaluator,
                                 .settings = recent->settings},
          FOR_NEW_CODE,
          recent->settings && recent->settings->model && !recent->settings->trusts_code);
}

void open_with_model(struct app *app, const struct open_request *request)
{
    start(app, request, FOR_NEW_CODE, true);
}

void open_demo(struct app *app, struct call call)
{
    struct open_request request = {.evaluator = demo_evaluator()};

    (void)call;
    open_with_model(app, &request);
    open_request_free(&request);
}

void put_off(struct app *app, struct call call)
{
    app->waiting = call.action;
    replace_text(&app->waiting_argument, copy_text(call.argument));
}

bool must_wait_for_scan(struct app *app, struct call call)
{
    if (is_busy(app, TASK_OPEN))
        put_off(app, call);
    return is_busy(app, TASK_OPEN);
}

static void reopen(struct app *app, enum purpose purpose, bool update)
{
    struct open_request request = app->opened.workspace->request;

    request.update = update;
    start(app, &request, purpose, purpose == FOR_PACKAGES);
}

void rescan(struct app *app, struct call call)
{
    if (!must_wait_for_scan(app, call))
        reopen(app, FOR_RESCAN, call.action == ACTION_UPDATE);
}

void rescan_after_writing(struct app *app)
{
    if (!is_busy(app, TASK_OPEN) && !app->is_quitting)
        reopen(app, FOR_WRITTEN_FILES, false);
}

bool take_in_packages(struct app *app)
{
    if (!runner_found_packages(app->opened.runner) || is_busy(app, TASK_OPEN) || app->is_quitting ||
        app->opened.package_rounds >= MOST_PACKAGE_ROUNDS)
        return false;

    say(app, ROLE_TEXT, "The model computes in installed packages, so their sites join the list.");
    reopen(app, FOR_PACKAGES, false);
    return true;
}

/* The sites inside the evaluator's own evaluate() become blocked, so this takes a new scan. */
void change_evaluator(struct app *app, const char *file, const struct eval_settings *settings,
                      bool runs)
{
    struct open_request request = app->opened.workspace->request;

    request.update = false;
    request.evaluator = (char *)file;
    request.settings = settings;
    start(app, &request, FOR_EVALUATOR, runs);
}
