/* The Runs view: each run of this sitting, and the details of one. */
#include "rewrite/base/text.h"
#include "ui/report.h"
#include "ui/workbench/app.h"

enum {
    MOST_LISTED_SITES = 200
};

static const struct run_record *run_at(const struct app *app, size_t index)
{
    return &app->runs.items[app->runs.count - 1 - index];
}

static void draw_row(const struct app *app, struct area area, size_t index)
{
    const struct run_record *run = run_at(app, index);
    const struct result *result = run->result;
    struct pen pen = pen_at(area, (int)(index - app->runs_view.cursor.top));
    bool is_current = index == app->runs_view.cursor.at;
    struct buffer delta = {0};

    pen.under = is_current ? ROLE_CURSOR : ROLE_TEXT;
    pen_format(&pen, ROLE_TEXT, "%c%3zu  ", is_current ? '>' : ' ', app->runs.count - index);

    if (!result) {
        pen_format(&pen, ROLE_ERROR, "failed: %.*s", (int)strcspn(run->error, "\n"), run->error);
    } else {
        pen_format(&pen, ROLE_TEXT, "%5zu  %4.0f%%  %-9s %-14s ", result->sites.count,
                   100 * result->flops_emulated, standing_names[result->standing], result->recipe);
        if (result->metrics.count) {
            describe_delta(&delta, &result->metrics.items[0]);
            pen_format(&pen, ROLE_TITLE, "%s %s", result->metrics.items[0].name,
                       buffer_text(&delta));
        }
    }
    pen_finish(&pen);
    buffer_free(&delta);
}

static void describe_run(struct buffer *out, const struct run_record *run)
{
    const struct result *result = run->result;

    if (run->error)
        buffer_format(out, "%s\n\n", run->error);
    if (!result) {
        buffer_add_text(out, "Your selection is as you left it.");
        return;
    }

    describe_result(out, result);
    buffer_add_text(out, result->sites.count ? "\n  calls  site\n" : "");
    for (size_t i = 0; i < MIN(result->sites.count, MOST_LISTED_SITES); i++)
        buffer_format(out, "%7llu  %s\n", (unsigned long long)result->sites.items[i].calls,
                      result->sites.items[i].id);
    if (result->sites.count > MOST_LISTED_SITES)
        buffer_format(out, "and %zu more\n", result->sites.count - MOST_LISTED_SITES);
}

static void draw_details(struct app *app, struct area area)
{
    struct runs_state *state = &app->runs_view;
    const struct run_record *run = run_at(app, state->cursor.at);
    char *title =
        format_text("Run %zu of %s", app->runs.count - state->cursor.at, run->workspace_name);
    struct area heading = take_top(&area, 1);
    struct buffer text = {0};

    describe_run(&text, run);
    take_left(&area, 1);

    int rows = draw_wrapped((struct area){.width = area.width}, ROLE_TEXT, buffer_text(&text), 0);
    state->page = area.height;
    state->scroll = MAX(0, MIN(state->scroll, rows - area.height));

    draw_rule(heading, title, rows > area.height ? "pgup and pgdn scroll" : "");
    draw_wrapped(area, ROLE_TEXT, buffer_text(&text), state->scroll);
    buffer_free(&text);
    free(title);
}

static void draw(struct app *app, struct area area)
{
    struct cursor *cursor = &app->runs_view.cursor;
    size_t count = app->runs.count;

    if (!count) {
        char *text =
            format_text("Nothing has been run yet. Switch some sites on, and press %s to measure "
                        "what FP8 there costs in accuracy.",
                        key_of(app, ACTION_RUN));

        draw_rule(take_top(&area, 2), "Runs", "");
        take_left(&area, 2);
        draw_wrapped(area, ROLE_DIM, text, 0);
        free(text);
        return;
    }

    struct pen pen = pen_at(take_top(&area, 1), 0);
    pen_text(&pen, ROLE_DIM, " run  sites  FLOPs  standing  recipe         delta");

    struct area list = take_top(&area, (int)MIN(count, (size_t)MAX(area.height / 4, 1)));
    cursor_show(cursor, list, count);
    for (size_t i = cursor->top; i < MIN(count, cursor->top + (size_t)list.height); i++)
        draw_row(app, list, i);
    draw_details(app, area);
}

static bool act(struct app *app, enum action action, const char *argument)
{
    struct runs_state *state = &app->runs_view;

    (void)argument;
    if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN)
        return scroll_move(&state->scroll, action, state->page);
    if (!cursor_move(&state->cursor, action, app->runs.count))
        return false;

    state->scroll = 0;
    return true;
}

static void click(struct app *app, int y, int x)
{
    cursor_click(&app->runs_view.cursor, y, x, app->runs.count);
}

const struct view runs_view = {"Runs", IN_RUNS, draw, act, NULL, click};
