/* The start screen: the demo, a path, a URL, or something opened before. */
#include "core/system/paths.h"
#include "ui/workbench/handlers.h"

static const struct {
    const char *title;
    const char *remark;
} choices[] = {
    {"Try the demo", "a small transformer; needs no network"},
    {"Open a path", "a folder, a .py file, an archive or a wheel"},
    {"Clone a URL", "a git repository, or a file to download"},
};

enum {
    CHOICE_DEMO,
    CHOICE_PATH,
    CHOICE_URL,
    FIXED_CHOICES,
    TITLE_WIDTH = 18,
    TITLED_HEIGHT = 14,
    WIDEST = 76,
};

void start_refresh(struct start_state *start)
{
    recent_free(&start->recents);
    recent_load(&start->recents);
}

static size_t count_choices(const struct start_state *start)
{
    return FIXED_CHOICES + start->recents.count;
}

static void draw_choice(const struct start_state *start, struct area area, size_t index)
{
    struct pen pen = pen_at(area, (int)(index - start->cursor.top));
    bool is_current = index == start->cursor.at;

    pen.under = is_current ? ROLE_CURSOR : ROLE_TEXT;
    pen_text(&pen, ROLE_TEXT, is_current ? "> " : "  ");
    pen_text(&pen, index < FIXED_CHOICES ? ROLE_TITLE : ROLE_TEXT,
             index < FIXED_CHOICES ? choices[index].title : "Open again");
    pen_fill(&pen, ROLE_TEXT, " ", area.x + TITLE_WIDTH);

    if (index < FIXED_CHOICES) {
        pen_text(&pen, ROLE_DIM, choices[index].remark);
    } else {
        char *target = path_for_display(start->recents.items[index - FIXED_CHOICES].target);

        pen_tail(&pen, ROLE_TEXT, target, pen.end - pen.x);
        free(target);
    }
    pen_finish(&pen);
}

static void draw(struct app *app, struct area area)
{
    struct start_state *start = &app->start;
    size_t count = count_choices(start);
    int margin = MAX(1, (area.width - WIDEST) / 2);

    take_left(&area, margin);
    area.width -= margin;
    if (is_busy(app, TASK_OPEN)) {
        char *text = format_text("Opening the code. None of it is run. Press %s to cancel.",
                                 key_of(app, ACTION_CANCEL));

        take_top(&area, area.height / 3);
        draw_wrapped(area, ROLE_DIM, text, 0);
        free(text);
        return;
    }

    if (area.height >= TITLED_HEIGHT) {
        take_top(&area, MAX(1, (area.height - 22) / 3));
        draw_wrapped(take_top(&area, 1), ROLE_TITLE,
                     "Which operations of your model can go to FP8, and at what cost?", 0);
        draw_wrapped(take_top(&area, 2), ROLE_DIM,
                     "Open some code, switch sites on, run, and leave with a patch.", 0);
    }

    int error_rows = start->error ? 1 + draw_wrapped((struct area){.width = area.width}, ROLE_ERROR,
                                                     start->error, 0)
                                  : 0;
    struct area list =
        take_top(&area, MIN((int)count, MAX(area.height - error_rows, FIXED_CHOICES)));

    cursor_show(&start->cursor, list, count);
    for (size_t i = start->cursor.top; i < MIN(count, start->cursor.top + (size_t)list.height); i++)
        draw_choice(start, list, i);

    take_top(&area, 1);
    if (start->error)
        draw_wrapped(area, ROLE_ERROR, start->error, 0);
}

static void choose(struct app *app, size_t index)
{
    if (is_busy(app, TASK_OPEN))
        return;

    if (index == CHOICE_DEMO) {
        open_demo(app, NULL);
    } else if (index < FIXED_CHOICES) {
        perform(app, index == CHOICE_PATH ? ACTION_OPEN : ACTION_CLONE, NULL);
    } else {
        const struct recent *recent = &app->start.recents.items[index - FIXED_CHOICES];
        struct open_request request = {.evaluator = copy_text(recent->evaluator)};

        list_push(&request.targets, copy_text(recent->target));
        open_request(app, &request, false);
        open_request_free(&request);
    }
}

static bool act(struct app *app, enum action action, const char *argument)
{
    bool has_moved = cursor_move(&app->start.cursor, action, count_choices(&app->start));

    (void)argument;
    if (action == ACTION_ENTER)
        choose(app, app->start.cursor.at);
    return has_moved || action == ACTION_ENTER;
}

static void click(struct app *app, int y, int x)
{
    if (cursor_click(&app->start.cursor, y, x, count_choices(&app->start)))
        choose(app, app->start.cursor.at);
}

const struct view start_view = {"Start", IN_START, draw, act, NULL, click};
