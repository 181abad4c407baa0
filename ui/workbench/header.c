/* The top line: what is open, the four places, and how the plan is set up. */
#include "app.h"

#include "core/system/paths.h"

enum {
    TABS_WIDTH = sizeof " 1 Code  2 Model  3 Results  4 Lab ",
    LEAST_NAME = 8,
};

/* As much as fits. */
static const char *describe_state(const struct session *session, int room)
{
    const struct plan *plan = session->plan;
    const char *device = session->model.device_name;
    const char *style = frame_text("%s style", style_names[plan->style]);
    const char *parts[] = {plan->style == STYLE_FP8SWAP ? NULL : style,
                           device && starts_with(device, "NVIDIA ") ? device + strlen("NVIDIA ")
                                                                    : device,
                           session->model.is_warm ? "warm" : NULL};
    const char *state = plan->scheme ? plan->scheme : plan->recipe;

    each_row (part, parts)
        if (*part && width_of(state) + width_of(*part) + width_of(" - ") < room)
            state = frame_text("%s %s %s", state, glyph(GLYPH_DOT), *part);
    return state;
}

static void draw_name(struct pen *pen, const struct workspace *workspace, int room)
{
    const char *name = !workspace               ? "fp8swap"
                       : is_of_model(workspace) ? path_name(workspace->request.settings->model)
                                                : workspace->name;
    struct pen cut = *pen;

    if (workspace && workspace->branch && !is_of_model(workspace) &&
        width_of(name) + width_of(workspace->branch) + width_of(" ()") < room)
        name = frame_text("%s (%s)", name, workspace->branch);

    cut.end = MIN(cut.end, cut.x + MIN(room, width_of(name) + 1));
    pen_format(&cut, ROLE_TEXT, " %s", name);
    pen_finish(&cut);
    pen->x = cut.end;
    pen_text(pen, ROLE_TEXT, "  ");
}

/* The diff is part of Code. */
static void draw_places(struct pen *pen, struct app *app, bool only_current)
{
    const struct tab *current = is_showing(app, &diff_view) ? app->tabs.items : app->tab;

    for (struct tab *tab = app->tabs.items; tab < app->tabs.items + PLACE_TABS; tab++) {
        int start = pen->x;

        if (tab == current || !only_current)
            pen_format(pen, tab == current ? ROLE_TAB : ROLE_TEXT,
                       tab == current ? "[%s %s]" : " %s %s ", key_of(&app->session, tab->action),
                       tab->pane.view->title);
        tab->title_area = (struct area){pen->y, start, 1, pen->x - start};
    }
}

void draw_header(struct app *app, struct area line)
{
    const struct session *session = &app->session;
    struct pen pen = pen_at(line, 0);
    bool is_narrow = line.width < TABS_WIDTH + 2 * LEAST_NAME;

    pen.under = ROLE_BAR;
    draw_name(&pen, session->workspace, MAX(LEAST_NAME, (line.width - TABS_WIDTH) / 2));
    if (session->workspace) {
        draw_places(&pen, app, is_narrow);

        const char *state = describe_state(session, pen.end - pen.x - 1);
        pen_fill(&pen, ROLE_TEXT, " ", MAX(pen.x + 1, pen.end - width_of(state) - 1));
        pen_text(&pen, ROLE_TEXT, state);
    }
    pen_finish(&pen);
}
