/* The frontier of saving against delta, and a cursor that moves along it. */
#include "pages.h"

#include "base/text.h"
#include "ui/text/describe.h"
#include "ui/text/gain.h"

#include <math.h>

#define WIDE_RANGE 12.0 /* of the greatest delta to the middle one, from which the axis is log */

enum {
    LOWEST_CHART = 7,
    DETAILS_HEIGHT = 3,
};

static double delta_of(const struct frontier_point *point)
{
    return point->is_measured ? metric_delta(&point->measured) : point->predicted;
}

static double greatest_delta(const struct frontier *frontier)
{
    double greatest = 0;

    each_item (point, &frontier->points)
        greatest = fmax(greatest, delta_of(point));
    return greatest;
}

static bool needs_logarithm(const struct frontier *frontier)
{
    double middle = delta_of(&frontier->points.items[frontier->points.count / 2]);

    each_item (point, &frontier->points)
        if (delta_of(point) < 0)
            return false;
    return middle > 0 && greatest_delta(frontier) > WIDE_RANGE * middle;
}

static void plot(struct panel *panel, const struct frontier *frontier,
                 const struct frontier_point *current)
{
    struct series *predicted = add_series(panel, "predicted", false);
    struct series *measured = add_series(panel, "measured", false);

    each_item (point, &frontier->points) {
        add_point(predicted, 100 * point->saving, point->predicted);
        if (point->is_measured)
            add_point(measured, 100 * point->saving, delta_of(point));
    }

    /* A budget far above every plan would flatten the curve. */
    if (frontier->budget <= 2 * greatest_delta(frontier)) {
        struct series *budget = add_series(panel, "budget", true);

        add_point(budget, 100 * frontier->points.items->saving, frontier->budget);
        add_point(budget, 100 * list_last(&frontier->points)->saving, frontier->budget);
    }
    add_point(add_series(panel, "cursor", false), 100 * current->saving, delta_of(current));
}

static const char *saving_name(const struct frontier *frontier)
{
    return frontier->saves_memory ? "% of the weights' memory saved" : "% of matrix FLOPs rounded";
}

/* The first row is the legend. */
static void mark_cursor(const struct page *page, struct area area, int ink)
{
    for (int at = page->width; at < page->width * page->height; at++) {
        struct pen pen = pen_at(area, at / page->width);

        pen.x += at % page->width;
        if (page->inks[at] == ink)
            pen_bytes(&pen, ROLE_CURSOR, page->cells + at, 1);
    }
}

static void draw_chart(struct area area, const struct frontier *frontier,
                       const struct frontier_point *current)
{
    struct findings findings = {0};
    struct page page = {.width = MAX(area.width - 2, 1)};

    if (area.height < LOWEST_CHART)
        return;

    struct panel *panel = add_panel(&findings, (struct axis){saving_name(frontier), false},
                                    (struct axis){frontier->metric, needs_logarithm(frontier)});
    plot(panel, frontier, current);
    page_add_chart(&page, panel, area.height);
    take_left(&area, 1);
    draw_charts(&page, area, 0);
    mark_cursor(&page, area, INK_SERIES + panel->series_count - 1);

    page_free(&page);
    findings_free(&findings);
}

static void draw_details(struct area area, const struct session *session,
                         const struct frontier_point *point)
{
    const struct frontier *frontier = &session->model.frontier;
    const char *verdict = point->is_chosen && frontier->chosen_misses
                              ? "chosen, but over the budget when checked"
                          : point->is_chosen    ? "the best within the budget"
                          : !point->is_measured ? "not measured"
                          : point->fits         ? "within the budget"
                                                : "over the budget";
    const char *title = frame_text("%.1f%s", 100 * point->saving, saving_name(frontier));
    struct gain gain =
        predict_selection(&point->selection, session->model.trace, chosen_gpu(session));
    struct buffer text = {0};

    buffer_format(&text, "%s: ", frontier->metric);
    if (point->is_measured)
        describe_delta_fully(&text, &point->measured);
    else
        buffer_format(&text, "about %+.3g, predicted", point->predicted);
    buffer_format(&text, "\n%zu rule%s; on %s, ", point->selection.rules.count,
                  plural(point->selection.rules.count), chosen_gpu(session)->name);
    describe_gain_briefly(&text, &gain);

    draw_rule(take_top(&area, 1), title, verdict);
    take_left(&area, 1);
    draw_wrapped(area, ROLE_TEXT, buffer_text(&text), 0);
    buffer_free(&text);
}

static const struct frontier_point *current_point(const struct pane *pane)
{
    const struct frontier *frontier = &pane->session->model.frontier;
    const struct cursor *cursor = pane->state;

    return &frontier->points.items[cursor->at];
}

static void draw(const struct pane *pane, struct area area)
{
    const struct session *session = pane->session;
    struct cursor *cursor = pane->state;

    cursor->area = area;
    draw_details(take_bottom(&area, DETAILS_HEIGHT), session, current_point(pane));
    draw_chart(area, &session->model.frontier, current_point(pane));
}

static void point(const struct pane *pane, struct target *out)
{
    out->selection = &current_point(pane)->selection;
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    (void)argument;
    if (action == ACTION_ENTER)
        return performing(ACTION_TOGGLE, NULL);

    action = action == ACTION_LEFT ? ACTION_UP : action == ACTION_RIGHT ? ACTION_DOWN : action;
    return handled_if(cursor_move(pane->state, action, pane->session->model.frontier.points.count));
}

static void enter(const struct pane *pane, const struct target *target)
{
    const struct frontier *frontier = &pane->session->model.frontier;
    struct cursor *cursor = pane->state;

    (void)target;
    each_item (point, &frontier->points)
        cursor->at = point->is_chosen ? (size_t)(point - frontier->points.items) : cursor->at;
}

const struct view frontier_page = {
    .title = "frontier",
    .state_size = sizeof(struct cursor),
    .offers = {.bar = {{ACTION_LEFT, "less"}, {ACTION_RIGHT, "more"}, {ACTION_TOGGLE, "adopt"}}},
    .draw = draw,
    .act = act,
    .point = point,
    .enter = enter,
};
