#include "handlers.h"
#include "tour_steps.h"

#include "base/text.h"

static void add_guess(struct buffer *out, const struct app *app)
{
    int answer = steps[app->tour.step].answer(&app->session);

    if (answer == app->tour.guess)
        buffer_format(out, "Yes, %c.", answer);
    else
        buffer_format(out, "Not %c, but %c.", app->tour.guess, answer);
}

static char *fill_in(const struct app *app, const char *text)
{
    struct buffer out = {0};

    for (const char *open; (open = strchr(text, '{')); text = strchr(open, '}') + 1) {
        char *name = copy_bytes(open + 1, strcspn(open + 1, "}"));
        enum action action = keymap_named(app->session.keymap, name);

        buffer_add(&out, text, (size_t)(open - text));
        if (action)
            buffer_add_text(&out, key_of(&app->session, action));
        else if (same_text(name, "guess"))
            add_guess(&out, app);
        else
            describe_figure(&out, &app->session, name);
        free(name);
    }
    buffer_add_text(&out, text);
    return buffer_take(&out);
}

static void go_on(struct tour *tour)
{
    tour->step++;
    replace_text(&tour->text, NULL);
}

void tour_follow(struct app *app)
{
    struct tour *tour = &app->tour;

    if (!tour->is_on || !app->opened.plan)
        return;

    while (steps[tour->step].is_done && steps[tour->step].is_done(app))
        go_on(tour);
    if (!tour->text)
        tour->text = fill_in(app, steps[tour->step].text);
}

static bool is_shown(const struct app *app)
{
    return app->tour.is_on && app->tour.text && app->tab->pane.view->needs_code;
}

/* Until there is a guess, the keys that would give the answer away do nothing. */
bool tour_takes(struct app *app, int key)
{
    enum action action = keymap_find(&app->settings.keymap, key);

    if (!is_shown(app) || !steps[app->tour.step].choices)
        return false;

    if (key >= 'a' && key <= 'c') {
        app->tour.guess = (char)key;
        go_on(&app->tour);
    } else if (actions[action].needs_model) {
        say(app, ROLE_WARNING, "Guess first: press a, b or c.");
    } else {
        return false;
    }
    return true;
}

void tour_draw(const struct app *app, struct area *area)
{
    if (!is_shown(app))
        return;

    const char *choices = steps[app->tour.step].choices;
    const char *title = frame_text("Tour, step %zu of %d", app->tour.step + 1, STEP_COUNT);
    int rows = draw_wrapped((struct area){.width = area->width - 2}, ROLE_TEXT, app->tour.text, 0);
    struct area box = take_top(area, MIN(1 + rows + (choices != NULL), area->height / 2));

    draw_rule(take_top(&box, 1), title, choices ? "guess: press a, b or c" : "");
    take_left(&box, 1);
    box.width--;
    if (choices)
        draw_wrapped(take_bottom(&box, 1), ROLE_WARNING, choices, 0);
    draw_wrapped(box, ROLE_TITLE, app->tour.text, 0);
}
