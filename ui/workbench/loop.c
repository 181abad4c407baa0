/* The workbench's life: it sleeps in poll until there is a key, a signal or news from a job. */
#include "handlers.h"
#include "workbench.h"

#include "ui/cli/console.h"
#include "ui/terminal/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FRAME_SECONDS 0.03 /* of input, after which a frame is drawn even if more is waiting */

enum {
    TICK_MS = 250,
    KEPT_DOCUMENTS = 24,
    WHEEL_ROWS = 3,
};

static void click(struct app *app, int y, int x)
{
    for (int i = 0; i < TAB_COUNT; i++)
        if (area_holds(app->tabs[i], y, x))
            show_view(app, tabbed_views[i]);
    if (app->view->click)
        app->view->click(app, y, x);
}

static void handle_input(struct app *app, const struct input *input)
{
    if (input->type == INPUT_PASTED && !app->prompt.action)
        return;

    app->first_unread = app->messages.count;
    if (app->view->update)
        app->view->update(app);

    if (app->prompt.action)
        prompt_input(app, input);
    else if (input->type == INPUT_KEY)
        perform(app, keymap_find(&app->settings.keymap, current_context(app), input->key), NULL);
    else if (input->type == INPUT_CLICK)
        click(app, input->y, input->x);
    else
        for (int i = 0; i < WHEEL_ROWS; i++)
            perform(app, input->key == PRESS_UP ? ACTION_UP : ACTION_DOWN, NULL);
}

/* Returns whether more may be waiting. */
static bool handle_inputs(struct app *app)
{
    struct input input;

    for (double end = now() + FRAME_SECONDS; now() < end;) {
        if (app->is_quitting || !read_input(&input))
            return false;
        handle_input(app, &input);
    }
    return true;
}

static void follow_jobs(struct app *app)
{
    follow_scan(app);

    for (enum task_kind kind = 0; kind < TASK_COUNT; kind++) {
        struct task *task = &app->tasks[kind];
        if (!task->job)
            continue;

        task->status = job_poll(task->job);
        if (task->status.finished)
            task_finish(app, kind);
        else if (task->status.cancelled)
            job_cancel(task->job);
    }

    bool needs_model = app->waiting >= ACTION_RUN && app->waiting <= ACTION_TUNE;
    if (app->waiting && !app->prompt.action && !is_busy(app, TASK_OPEN) &&
        !(needs_model && is_busy(app, TASK_MODEL))) {
        enum action action = app->waiting;
        char *argument = actions[action].prompt ? copy_text(app->waiting_argument) : NULL;

        app->waiting = ACTION_NONE;
        perform(app, action, argument);
        free(argument);
    }

    if (app->session.autosave && autosave_update(app->session.autosave) < 0)
        say_error(app);
}

/* A terminal that is readable but has nothing to read has been closed. */
static bool has_hung_up(const struct pollfd *terminal)
{
    int waiting = 0;

    if (terminal->revents & (POLLHUP | POLLERR | POLLNVAL))
        return true;
    return terminal->revents & POLLIN &&
           (ioctl(STDIN_FILENO, FIONREAD, &waiting) < 0 || waiting == 0);
}

static void sleep_until_news(struct app *app, bool has_more_input)
{
    struct pollfd watched[TASK_COUNT + 3] = {{STDIN_FILENO, POLLIN, 0},
                                             {terminal_signal_descriptor(), POLLIN, 0}};
    const struct job *saving = autosave_job(app->session.autosave);
    nfds_t count = 2;
    int timeout = -1;

    for (enum task_kind kind = 0; kind < TASK_COUNT; kind++) {
        if (is_busy(app, kind)) {
            watched[count++] = (struct pollfd){job_descriptor(app->tasks[kind].job), POLLIN, 0};
            timeout = TICK_MS;
        }
    }
    if (saving)
        watched[count++] = (struct pollfd){job_descriptor(saving), POLLIN, 0};

    poll(watched, count, has_more_input ? 0 : timeout);
    if (has_hung_up(&watched[0]) || !terminal_take_signals())
        app->is_quitting = true;
}

static void set_up(struct app *app)
{
    const struct options *options = app->options;
    const char *no_colour = getenv("NO_COLOR");
    text_list notices = {0};

    settings_load(&app->settings, &notices);
    say_all(app, &notices);

    app->run_options = options->run;
    app->run_options.python = options->run.python ? options->run.python : app->settings.python;
    app->run_options.device = options->run.device ? options->run.device : app->settings.device;
    app->settings.mouse &= !options->no_mouse;
    terminal_set_mouse(app->settings.mouse);

    const char *theme = no_colour && *no_colour ? "monochrome" : app->settings.theme;
    set_theme(app, "default");
    if (options->theme || theme)
        set_theme(app, options->theme ? options->theme : theme);

    show_view(app, &start_view);
    if (options->request.targets.count || options->demo)
        open_request(app, &options->request, true);
}

static void tear_down(struct app *app)
{
    task_cancel(app, TASK_OPEN);
    close_session(app);
    task_cancel(app, TASK_LAB);
    lab_free(&app->lab);
    task_finish(app, TASK_COLOUR);
    documents_trim(app, 0);

    forget_runs(app);
    each_item (message, &app->messages)
        free(message->text);

    prompt_close(&app->prompt);
    sites_reset(&app->sites);
    recent_free(&app->start.recents);
    settings_free(&app->settings);
    free(app->documents.list.items);
    free(app->runs.items);
    free(app->messages.items);
    free(app->start.error);
    free(app->diff.search);
    free(app->saved_path);
    free(app->waiting_argument);
    free(app->theme.name);
}

char *workbench_python(void)
{
    struct settings settings = {0};
    text_list notices = {0};

    settings_load(&settings, &notices);
    char *python = copy_text(settings.python);

    settings_free(&settings);
    text_list_free(&notices);
    return python;
}

enum exit_code workbench_main(const struct options *options)
{
    struct app app = {
        .options = options, .view = &start_view, .tour.is_on = options->tour, .gpu = options->gpu};
    bool has_more_input = false;

    if ((options->request.evaluator && check_evaluator(options->request.evaluator) < 0) ||
        terminal_open() < 0)
        return failure();

    set_up(&app);
    while (!app.is_quitting) {
        follow_jobs(&app);
        tour_follow(&app);
        documents_trim(&app, KEPT_DOCUMENTS);
        if (app.view->update)
            app.view->update(&app);
        draw_frame(&app);

        sleep_until_news(&app, has_more_input);
        has_more_input = handle_inputs(&app);
    }

    tear_down(&app);
    terminal_close();
    print("%s", buffer_text(&app.farewell));
    buffer_free(&app.farewell);
    return EXIT_DONE;
}
