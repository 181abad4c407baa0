/* The ranking: a sorted bar chart that fills as results arrive. */
#include "ui/text/describe.h"
#include "ui/workbench/handlers.h"

#include <math.h>

enum {
    DELTA_WIDTH = sizeof "+0.00123 (SQNR 58.2 dB)"
};

/* The entry under the cursor. What the copy points to lasts as long as the ranking. */
static bool current_entry(struct ranked *out, const struct app *app)
{
    struct ranking *ranking = app->session.ranking;

    if (!ranking)
        return false;

    pthread_mutex_lock(&ranking->lock);
    const struct ranked **sorted = ranking_sorted(ranking);
    bool is_found = app->rank.cursor.at < ranking->measured;
    if (is_found)
        *out = *sorted[app->rank.cursor.at];
    pthread_mutex_unlock(&ranking->lock);

    free(sorted);
    return is_found;
}

bool rank_current_site(size_t *out, const struct app *app)
{
    struct ranked entry;

    if (!current_entry(&entry, app) || entry.site == ALL_SITES)
        return false;
    *out = entry.site;
    return true;
}

static bool is_on(const struct plan *plan, const struct ranked *entry)
{
    if (entry->site == ALL_SITES)
        return strcmp(plan->recipe, entry->recipe) == 0;
    return entry->path ? plan_path_is_on(plan, entry->site, entry->path)
                       : plan_is_on(plan, entry->site);
}

static double harm_of(const struct ranked *entry)
{
    return metric_harm(&entry->metric, entry->metric.direction);
}

static void draw_row(const struct app *app, struct pen pen, const struct ranked *entry,
                     double worst, bool is_current)
{
    int bar_width = (pen.end - pen.start) / 6;
    int filled = (int)ceil(bar_width * fmin(1, fmax(0, harm_of(entry) / worst)));
    struct buffer text = {0};

    pen.under = is_current ? ROLE_CURSOR : ROLE_TEXT;
    pen_text(&pen, ROLE_TEXT, is_current ? ">" : " ");
    pen_text(&pen, is_on(app->session.plan, entry) ? ROLE_ON : ROLE_TEXT,
             is_on(app->session.plan, entry) ? "[x] " : "[ ] ");

    int bar_end = pen.x + bar_width;
    pen_fill(&pen, ROLE_WARNING, glyph(GLYPH_DONE), pen.x + filled);
    pen_fill(&pen, ROLE_TEXT, " ", bar_end + 1);

    describe_delta(&text, &entry->metric);
    buffer_format(&text, "%*s", MAX(0, DELTA_WIDTH - (int)text.length), "");
    describe_share(&text, 6, entry->share);
    buffer_add_text(&text, "  ");
    describe_ranked(&text, entry, app->session.workspace, false);
    pen_text(&pen, ROLE_TEXT, buffer_text(&text));
    pen_finish(&pen);
    buffer_free(&text);
}

static void draw_chart(struct app *app, struct area area, const struct ranking *ranking)
{
    const struct ranked **sorted = ranking_sorted(ranking);
    struct cursor *cursor = &app->rank.cursor;

    if (!sorted[0]) {
        free(sorted);
        return;
    }

    const struct metric *metric = &sorted[0]->metric;
    double worst = 1e-300;

    for (size_t i = 0; sorted[i]; i++)
        worst = isfinite(harm_of(sorted[i])) ? fmax(worst, harm_of(sorted[i])) : worst;

    char *title =
        format_text("%s under each %s, from %.5g", metric->name,
                    sorted[0]->site == ALL_SITES ? "recipe" : "swap alone", metric->baseline);
    char *remark = format_text("%zu of %zu, on %s", ranking->measured, ranking->entries.count,
                               ranking->device_name);
    draw_rule(take_top(&area, 1), title, remark);

    struct pen pen = pen_at(take_top(&area, 1), 0);
    pen_format(&pen, ROLE_DIM, "     %-*s %-*s FLOPs", area.width / 6, "harm", DELTA_WIDTH,
               "delta");

    cursor_show(cursor, area, ranking->measured);
    for (size_t i = cursor->top; i < MIN(ranking->measured, cursor->top + (size_t)area.height); i++)
        draw_row(app, pen_at(area, (int)(i - cursor->top)), sorted[i], worst, i == cursor->at);

    free(remark);
    free(title);
    free(sorted);
}

static size_t count_measured(const struct app *app)
{
    struct ranking *ranking = app->session.ranking;
    size_t count = 0;

    if (ranking) {
        pthread_mutex_lock(&ranking->lock);
        count = ranking->measured;
        pthread_mutex_unlock(&ranking->lock);
    }
    return count;
}

static void draw(struct app *app, struct area area)
{
    if (count_measured(app)) {
        pthread_mutex_lock(&app->session.ranking->lock);
        draw_chart(app, area, app->session.ranking);
        pthread_mutex_unlock(&app->session.ranking->lock);
        return;
    }

    char *text =
        format_text("Press %s to measure each site alone, and see which cost the most accuracy.",
                    key_of(app, ACTION_RANK));
    draw_rule(take_top(&area, 2), "Ranking", "");
    take_left(&area, 2);
    draw_wrapped(area, ROLE_DIM,
                 app->session.ranking && is_busy(app, TASK_MODEL) ? "Measuring..." : text, 0);
    free(text);
}

static void toggle(struct app *app, const struct ranked *entry)
{
    struct plan *plan = app->session.plan;

    if (entry->site == ALL_SITES)
        set_recipe(app, entry->recipe);
    else if (!entry->path)
        plan_switch(plan, entry->site, !is_on(plan, entry));
    else if (plan_switch_path(plan, entry->site, entry->path, !is_on(plan, entry)) < 0)
        say_error(app);
    plan_commit(plan);
}

static bool act(struct app *app, enum action action, const char *argument)
{
    struct ranked entry;

    (void)argument;
    if (cursor_move(&app->rank.cursor, action, count_measured(app)))
        return true;
    if (!current_entry(&entry, app))
        return false;

    if (action == ACTION_TOGGLE || (action == ACTION_ENTER && entry.site == ALL_SITES))
        toggle(app, &entry);
    else if (action == ACTION_ENTER)
        sites_go_to(app, entry.site);
    else if (action == ACTION_INSPECT && entry.site != ALL_SITES)
        inspect_site(app, entry.site);
    else
        return false;
    return true;
}

static void click(struct app *app, int y, int x)
{
    cursor_click(&app->rank.cursor, y, x, count_measured(app));
}

const struct view rank_view = {"Ranking", IN_RANK, draw, act, NULL, click};
