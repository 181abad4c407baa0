/* The views that are only text: the help and the messages. */
#include "cursor.h"
#include "view.h"

enum {
    ROOMY_WIDTH = 90,
};

struct pager_state {
    int scroll;
    int page;
    bool has_more;

    /* Of the view that the help was opened from. */
    bool is_in_bar[ACTION_COUNT];
    const char *legend;
};

static const struct {
    const char *heading;
    const char *term;
    const char *meaning;
} glossary[] = {
    {"Filters: all words must hold, and a - negates one", "word",
     "In the site's text, scope or path"},
    {NULL, "kind:", "matmul, add, linear, attention or fusion; fusions show only if named"},
    {NULL, "status:", "likely (the default), unlikely, blocked or any"},
    {NULL, "path: scope:", "A glob, such as path:models/bert or scope:*Attention"},
    {NULL, "on: ran:", "yes or no; so is generated:"},
    {NULL, "module:", "A glob of module paths, such as module:*.h.0"},
    {NULL, "dtype: shape:", "What it ran on, such as dtype:bfloat16 or shape:768"},
    {NULL, "flops: calls:", "A bound, such as flops:>5% or calls:<2"},
};

/* Draws from row `-scroll` on, and returns the row after the last. */
typedef int page_drawer(const struct pane *pane, struct area area, int row);

static int draw_heading(struct area area, int row, const char *heading)
{
    struct pen pen = pen_at(area, row + 1);

    if (!heading)
        return row;
    pen_text(&pen, ROLE_TITLE, heading);
    return row + 2;
}

/* Of the columns of keys and of names. An action without a key is shown as ":name". */
static int column_width(const struct keymap *keymap)
{
    size_t longest = 0;

    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        longest = MAX(longest, strlen(keymap->bindings[action].info->name));
    return (int)(longest + strlen(": "));
}

static int draw_entry(struct area area, int row, int width, const char *term, const char *name,
                      const char *meaning)
{
    bool is_roomy = area.width >= ROOMY_WIDTH;
    struct pen pen = pen_at(take_left(&area, width + 2), row);

    pen_format(&pen, ROLE_KEY, "  %s", term);
    if (is_roomy) {
        pen = pen_at(take_left(&area, width), row);
        pen_text(&pen, ROLE_DIM, name);
    }
    return row + draw_wrapped(area, ROLE_TEXT, meaning, -row);
}

static int draw_action(struct area area, int row, int width, const struct keymap *keymap,
                       enum action action)
{
    const struct action_info *info = keymap->bindings[action].info;
    struct buffer keys = {0};

    keymap_describe(&keys, keymap, action, 2);
    row = draw_entry(area, row, width, buffer_text(&keys), info->name, info->help);
    buffer_free(&keys);
    return row;
}

/* The first page is for the place that the user is in, and all the rest begins on the next. */
static int draw_help(const struct pane *pane, struct area area, int row)
{
    const struct pager_state *pager = pane->state;
    const struct keymap *keymap = pane->session->keymap;
    int width = column_width(keymap);
    int second_page = row + pager->page - 1;

    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        if (pager->is_in_bar[action])
            row = draw_action(area, row, width, keymap, action);
    if (pager->legend)
        row += 1 + draw_wrapped(area, ROLE_TEXT, pager->legend, -row - 1);

    row = MAX(row, second_page);
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        row = draw_heading(area, row, keymap->bindings[action].heading);
        row = draw_action(area, row, width, keymap, action);
    }
    for (size_t i = 0; i < COUNT(glossary); i++) {
        row = draw_heading(area, row, glossary[i].heading);
        row = draw_entry(area, row, width, glossary[i].term, "", glossary[i].meaning);
    }
    return row;
}

static int draw_messages(const struct pane *pane, struct area area, int row)
{
    const struct session *session = pane->session;

    if (!session->messages.count)
        return row + draw_wrapped(area, ROLE_DIM, "There have been no messages.", -row);

    for (size_t i = session->messages.count; i-- > 0;)
        row += draw_wrapped(area, session->messages.items[i].role, session->messages.items[i].text,
                            -row);
    return row;
}

static void draw_page(const struct pane *pane, struct area area, const char *title,
                      page_drawer *draw)
{
    struct pager_state *pager = pane->state;
    struct area heading = take_top(&area, 1);

    take_left(&area, 1);
    area.width -= 1;

    pager->page = area.height;
    int rows = draw(pane, (struct area){.width = area.width}, 0);
    pager->scroll = MAX(0, MIN(pager->scroll, rows - area.height));
    pager->has_more = pager->scroll + area.height < rows;

    const char *place = frame_text("lines %d-%d of %d", pager->scroll + 1,
                                   MIN(rows, pager->scroll + area.height), rows);
    draw_rule(heading, title, rows > area.height ? place : "");
    draw(pane, area, -pager->scroll);
}

static void draw_help_page(const struct pane *pane, struct area area)
{
    draw_page(pane, area, "Help: this place first, then all keys", draw_help);
}

static void draw_messages_page(const struct pane *pane, struct area area)
{
    draw_page(pane, area, "Messages, the newest first", draw_messages);
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct pager_state *pager = pane->state;

    (void)argument;
    if (action == ACTION_QUIT)
        return performing(ACTION_BACK, NULL);
    return handled_if(scroll_move(&pager->scroll, action, pager->page));
}

static void enter(const struct pane *pane, const struct target *target)
{
    struct pager_state *pager = pane->state;

    (void)target;
    *pager = (struct pager_state){.legend = pane->session->legend};
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        pager->is_in_bar[action] = pane->session->keymap->bindings[action].is_in_bar;
}

static void adjust_offers(const struct pane *pane, struct offers *offers)
{
    const struct pager_state *pager = pane->state;

    *offers = (struct offers){.groups = GROUP_MOVING,
                              .bar = {{ACTION_PAGE_DOWN, "more"}, {ACTION_BACK, "back"}},
                              .is_modal = true};
    if (!pager->has_more)
        withdraw_offer(offers, ACTION_PAGE_DOWN);
}

const struct view help_view = {
    .title = "Help",
    .state_size = sizeof(struct pager_state),
    .is_overlay = true,
    .draw = draw_help_page,
    .act = act,
    .adjust_offers = adjust_offers,
    .enter = enter,
};

const struct view messages_view = {
    .title = "Messages",
    .state_size = sizeof(struct pager_state),
    .is_overlay = true,
    .draw = draw_messages_page,
    .act = act,
    .adjust_offers = adjust_offers,
    .enter = enter,
};
