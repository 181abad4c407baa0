/* Choosing how the model is evaluated, and changing its data and settings. */
#include "handlers.h"

#include "core/evaluators/command.h"
#include "core/evaluators/suggestions.h"
#include "core/evaluators/template.h"
#include "core/system/paths.h"
#include "core/worker/python.h"
#include "core/workspace/model_code.h"

static const struct eval_settings *current_settings(const struct app *app)
{
    return app->opened.workspace ? app->opened.workspace->request.settings : NULL;
}

static void use_evaluator(struct app *app, const char *file, const struct eval_settings *settings)
{
    change_evaluator(app, file, settings, true);
    if (is_showing(app, &evaluator_view))
        show_view(app, settings && settings->model ? &model_view : &sites_view, NULL);
}

void choose_file(struct app *app, struct call call)
{
    char *path = path_absolute(call.argument);
    char *inside = path_join(app->opened.workspace->root, call.argument);

    /* In a clone, a name from the repository is what the user has in mind. */
    if (check_evaluator(path) < 0 && call.argument[0] != '/' && is_file(inside))
        replace_text(&path, path_absolute(inside));

    if (check_evaluator(path) < 0)
        ask_again(app, call);
    else if (!must_wait_for_scan(app, call))
        use_evaluator(app, path, NULL);
    free(inside);
    free(path);
}

void write_evaluator(struct app *app, struct call call)
{
    char *path = NULL;

    if (must_wait_for_scan(app, call))
        return;

    if (write_template(&path, app->opened.workspace) < 0) {
        say_error(app);
    } else if (edit_file(app, path, 1)) {
        say(app, ROLE_TEXT, "The evaluator is %s.", path);
        if (check_evaluator(path) < 0)
            say_error(app);
        else
            use_evaluator(app, path, NULL);
    }
    free(path);
}

void choose_command(struct app *app, struct call call)
{
    const struct eval_settings *current = current_settings(app);
    struct eval_settings settings = {.metrics = current ? text_list_copy(&current->metrics)
                                                        : (text_list){0}};

    command_from_line(&settings.command, call.argument, app->opened.workspace->root);
    if (settings.command.count && !must_wait_for_scan(app, call))
        use_evaluator(app, NULL, &settings);
    eval_settings_clear(&settings);
}

char *suggest_command(const struct app *app, enum action action)
{
    const struct eval_settings *settings = current_settings(app);

    (void)action;
    return settings ? command_as_line(&settings->command, app->opened.workspace->root) : NULL;
}

struct locating {
    struct eval_settings *settings;
    const char *wanted_python;
    const char *package;
    char *folder; /* of that package, where it is installed */
};

static int locate(void *argument, struct job *job)
{
    struct locating *work = argument;

    job_progress(job, PROGRESS_UNKNOWN, "Finding the model's code");
    char *python = python_choose(work->wanted_python, job);
    work->package = package_of_model(python, work->settings->model);
    work->folder = python_find_package(python, work->package);
    free(python);
    return job_check(job);
}

/* Whether the open code is the package, or a checkout of it. */
static bool holds_package(const struct workspace *workspace, const char *package)
{
    char *beside = format_text("%s/__init__.py", package);
    char *in_src = path_join("src", beside);
    bool holds = (same_text(path_name(workspace->root), package) &&
                  workspace_find(workspace, "__init__.py")) ||
                 workspace_find(workspace, beside) || workspace_find(workspace, in_src);

    free(in_src);
    free(beside);
    return holds;
}

static void open_located(struct app *app, void *argument, struct error error)
{
    struct locating *work = argument;
    const struct workspace *workspace = app->opened.workspace;

    if (error.message || app->tasks[TASK_OPEN].status.cancelled) {
        say(app, ROLE_WARNING, "Cancelled.");
    } else if (workspace && holds_package(workspace, work->package)) {
        set_filter(app, MODEL_FILTER);
        use_evaluator(app, NULL, work->settings);
    } else if (work->folder) {
        if (workspace)
            say(app, ROLE_TEXT, "This model's code is in %s, which is opened in place of %s.",
                work->package, workspace->name);
        open_with_model(app, &(struct open_request){.targets = {&work->folder, 1, 1},
                                                    .settings = work->settings});
    } else {
        say(app, ROLE_ERROR, "The chosen Python has no %s. Install it with: pip install %s",
            work->package, work->package);
    }

    eval_settings_free(work->settings);
    free(work->folder);
    free(work);
}

/* The data and the settings of the model before stay, as models are often compared on them. */
void choose_model(struct app *app, struct call call)
{
    const struct eval_settings *current = current_settings(app);

    if (must_wait_for_scan(app, call))
        return;

    struct locating *work = allocate(1, sizeof *work);
    work->wanted_python = app->run_options.python;
    work->settings = current && current->model ? eval_settings_copy(current)
                                               : allocate(1, sizeof *work->settings);
    work->settings->trusts_code = false;
    replace_text(&work->settings->task, NULL);
    replace_text(&work->settings->original, NULL);
    replace_text(&work->settings->model,
                 call.argument[0] == '~' ? path_absolute(call.argument) : copy_text(call.argument));
    task_start(app, TASK_OPEN, locate, work, open_located);
}

static int check_settings(const struct eval_settings *settings)
{
    const char *data = settings->data;

    if (data && data[0] == '/' && !is_file(data) && !is_folder(data))
        return fail("There is no file or folder %s.", data);
    return eval_settings_check(settings);
}

static int set_in_settings(struct eval_settings *settings, const char *flag, const char *value)
{
    if (!same_text(flag, "--metric"))
        return eval_settings_set(settings, flag, *value ? value : NULL);

    text_list_free(&settings->metrics);
    if (*value)
        list_push(&settings->metrics, copy_text(value));
    return 0;
}

static void set_option(struct app *app, struct call call, const char *flag, const char *value)
{
    struct eval_settings *settings = eval_settings_copy(current_settings(app));

    if (!settings)
        say(app, ROLE_WARNING,
            "%s is for a Hugging Face model or a command. Press %s to choose one.", flag,
            key_of(&app->session, ACTION_EVALUATOR));
    else if (set_in_settings(settings, flag, value) < 0 || check_settings(settings) < 0)
        ask_again(app, call);
    else if (!must_wait_for_scan(app, call))
        change_evaluator(app, NULL, settings, false);
    eval_settings_free(settings);
}

void change_setting(struct app *app, struct call call)
{
    struct target target = current_target(app);

    if (target.field)
        set_option(app, call, target.field->flag, call.argument);
}

/* "--batch 4", "batch=4" or "--trust-remote-code" */
void change_option(struct app *app, struct call call)
{
    const char *name = call.argument + strspn(call.argument, " -");
    size_t length = strcspn(name, " =");
    char *flag = format_text("--%.*s", (int)length, name);

    set_option(app, call, flag, name + length + strspn(name + length, " ="));
    free(flag);
}

char *suggest_model(const struct app *app, enum action action)
{
    (void)action;
    return current_settings(app) ? copy_text(current_settings(app)->model) : NULL;
}

void complete_script(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;
    text_list commands = {0};

    if (app->opened.workspace)
        suggest_commands(&commands, app->opened.workspace);
    each_item (command, &commands)
        offer_word(out, text, *command, NULL);
    text_list_free(&commands);
}

void complete_evaluator(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;
    text_list files = {0};

    if (app->opened.workspace)
        suggest_evaluators(&files, app->opened.workspace);
    each_item (file, &files)
        offer_word(out, text, *file, "defines evaluate()");
    if (!out->count)
        complete_path(out, text, context);
    text_list_free(&files);
}
