/* What surrounds every view: the header, the verdict, the status line and the key bar. */
#include "app.h"

#include "ui/text/describe.h"

#define SLOW_SECONDS 0.2 /* before a diff or an experiment deserves a progress bar */

enum {
    LEAST_WIDTH = 30,
    LEAST_HEIGHT = 8,
    BAR_WIDTH = 20,
};

static void draw_progress(const struct app *app, struct area line, const struct job_status *status)
{
    struct pen pen = pen_at(line, 0);
    int width = line.width >= 70 ? BAR_WIDTH : BAR_WIDTH / 2;

    /* Where the share is unknown, a block sweeps along the bar. */
    int first = status->share < 0 ? (int)(status->seconds * 4) % (width - 1) : 0;
    int end = status->share < 0 ? first + 2 : (int)(status->share * width + 0.5);

    pen_text(&pen, ROLE_TEXT, " ");
    for (int i = 0; i < width; i++)
        pen_text(&pen, i >= first && i < end ? ROLE_GOOD : ROLE_DIM,
                 glyph(i >= first && i < end ? GLYPH_DONE : GLYPH_TO_DO));

    if (status->share >= 0)
        pen_format(&pen, ROLE_TEXT, " %3.0f%%", 100 * status->share);
    pen_format(&pen, ROLE_TEXT, " %s", status->cancelled ? "Cancelling" : status->label);
    pen_format(&pen, ROLE_DIM, " %s%s", for_frame(describe_time(status)),
               app->waiting == ACTION_RUN ? "; your run is next" : "");
    pen_finish(&pen);
}

/* The worst of the new messages, and of those the latest. */
static void draw_message(const struct app *app, struct area line)
{
    const struct message *shown = list_last(&app->session.messages);
    struct pen pen = pen_at(line, 0);

    for (size_t i = app->first_unread; i < app->session.messages.count; i++)
        if (app->session.messages.items[i].role >= shown->role)
            shown = &app->session.messages.items[i];

    size_t length = strcspn(shown->text, "\n");
    bool has_more = shown->text[length] || app->session.messages.count - app->first_unread > 1 ||
                    text_width(shown->text, length) >= line.width;
    const char *hint =
        has_more ? frame_text(" (%s: more)", key_of(&app->session, ACTION_MESSAGES)) : "";
    struct pen after = pen;

    pen.end -= (int)strlen(hint);
    pen_text(&pen, ROLE_TEXT, " ");
    pen_bytes(&pen, shown->role, shown->text, length);
    after.x = pen.x;
    pen_finish(&pen);
    pen_text(&after, ROLE_DIM, hint);
}

static const struct job_status *shown_progress(const struct app *app)
{
    for (enum task_kind kind = 0; kind <= TASK_DIFF; kind++)
        if (is_busy(app, kind) &&
            (kind < TASK_LAB || app->tasks[kind].status.seconds > SLOW_SECONDS))
            return &app->tasks[kind].status;
    return NULL;
}

static int key_width(const struct app *app, struct offer offer)
{
    return (int)(strlen(key_of(&app->session, offer.action)) + strlen(offer.label)) + 3;
}

static void draw_key(struct pen *pen, const struct app *app, struct offer offer)
{
    pen_format(pen, ROLE_KEY, " %s", key_of(&app->session, offer.action));
    pen_format(pen, ROLE_TEXT, " %s ", offer.label);
}

/* As many as fit, always leaving room for the way to the help and the way out. */
static void draw_key_bar(const struct app *app, struct area line)
{
    const struct offer help = {ACTION_HELP, "help"};
    const struct offer quit = {ACTION_QUIT, "quit"};
    struct offers offers = current_offers(app);
    int reserved = offers.is_modal ? 0 : key_width(app, help) + key_width(app, quit);
    struct pen pen = pen_at(line, 0);

    if (shown_progress(app) && shown_progress(app) != &app->tasks[TASK_DIFF].status &&
        line.width >= 2 * reserved)
        draw_key(&pen, app, (struct offer){ACTION_CANCEL, "cancel"});

    each_row (offer, offers.bar)
        if (offer->action && pen.x + key_width(app, *offer) + reserved <= pen.end + 1)
            draw_key(&pen, app, *offer);

    if (!offers.is_modal) {
        draw_key(&pen, app, help);
        draw_key(&pen, app, quit);
    }
}

void draw_frame(struct app *app)
{
    struct area screen = draw_begin();

    if (screen.width < LEAST_WIDTH || screen.height < LEAST_HEIGHT) {
        draw_wrapped(screen, ROLE_TEXT, "Too small. Enlarge the window.", 0);
        draw_end(NULL);
        return;
    }

    draw_header(app, take_top(&screen, 1));
    if (app->session.workspace)
        draw_verdict(&app->session, take_top(&screen, 1));
    if (app->session.workspace && app->tab->pane.view->needs_code)
        draw_writing(&app->session, &screen);
    struct area bar = take_bottom(&screen, 1);
    struct area status = take_bottom(&screen, 1);
    tour_draw(app, &screen);
    prompt_draw_choices(&app->prompt, &screen);
    app->tab->pane.view->draw(&app->tab->pane, screen);

    if (app->prompt.is_open) {
        prompt_draw_hints(&app->prompt, bar);
        struct pen cursor = prompt_draw(&app->prompt, status);
        draw_end(&cursor);
        return;
    }

    bool has_message = app->first_unread < app->session.messages.count;

    /* Progress takes the key bar's place while a message holds the status line. */
    if (has_message)
        draw_message(app, status);
    if (shown_progress(app))
        draw_progress(app, has_message ? bar : status, shown_progress(app));
    if (!has_message || !shown_progress(app))
        draw_key_bar(app, bar);
    draw_end(NULL);
}
