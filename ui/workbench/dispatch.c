/* Sends an action to the view, or else to its handler. */
#include "handlers.h"

#include "core/system/paths.h"
#include "ui/terminal/terminal.h"

void set_theme(struct app *app, const char *name)
{
    text_list notices = {0};

    if (theme_load(&app->theme, &notices, name) < 0)
        say_error(app);
    draw_set_theme(&app->theme, app->settings.unicode && terminal_has_unicode());
    say_all(app, &notices);
}

static void set_gpu(struct app *app, const char *name)
{
    const struct gpu *gpu = find_gpu(name);

    if (gpu)
        app->gpu = gpu;
    else
        say_error(app);
}

static void next_theme(struct app *app)
{
    text_list names = {0};

    theme_names(&names);
    int current = find_name(app->theme.name, (const char *const *)names.items, names.count);
    const char *next = names.items[(size_t)(current + 1) % names.count];

    say(app, ROLE_TEXT, "Theme: %s. To keep it, put `theme = %s` in config.ini.", next, next);
    set_theme(app, next);
    text_list_free(&names);
}

static void cancel(struct app *app)
{
    app->waiting = ACTION_NONE;

    for (enum task_kind kind = 0; kind <= TASK_LAB; kind++) {
        if (is_busy(app, kind)) {
            job_cancel(app->tasks[kind].job);
            return;
        }
    }
    say(app, ROLE_TEXT, "Nothing is running. %s quits.", key_of(app, ACTION_QUIT));
}

/* The views have had their say, so there is nothing left to back out of but a job. */
static void go_back(struct app *app)
{
    bool has_job = is_busy(app, TASK_OPEN) || is_busy(app, TASK_KEEP) || is_busy(app, TASK_MODEL);
    bool is_at_home =
        app->view == &sites_view ||
        (app->view == &start_view && (is_busy(app, TASK_OPEN) || !app->session.workspace));

    if (!is_at_home)
        show_view(app, &sites_view);
    else if (has_job)
        cancel(app);
}

static void next_view(struct app *app)
{
    for (int i = 0; i < TAB_COUNT; i++) {
        if (app->view == tabbed_views[i]) {
            show_view(app, tabbed_views[(i + 1) % TAB_COUNT]);
            return;
        }
    }
    show_view(app, &sites_view);
}

static handler *const handlers[ACTION_COUNT] = {
    [ACTION_CLEAR] = clear_plan,
    [ACTION_RUN] = start_run,
    [ACTION_VERIFY] = start_verify,
    [ACTION_EVALUATOR] = choose_evaluator,
    [ACTION_SAVE] = save_patch,
    [ACTION_COPY] = copy_patch,
    [ACTION_WRITE] = write_patch,
    [ACTION_BRANCH] = commit_patch,
    [ACTION_REVERT] = revert_files,
    [ACTION_EXPORT_PLAN] = export_plan,
    [ACTION_IMPORT_PLAN] = import_plan,
    [ACTION_RECIPE] = set_recipe,
    [ACTION_ROW_RECIPE] = set_row_recipe,
    [ACTION_SKIP] = skip_paths,
    [ACTION_RANK] = rank_sites,
    [ACTION_RANK_LAYERS] = rank_layers,
    [ACTION_RANK_RECIPES] = rank_recipes,
    [ACTION_TUNE] = tune_sites,
    [ACTION_STYLE] = switch_style,
    [ACTION_UNDO] = undo,
    [ACTION_REDO] = redo,
    [ACTION_OPEN] = open_target,
    [ACTION_CLONE] = open_target,
    [ACTION_RESCAN] = rescan,
    [ACTION_UPDATE] = update_clone,
    [ACTION_THEME] = set_theme,
    [ACTION_GPU] = set_gpu,
};

static const struct view *const shown_by[ACTION_COUNT] = {
    [ACTION_START] = &start_view, [ACTION_SITES] = &sites_view,       [ACTION_DIFF] = &diff_view,
    [ACTION_RUNS] = &runs_view,   [ACTION_LAB] = &lab_view,           [ACTION_RANKING] = &rank_view,
    [ACTION_HELP] = &help_view,   [ACTION_MESSAGES] = &messages_view,
};

static void act_on_workbench(struct app *app, enum action action)
{
    switch (action) {
    case ACTION_NEXT_VIEW:
        next_view(app);
        break;
    case ACTION_BACK:
        go_back(app);
        break;
    case ACTION_CANCEL:
        cancel(app);
        break;
    case ACTION_NEXT_THEME:
        next_theme(app);
        break;
    case ACTION_MOUSE:
        app->settings.mouse = !app->settings.mouse;
        terminal_set_mouse(app->settings.mouse);
        say(app, ROLE_TEXT, "The mouse is %s.", app->settings.mouse ? "on" : "off");
        break;
    case ACTION_REDRAW:
        terminal_forget_screen();
        break;
    case ACTION_SUSPEND:
        terminal_suspend();
        break;
    case ACTION_QUIT:
        app->is_quitting = true;
        break;
    default:
        break;
    }
}

static const char *recipe_here(const struct app *app)
{
    site_list sites = {0};

    current_sites(&sites, app);
    const char *recipe = sites.count ? plan_recipe_of(app->session.plan, *sites.items) : NULL;
    free(sites.items);
    return recipe ? recipe : app->session.plan->recipe;
}

static void ask_for_argument(struct app *app, enum action action)
{
    char *suggestion = NULL;

    if (action == ACTION_FILTER)
        suggestion = copy_text(app->sites.filter_text);
    else if (action == ACTION_RECIPE)
        suggestion = copy_text(app->session.plan->recipe);
    else if (action == ACTION_ROW_RECIPE)
        suggestion = copy_text(recipe_here(app));
    else if (action == ACTION_RANK_RECIPES)
        suggestion = copy_text("e4m3 e5m2 rowwise mxfp8 e4m3,icp");
    else if (action == ACTION_TUNE)
        suggestion = format_text("%s=1%%", app->session.first_metric ? app->session.first_metric
                                                                     : "perplexity");
    else if (action == ACTION_PARAMETER)
        suggestion = copy_text(lab_current_value(&app->lab));
    else if (action == ACTION_REPORT)
        suggestion = copy_text("fp8swap-report.md");
    else if (action == ACTION_SAVE)
        suggestion =
            app->saved_path ? path_for_display(app->saved_path) : copy_text("fp8swap.patch");
    else if (action == ACTION_EXPORT_PLAN || action == ACTION_IMPORT_PLAN)
        suggestion = copy_text("fp8swap-plan.json");
    else if (action == ACTION_BRANCH)
        suggestion = copy_text("fp8");

    prompt_open(app, action, suggestion ? suggestion : "");
    free(suggestion);
}

/* "recipe e5m2". Returns the action, and moves `line` on to its argument. */
static enum action read_command(struct app *app, const char **line)
{
    const char *start = *line + strspn(*line, " :");
    char *name = copy_bytes(start, strcspn(start, " "));
    enum action action = action_named(same_text(name, "q")   ? "quit"
                                      : same_text(name, "w") ? "save"
                                                             : name);
    const char *rest = start + strlen(name) + strspn(start + strlen(name), " ");

    if (!action) {
        char *shown = copy_bytes(name, strcspn(name, ":/@"));
        say(app, ROLE_ERROR, "There is no action '%s'. Tab lists them, and so does the help.",
            shown);
        free(shown);
    }

    *line = *rest ? rest : NULL;
    free(name);
    return action == ACTION_COMMAND ? ACTION_NONE : action;
}

void perform(struct app *app, enum action action, const char *argument)
{
    if (action == ACTION_COMMAND && argument) {
        action = read_command(app, &argument);
        if (action && !(actions[action].contexts & current_context(app))) {
            say(app, ROLE_ERROR, "'%s' does nothing in this view.", actions[action].name);
            return;
        }
    }

    /* The code may have been closed while a prompt was open. */
    if (!action || (!(actions[action].contexts & (IN_START | IN_LAB)) && !app->session.workspace))
        return;

    if (actions[action].prompt && !argument)
        ask_for_argument(app, action);
    else if (app->view->act(app, action, argument))
        return;
    else if (handlers[action])
        handlers[action](app, argument);
    else if (shown_by[action])
        show_view(app, shown_by[action]);
    else
        act_on_workbench(app, action);
}
