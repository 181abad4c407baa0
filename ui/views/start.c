/* The start screen: the demo, a path, a URL, or something opened before. */
#include "cursor.h"
#include "view.h"

#include "core/system/paths.h"

struct start_state {
    struct cursor cursor;
    recent_list recents;
};

static const struct {
    const char *title;
    const char *remark;
    enum action action;
} choices[] = {
    {"Try the demo", "a small transformer; needs no network", ACTION_DEMO},
    {"Open a path", "a folder, a .py file, an archive or a wheel", ACTION_OPEN},
    {"Clone a URL", "a git repository, or a file to download", ACTION_CLONE},
    {"Hugging Face model", "by its name or folder; needs no code", ACTION_MODEL},
};

enum {
    FIXED_CHOICES = COUNT(choices),
    TITLE_WIDTH = 22,
    TITLED_HEIGHT = 14,
    WIDEST = 76,
};

static void release(const struct pane *pane)
{
    struct start_state *start = pane->state;

    recent_free(&start->recents);
}

static void enter(const struct pane *pane, const struct target *target)
{
    struct start_state *start = pane->state;

    (void)target;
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
        const struct recent *recent = &start->recents.items[index - FIXED_CHOICES];
        const char *model = recent->settings ? recent->settings->model : NULL;
        const char *target = for_frame(path_for_display(model ? model : recent->target));

        pen_tail(&pen, ROLE_TEXT, target, pen.end - pen.x);
    }
    pen_finish(&pen);
}

static void draw(const struct pane *pane, struct area area)
{
    struct start_state *start = pane->state;
    const char *error = pane->session->open_error;
    size_t count = count_choices(start);
    int margin = MAX(1, (area.width - WIDEST) / 2);

    take_left(&area, margin);
    area.width -= margin;
    if (pane->session->is_busy[TASK_OPEN]) {
        take_top(&area, area.height / 3);
        draw_advice(area, NULL, "Opening the code. None of it is run. Press %s to cancel.",
                    key_of(pane->session, ACTION_CANCEL));
        return;
    }

    if (area.height >= TITLED_HEIGHT) {
        take_top(&area, MAX(1, (area.height - 22) / 3));
        draw_wrapped(take_top(&area, 1), ROLE_TITLE,
                     "Which operations of your model can go to FP8, and at what cost?", 0);
        draw_wrapped(take_top(&area, 2), ROLE_DIM,
                     "Open some code, switch sites on, run, and leave with a patch.", 0);
    }

    int error_rows =
        error ? 1 + draw_wrapped((struct area){.width = area.width}, ROLE_ERROR, error, 0) : 0;
    struct area list =
        take_top(&area, MIN((int)count, MAX(area.height - error_rows, FIXED_CHOICES)));

    size_t end = cursor_show(&start->cursor, list, count);
    for (size_t i = start->cursor.top; i < end; i++)
        draw_choice(start, list, i);

    take_top(&area, 1);
    if (error)
        draw_wrapped(area, ROLE_ERROR, error, 0);
}

static struct effect choose(const struct pane *pane)
{
    const struct start_state *start = pane->state;
    size_t index = start->cursor.at;

    if (pane->session->is_busy[TASK_OPEN] || index >= count_choices(start))
        return no_effect();
    if (index < FIXED_CHOICES)
        return performing(choices[index].action, NULL);
    return (struct effect){.kind = EFFECT_REOPEN,
                           .recent = &start->recents.items[index - FIXED_CHOICES]};
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct start_state *start = pane->state;

    (void)argument;
    if (action == ACTION_ENTER)
        return choose(pane);
    return handled_if(cursor_move(&start->cursor, action, count_choices(start)));
}

static struct effect click(const struct pane *pane, int y, int x)
{
    struct start_state *start = pane->state;

    return cursor_click(&start->cursor, y, x, count_choices(start)) ? choose(pane) : no_effect();
}

static void adjust_offers(const struct pane *pane, struct offers *offers)
{
    if (!pane->session->workspace)
        withdraw_offer(offers, ACTION_BACK);
}

const struct view start_view = {
    .title = "Start",
    .state_size = sizeof(struct start_state),
    .offers = {.groups = GROUP_MOVING | GROUP_OPENING,
               .bar = {{ACTION_ENTER, "choose"},
                       {ACTION_SHOW_LAB, "lab"},
                       {ACTION_BACK, "back"},
                       {ACTION_THEME, "theme"}}},
    .draw = draw,
    .act = act,
    .adjust_offers = adjust_offers,
    .click = click,
    .enter = enter,
    .release = release,
};
