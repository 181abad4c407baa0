/* The Lab view. Findings stay on screen while the next are computed in the background. */
#include "core/lab/lab.h"
#include "base/text.h"
#include "playground.h"
#include "ui/views/cursor.h"
#include "ui/views/view.h"

enum {
    PAGE_COUNT = 1 + EXPERIMENT_COUNT
};

struct lab_state {
    bool has_left_playground;
    struct playground playground;

    int experiment;
    int parameter;
    json_t *values[EXPERIMENT_COUNT]; /* NULL until it has been shown */
    bool is_computed;                 /* for these values, or under way */
    int scroll;
    int page;
    struct area tabs[PAGE_COUNT];
};

static const struct experiment *current(const struct lab_state *lab)
{
    return experiments[lab->experiment];
}

static int page_of(const struct lab_state *lab)
{
    return lab->has_left_playground ? 1 + lab->experiment : 0;
}

static json_t *values_of(struct lab_state *lab)
{
    json_t **values = &lab->values[lab->experiment];

    if (!*values) {
        *values = experiment_values(current(lab), NULL);

        /* A screen has room for one panel. */
        if (json_object_get(*values, "show"))
            experiment_step(current(lab), *values, current(lab)->parameters, 1);
    }
    return *values;
}

static struct effect update(const struct pane *pane)
{
    struct lab_state *lab = pane->state;

    if (lab->is_computed || !lab->has_left_playground)
        return no_effect();

    lab->is_computed = true;
    return (struct effect){.kind = EFFECT_EXPERIMENT,
                           .experiment = lab->experiment,
                           .values = json_deep_copy(values_of(lab))};
}

static void release(const struct pane *pane)
{
    struct lab_state *lab = pane->state;

    for (int i = 0; i < EXPERIMENT_COUNT; i++)
        json_decref(lab->values[i]);
}

static void point(const struct pane *pane, struct target *out)
{
    struct lab_state *lab = pane->state;

    out->value =
        copy_text(json_member_text(values_of(lab), current(lab)->parameters[lab->parameter].name));
}

static void draw_experiments(struct lab_state *lab, struct area line)
{
    struct pen pen = pen_at(line, 0);

    for (int i = 0; i < PAGE_COUNT; i++) {
        int start = pen.x;

        pen_format(&pen, i == page_of(lab) ? ROLE_TITLE : ROLE_DIM,
                   i == page_of(lab) ? "[%s]" : " %s ", i ? experiments[i - 1]->name : "play");
        lab->tabs[i] = (struct area){line.y, start, 1, pen.x - start};
    }
    pen_finish(&pen);
}

/* On as many lines as they need, which it takes from the top of the area. */
static void draw_parameters(struct lab_state *lab, struct area *area)
{
    const struct parameter *parameters = current(lab)->parameters;
    struct pen pen = pen_at(take_top(area, 1), 0);

    for (int i = 0; parameters[i].name; i++) {
        const char *value = json_member_text(values_of(lab), parameters[i].name);
        const char *name = for_frame(in_plain_words(parameters[i].name));

        value = *value ? for_frame(in_plain_words(value)) : "-";
        if (i && pen.x + width_of(name) + width_of(value) + 4 > pen.end) {
            pen_finish(&pen);
            pen = pen_at(take_top(area, 1), 0);
        }
        pen_format(&pen, ROLE_DIM, " %s", name);
        pen_format(&pen, i == lab->parameter ? ROLE_CURSOR : ROLE_TEXT,
                   i == lab->parameter ? " <%s>" : " %s  ", value);
    }
    pen_finish(&pen);
}

static void draw(const struct pane *pane, struct area area)
{
    struct lab_state *lab = pane->state;
    const struct shown_findings none = {0};
    const struct shown_findings *shown =
        pane->session->lab.experiment == lab->experiment ? &pane->session->lab : &none;
    struct page page;

    draw_experiments(lab, take_top(&area, 1));
    if (!lab->has_left_playground) {
        playground_draw(&lab->playground, area);
        return;
    }

    draw_parameters(lab, &area);

    struct area rule = take_top(&area, 1);
    take_left(&area, 1);
    area.width--;

    int rows = draw_wrapped((struct area){.width = area.width}, ROLE_TEXT, current(lab)->notice, 0);
    draw_wrapped(take_bottom(&area, MIN(rows, area.height / 4)), ROLE_COMMENT, current(lab)->notice,
                 0);

    page_lay_out(&page, &shown->findings, area.width, area.height);
    lab->page = area.height;
    lab->scroll = MAX(0, MIN(lab->scroll, page.height - area.height));
    draw_rule(rule, current(lab)->parameters[lab->parameter].help,
              page.height > area.height && !shown->error ? "pgdn: more" : "");

    if (shown->error)
        draw_wrapped(area, ROLE_WARNING, shown->error, 0);
    else
        draw_charts(&page, area, lab->scroll);
    page_free(&page);
}

static void go_to(struct lab_state *lab, int page)
{
    page = (page + PAGE_COUNT) % PAGE_COUNT;
    lab->has_left_playground = page > 0;
    lab->experiment = MAX(page - 1, 0);
    lab->parameter = lab->scroll = 0;
    lab->is_computed = false;
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct lab_state *lab = pane->state;
    const struct parameter *parameter = &current(lab)->parameters[lab->parameter];

    if (!lab->has_left_playground && action != ACTION_NEXT && action != ACTION_PREVIOUS)
        return handled_if(playground_act(&lab->playground, action));

    switch (action) {
    case ACTION_UP:
    case ACTION_DOWN:
        lab->parameter += action == ACTION_DOWN ? parameter[1].name != NULL : -(lab->parameter > 0);
        return no_effect();
    case ACTION_LEFT:
    case ACTION_RIGHT:
        experiment_step(current(lab), values_of(lab), parameter, action == ACTION_RIGHT ? 1 : -1);
        lab->is_computed = false;
        return no_effect();
    case ACTION_PARAMETER:
        json_object_set_new(values_of(lab), parameter->name,
                            json_text(same_text(argument, "-") ? "" : argument));
        lab->is_computed = false;
        return no_effect();
    case ACTION_NEXT:
    case ACTION_PREVIOUS:
        go_to(lab, page_of(lab) + (action == ACTION_NEXT ? 1 : -1));
        return no_effect();
    default:
        return handled_if(scroll_move(&lab->scroll, action, lab->page));
    }
}

static struct effect click(const struct pane *pane, int y, int x)
{
    struct lab_state *lab = pane->state;

    if (!lab->has_left_playground && y > lab->tabs->y)
        playground_click(&lab->playground, y, x);
    for (int i = 0; i < PAGE_COUNT; i++)
        if (area_holds(lab->tabs[i], y, x))
            go_to(lab, i);
    return no_effect();
}

static void drag(const struct pane *pane, int x)
{
    struct lab_state *lab = pane->state;

    if (!lab->has_left_playground)
        playground_drag(&lab->playground, x);
}

static void adjust_offers(const struct pane *pane, struct offers *offers)
{
    const struct lab_state *lab = pane->state;

    if (lab->has_left_playground)
        return;

    offers->bar[0].label = "left";
    offers->bar[1].label = "right";
    offers->bar[2] = lab->playground.is_on_slider ? (struct offer){ACTION_UP, "bits"}
                                                  : (struct offer){ACTION_FLIP, "flip"};
    offers->bar[3] =
        (struct offer){lab->playground.is_on_slider ? ACTION_NONE : ACTION_DOWN, "outlier"};
}

const struct view lab_view = {
    .title = "Lab",
    .state_size = sizeof(struct lab_state),
    .offers = {.groups = GROUP_MOVING | GROUP_TABS,
               .bar = {{ACTION_LEFT, "less"},
                       {ACTION_RIGHT, "more"},
                       {ACTION_PARAMETER, "type"},
                       {ACTION_DOWN, "next"},
                       {ACTION_NEXT, "experiment"},
                       {ACTION_BACK, "back"}},
               .others = {ACTION_PREVIOUS}},
    .draw = draw,
    .act = act,
    .adjust_offers = adjust_offers,
    .click = click,
    .drag = drag,
    .point = point,
    .update = update,
    .release = release,
};
