/* The workbench's life: it sleeps in poll until there is a key, a signal or news from a job. */
#include "handlers.h"
#include "workbench.h"

#include "core/worker/detached.h"
#include "ui/terminal/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FRAME_SECONDS 0.03 /* of input, after which a frame is drawn even if more is waiting */

enum {
    TICK_MS = 250,
    WHEEL_ROWS = 3,
};

static void click(struct app *app, int y, int x)
{
    const struct pane *pane = &app->tab->pane;

    each_item (tab, &app->tabs) {
        if (area_holds(tab->title_area, y, x)) {
            perform(app, tab->action, NULL);
            return;
        }
    }
    if (pane->view->click)
        carry_out(app, pane->view->click(pane, y, x));
}

static void handle_input(struct app *app, const struct input *input)
{
    if (input->type == INPUT_PASTED && !app->prompt.is_open)
        return;

    if (input->type == INPUT_DRAG) {
        if (app->tab->pane.view->drag)
            app->tab->pane.view->drag(&app->tab->pane, input->x);
        return;
    }

    app->first_unread = app->session.messages.count;
    refresh_view(app);
    tour_follow(app);

    if (app->prompt.is_open)
        answer_prompt(app, input);
    else if (input->type == INPUT_KEY && tour_takes(app, input->key))
        return;
    else if (input->type == INPUT_KEY)
        perform(app, keymap_find(&app->settings.keymap, input->key), NULL);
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

void follow_jobs(struct app *app)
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

    follow_training(app);
    if (app->waiting && !app->prompt.is_open && !is_busy(app, TASK_OPEN) &&
        !(actions[app->waiting].needs_model && is_busy(app, TASK_MODEL))) {
        enum action action = app->waiting;
        char *argument = app->waiting_argument;

        app->waiting = ACTION_NONE;
        app->waiting_argument = NULL;
        refresh_view(app);
        perform(app, action, argument);
        free(argument);
    }

    if (app->opened.autosave && autosave_update(app->opened.autosave) < 0)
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
    const struct job *saving = autosave_job(app->opened.autosave);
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
    terminal_take_signals();
    app->has_hung_up = has_hung_up(&watched[0]) || terminal_has_hung_up();
    app->is_quitting = app->has_hung_up || terminal_is_told_to_end();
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

    tabs_open(app);
    set_filter(app, options->tour ? "-kind:add" : "");
    if (options->request.targets.count || options->demo)
        open_at_launch(app);
}

static void tear_down(struct app *app)
{
    follow_scan(app);
    task_cancel(app, TASK_OPEN);
    close_code(app);
    stop_background(app);
    forget_runs(app);
    tabs_close(app);

    each_item (message, &app->session.messages)
        free(message->text);
    prompt_close(&app->prompt);
    settings_free(&app->settings);
    filter_free(app->session.filter);
    text_list_free(&app->session.budgets);
    free(app->session.filter_text);
    free(app->session.runs.items);
    free(app->session.messages.items);
    free(app->session.open_error);
    free(app->tour.text);
    free(app->suggestion);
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

int workbench_main(struct buffer *farewell, const struct options *options)
{
    struct app app = {.options = options,
                      .session = {.documents = &app.documents,
                                  .keymap = &app.settings.keymap,
                                  .gpu = options->gpu},
                      .tour.is_on = options->tour,
                      .farewell = farewell};
    bool has_more_input = false;

    if ((options->request.evaluator && check_evaluator(options->request.evaluator) < 0) ||
        terminal_open() < 0)
        return -1;

    set_up(&app);
    while (!app.is_quitting) {
        follow_jobs(&app);
        refresh_view(&app);
        tour_follow(&app);
        draw_frame(&app);
        follow_background(&app);

        sleep_until_news(&app, has_more_input);
        has_more_input = handle_inputs(&app);
    }

    text_list messages = {0};
    struct detached *detached = app.has_hung_up ? finish_detached(&messages, &app) : NULL;

    tear_down(&app);
    if (detached)
        detached_end(detached, &messages);
    text_list_free(&messages);
    terminal_close();
    return 0;
}
