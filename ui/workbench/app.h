/* The workbench: it alone starts jobs, and changes the plan and the session that views show. */
#ifndef UI_APP_H
#define UI_APP_H

#include "core/plan/autosave.h"
#include "settings.h"
#include "tour.h"
#include "ui/options/options.h"
#include "ui/prompt/prompt.h"
#include "ui/views/view.h"

struct app;

/* `error` has no message if the work succeeded. It also frees the argument. */
typedef void conclusion(struct app *app, void *argument, struct error error);

struct task {
    struct job *job; /* NULL while there is none */
    void *argument;
    conclusion *conclude;
    struct job_status status;
    bool only_loads; /* the model, so that it has no result to store */
};

/* One opened tree. The session shows its workspace and its plan. */
struct opened {
    struct workspace *workspace;
    struct plan *plan;
    struct autosave *autosave; /* NULL until there is something to save, and in the tour */
    struct runner *runner;
    unsigned long selected_generation; /* of the plan, when the session's selection was made */
    size_t selected_sites;
    int package_rounds;   /* how often it has been opened again for installed packages */
    bool measures_itself; /* a model that has just been opened: a run, and then an estimate */
    bool awaits_baseline; /* the command line's selection does, as it depends on what runs */
};

enum {
    PLACE_TABS = 4 /* the first of the tabs; the others lie over them */
};

/* A view as the workbench knows it. */
struct tab {
    struct pane pane;
    enum action action;     /* that shows it */
    struct tab *came_from;  /* for an overlay */
    struct area title_area; /* in the header, if it is there */
};

/* What to go back to after the styles have been offered. */
struct before_offer {
    const struct view *view;
    enum style style;
};

struct app {
    const struct options *options;
    struct settings settings;
    struct run_options run_options;
    struct theme theme;

    struct session session;
    struct opened opened;
    struct documents documents;

    struct task tasks[TASK_COUNT];
    enum action waiting; /* to be done once the scan or the model is ready */
    char *waiting_argument;
    struct effect next_experiment; /* to be run once the last one has stopped */

    LIST(struct tab) tabs;
    struct tab *tab; /* on screen */
    struct tour tour;

    struct prompt prompt;
    enum action asking; /* whose argument the prompt is for */
    char *suggestion;   /* that it began with */
    struct before_offer before_offer;

    size_t first_unread; /* the messages from here on came since the last key */
    char *saved_path;
    struct buffer *farewell; /* printed after the screen is closed */
    bool is_quitting;
    bool has_hung_up;
};

/* The line under the view shows a message until the next key; the Messages view keeps it. */
PRINTF_LIKE(3) void say(struct app *app, enum role role, const char *format, ...);
void say_error(struct app *app);

/* Says each as a warning, and frees them. */
void say_all(struct app *app, text_list *notices);

/* The slot must be free. */
void task_start(struct app *app, enum task_kind kind, job_work *work, void *argument,
                conclusion *conclude);

/* Waits for a task, if there is one, and concludes it. */
void task_finish(struct app *app, enum task_kind kind);
void task_cancel(struct app *app, enum task_kind kind);

static inline bool is_busy(const struct app *app, enum task_kind kind)
{
    return app->session.is_busy[kind];
}

/* tabs.c. A view that needs code gives way to the start screen while none is open. */
void tabs_open(struct app *app);
void tabs_close(struct app *app);
void show_view(struct app *app, const struct view *view, const struct target *target);
const struct view *home_view(const struct app *app);
void tell_views(struct app *app, enum news news);

static inline bool is_showing(const struct app *app, const struct view *view)
{
    return app->tab->pane.view == view;
}

/* What the view on screen offers now, and what it points at, until that is next asked. */
struct offers current_offers(const struct app *app);
struct target current_target(const struct app *app);

/* dispatch.c. An action that lacks its argument asks for it. */
void perform(struct app *app, enum action action, const char *argument);
void carry_out(struct app *app, struct effect effect);

/* Updates the view on screen, and which actions have keys. Call it before a key or a frame. */
void refresh_view(struct app *app);

/* frame.c: the whole screen. header.c and verdict.c draw a line each. */
void draw_frame(struct app *app);
void draw_header(struct app *app, struct area line);
void draw_verdict(const struct session *session, struct area line);

/* Takes two rows from the top, if the evaluator lets its model write. */
void draw_writing(const struct session *session, struct area *area);

#endif
