/* The ranking: a sorted bar chart that fills as results arrive. */
#include "pages.h"

#include "base/text.h"
#include "ui/text/describe.h"

#include <math.h>

enum {
    DELTA_WIDTH = sizeof "+0.00123 (SQNR 58.2 dB)",
    LEAST_ROOM = 8, /* rows, from which some can be spared */
};

/* The entry under the cursor. What the copy points to lasts as long as the ranking. */
static bool current_entry(struct ranked *out, const struct pane *pane)
{
    struct ranking *ranking = pane->session->model.ranking;
    const struct cursor *cursor = pane->state;

    if (!ranking)
        return false;

    pthread_mutex_lock(&ranking->lock);
    const struct ranked **sorted = ranking_sorted(ranking);
    bool is_found = cursor->at < ranking->measured;
    if (is_found)
        *out = *sorted[cursor->at];
    pthread_mutex_unlock(&ranking->lock);

    free(sorted);
    return is_found;
}

static bool is_on(const struct plan *plan, const struct ranked *entry)
{
    if (entry->scheme)
        return same_text(plan->scheme, entry->scheme->name);
    if (entry->site == ALL_SITES)
        return strcmp(plan->recipe, entry->recipe) == 0;
    return entry->path ? plan_layer_recipe(plan, entry->site, entry->path) != NULL
                       : plan_is_on(plan, entry->site);
}

static double harm_of(const struct ranked *entry)
{
    return metric_harm(&entry->metric, entry->metric.direction);
}

/* A bar that could be chance is faint, and a line carries on to the bad end of its interval. */
static void draw_bar(struct pen *pen, const struct ranked *entry, double worst, int width)
{
    const struct metric *metric = &entry->metric;
    double reach = harm_of(entry) +
                   (isfinite(metric->high - metric->low) ? (metric->high - metric->low) / 2 : 0);
    bool is_doubtful = metric_caveat(metric) != NULL;
    int start = pen->x;

    pen_fill(pen, is_doubtful ? ROLE_DIM : ROLE_WARNING,
             glyph(is_doubtful ? GLYPH_TO_DO : GLYPH_DONE),
             start + (int)ceil(width * fmin(1, fmax(0, harm_of(entry) / worst))));
    pen_fill(pen, ROLE_DIM, glyph(GLYPH_ACROSS),
             start + (int)ceil(width * fmin(1, fmax(0, reach / worst))));
    pen_fill(pen, ROLE_TEXT, " ", start + width + 1);
}

static void draw_row(const struct pane *pane, struct pen pen, const struct ranked *entry,
                     double worst, bool is_current)
{
    bool is_chosen = is_on(pane->session->plan, entry);
    struct buffer text = {0};

    pen.under = is_current ? ROLE_CURSOR : ROLE_TEXT;
    pen_text(&pen, ROLE_TEXT, is_current ? ">" : " ");
    pen_text(&pen, is_chosen ? ROLE_ON : ROLE_TEXT, is_chosen ? "[x] " : "[ ] ");
    draw_bar(&pen, entry, worst, (pen.end - pen.start) / 6);

    describe_delta(&text, &entry->metric);
    buffer_format(&text, "%*s", MAX(0, DELTA_WIDTH - (int)text.length), "");
    describe_share(&text, 6, entry->share);
    buffer_add_text(&text, "  ");
    pen_text(&pen, ROLE_TEXT, buffer_text(&text));

    buffer_truncate(&text, 0);
    describe_ranked(&text, entry, pane->session->workspace, false);
    if (entry->path && width_of(buffer_text(&text)) > pen.end - pen.x)
        pen_tail(&pen, ROLE_TEXT, entry->path, pen.end - pen.x);
    else
        pen_text(&pen, ROLE_TEXT, buffer_text(&text));
    pen_text(&pen, ROLE_ERROR, entry->objection ? " unservable" : "");
    pen_finish(&pen);
    buffer_free(&text);
}

/* Takes its rows from the bottom of the area. */
static void draw_details(struct area *area, const struct ranked *entry)
{
    struct buffer text = {0};

    if (area->height < LEAST_ROOM)
        return;

    if (metric_caveat(&entry->metric))
        buffer_format(&text, "%s; ", metric_caveat(&entry->metric));
    if (describe_interval(&text, &entry->metric))
        buffer_add_text(&text, ". ");
    if (entry->objection)
        buffer_format(&text, "An engine could not run it: %s.", entry->objection);

    struct area details = take_bottom(area, entry->scheme ? 2 : 1);
    take_left(&details, 1);
    draw_wrapped(details, ROLE_DIM, buffer_text(&text), 0);
    buffer_free(&text);
}

static void draw_chart(const struct pane *pane, struct area area, const struct ranking *ranking)
{
    const struct ranked **sorted = ranking_sorted(ranking);
    struct cursor *cursor = pane->state;
    const struct metric *metric = &sorted[0]->metric;
    double worst = 1e-300;

    for (size_t i = 0; i < ranking->measured; i++)
        worst = isfinite(harm_of(sorted[i])) ? fmax(worst, harm_of(sorted[i])) : worst;

    const char *unit = sorted[0]->scheme              ? "scheme"
                       : sorted[0]->site == ALL_SITES ? "recipe"
                                                      : "swap alone";
    struct pen pen = pen_at(take_top(&area, 1), 0);
    pen_format(&pen, ROLE_TEXT, " %s under each %s, from %.5g; %zu of %zu%s, on %s", metric->name,
               unit, metric->baseline, ranking->measured, ranking->total,
               ranking->is_estimated ? ", predicted" : "", ranking->device_name);
    pen_finish(&pen);

    pen = pen_at(take_top(&area, 1), 0);
    pen_format(&pen, ROLE_DIM, "     %-*s %-*s FLOPs", area.width / 6, "harm", DELTA_WIDTH,
               "delta");

    draw_details(&area, sorted[MIN(cursor->at, ranking->measured - 1)]);
    size_t end = cursor_show(cursor, area, ranking->measured);
    for (size_t i = cursor->top; i < end; i++)
        draw_row(pane, pen_at(area, (int)(i - cursor->top)), sorted[i], worst, i == cursor->at);

    free(sorted);
}

static size_t count_measured(const struct pane *pane)
{
    struct ranking *ranking = pane->session->model.ranking;
    size_t count = 0;

    if (ranking) {
        pthread_mutex_lock(&ranking->lock);
        count = ranking->measured;
        pthread_mutex_unlock(&ranking->lock);
    }
    return count;
}

static void draw(const struct pane *pane, struct area area)
{
    if (count_measured(pane)) {
        pthread_mutex_lock(&pane->session->model.ranking->lock);
        draw_chart(pane, area, pane->session->model.ranking);
        pthread_mutex_unlock(&pane->session->model.ranking->lock);
    } else if (pane->session->is_busy[TASK_MODEL]) {
        draw_advice(area, NULL, "Measuring...");
    } else {
        draw_advice(area, NULL, "This search was cut short. Start it again, and it goes on.");
    }
}

static void point(const struct pane *pane, struct target *out)
{
    struct ranked entry;

    if (!current_entry(&entry, pane))
        return;

    out->scheme = entry.scheme;
    if (entry.site == ALL_SITES)
        out->recipe = entry.recipe;
    else if (entry.path)
        list_push(&out->layers, (struct layer_ref){entry.site, entry.path});
    else
        list_push(&out->sites, (uint32_t)entry.site);
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct ranked entry;

    (void)argument;
    if (action == ACTION_ENTER && current_entry(&entry, pane))
        return performing(entry.site == ALL_SITES ? ACTION_TOGGLE : ACTION_INSPECT, NULL);
    return handled_if(cursor_move(pane->state, action, count_measured(pane)));
}

static struct effect click(const struct pane *pane, int y, int x)
{
    return handled_if(cursor_click(pane->state, y, x, count_measured(pane)));
}

const struct view ranking_page = {
    .title = "ranking",
    .state_size = sizeof(struct cursor),
    .offers = {.bar = {{ACTION_TOGGLE, "toggle"},
                       {ACTION_ROW_RECIPE, "recipe"},
                       {ACTION_ENTER, "show"}}},
    .draw = draw,
    .act = act,
    .click = click,
    .point = point,
};
