/* The Runs view: each kept run of this code, and the details of one. */
#include "core/plan/store.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "ui/text/describe.h"
#include "ui/text/report.h"
#include "ui/workbench/handlers.h"

static const struct run_record *run_at(const struct app *app, size_t index)
{
    return &app->runs.items[app->runs.count - 1 - index];
}

static bool is_marked(const struct app *app, size_t index)
{
    return app->runs_view.marked == app->runs.count - index;
}

static int widest_recipe(const struct app *app)
{
    int width = 0;

    each_item (run, &app->runs)
        width = run->kept.result ? MAX(width, (int)strlen(run->kept.result->recipe)) : width;
    return width;
}

static void draw_heading(struct area line, int recipe_width)
{
    struct pen pen = pen_at(line, 0);
    struct buffer text = {0};

    describe_run_heading(&text, recipe_width);
    pen_format(&pen, ROLE_DIM, "  %s", buffer_text(&text));
    buffer_free(&text);
}

static void draw_row(const struct app *app, struct area area, size_t index, int recipe_width)
{
    const struct run_record *run = run_at(app, index);
    struct pen pen = pen_at(area, (int)(index - app->runs_view.cursor.top));
    bool is_current = index == app->runs_view.cursor.at;
    struct buffer text = {0};

    pen.under = is_current ? ROLE_CURSOR : ROLE_TEXT;
    pen_format(&pen, ROLE_TEXT, "%c%c", is_current ? '>' : ' ', is_marked(app, index) ? '*' : ' ');

    if (run->kept.result)
        describe_briefly(&text, &run->kept, recipe_width);
    else
        buffer_format(&text, "     failed: %.*s", (int)strcspn(run->error, "\n"), run->error);
    pen_text(&pen, run->kept.result ? ROLE_TEXT : ROLE_ERROR, buffer_text(&text));
    pen_finish(&pen);
    buffer_free(&text);
}

/* Returns its title. */
static char *describe_run(struct buffer *out, const struct app *app, size_t index, int width)
{
    const struct run_record *run = run_at(app, index);
    const struct kept_run *kept = &run->kept;

    if (app->runs_view.marked && !is_marked(app, index) && kept->result) {
        const struct kept_run *marked = &app->runs.items[app->runs_view.marked - 1].kept;

        describe_difference(out, marked, kept);
        return format_text("Run %ld against run %ld", kept->number, marked->number);
    }

    if (run->error)
        buffer_format(out, "%s\n\n", run->error);
    if (!kept->result) {
        buffer_add_text(out, "Your selection is as you left it.");
        return copy_text("A run that failed");
    }

    describe_result(out, kept->result);
    describe_total_bound(out, kept->result, chosen_gpu(app));
    describe_sites(out, kept->result, width);
    return format_text("Run %ld of %s, %.10s", kept->number, kept->workspace_name, kept->time);
}

static void draw_details(struct app *app, struct area area)
{
    struct runs_state *state = &app->runs_view;
    struct area heading = take_top(&area, 1);
    struct buffer text = {0};

    take_left(&area, 1);
    char *title = describe_run(&text, app, state->cursor.at, area.width);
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

    int recipe_width = MIN(widest_recipe(app), area.width / 4);
    draw_heading(take_top(&area, 1), recipe_width);

    struct area list = take_top(&area, (int)MIN(count, (size_t)MAX(area.height / 4, 1)));
    cursor_show(cursor, list, count);
    for (size_t i = cursor->top; i < MIN(count, cursor->top + (size_t)list.height); i++)
        draw_row(app, list, i, recipe_width);
    draw_details(app, area);
}

static void restore(struct app *app, const struct kept_run *run)
{
    struct plan *plan = app->session.plan;
    text_list lost = {0};

    if (must_wait_for_scan(app, ACTION_NONE))
        return;

    plan_reset(plan);
    if (plan_apply(&lost, plan, run->plan) < 0) {
        say_error(app);
        plan_undo(plan);
    } else {
        plan_commit(plan);
        say(app, ROLE_GOOD, "The plan is that of run %ld again; %s undoes that.", run->number,
            key_of(app, ACTION_UNDO));
    }
    say_all(app, &lost);
    app->sites.is_outdated = true;
}

static void report(struct app *app, const struct kept_run *run, const char *typed)
{
    char *path = path_absolute(typed);

    if (may_replace(app, ACTION_REPORT, typed, path)) {
        if (write_report(run, path) < 0)
            say_error(app);
        else
            say(app, ROLE_GOOD, "Wrote run %ld to %s.", run->number, typed);
    }
    free(path);
}

static void act_on_run(struct app *app, enum action action, const char *argument)
{
    struct runs_state *state = &app->runs_view;
    const struct run_record *run = app->runs.count ? run_at(app, state->cursor.at) : NULL;

    if (!run || !run->kept.result) {
        say(app, ROLE_WARNING, "Move to a finished run first.");
    } else if (action == ACTION_RESTORE) {
        restore(app, &run->kept);
    } else if (action == ACTION_REPORT) {
        report(app, &run->kept, argument);
    } else {
        state->marked = is_marked(app, state->cursor.at) ? 0 : app->runs.count - state->cursor.at;
        if (state->marked)
            say(app, ROLE_TEXT, "Now move to another run.");
    }
}

static bool act(struct app *app, enum action action, const char *argument)
{
    struct runs_state *state = &app->runs_view;

    if (action == ACTION_COMPARE || action == ACTION_RESTORE || action == ACTION_REPORT) {
        act_on_run(app, action, argument);
        return true;
    }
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
