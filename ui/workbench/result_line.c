/* The lines under the view: the last result, and what is predicted for the plan as it is. */
#include "app.h"

#include "ui/text/describe.h"
#include "ui/text/gain.h"

enum {
    OUTLOOK_HEIGHT = 12 /* of a view that can spare a line for predictions */
};

/* In a narrow window, the delta and its interval matter more than the two values. */
static void draw_metric(struct pen *pen, const struct metric *metric)
{
    struct buffer delta = {0};
    struct buffer interval = {0};
    const char *caveat = metric_caveat(metric);

    describe_delta(&delta, metric);
    describe_interval(&interval, metric);
    char *values = format_text("baseline %.5g %s patched %.5g, ", metric->baseline,
                               glyph(GLYPH_ARROW), metric->patched);
    int room = pen->end - pen->x - width_of(" : delta ") - width_of(metric->name) -
               width_of(buffer_text(&delta)) - (caveat ? width_of(caveat) + 2 : 0);
    int interval_width = interval.length ? width_of(buffer_text(&interval)) + 2 : 0;

    pen_format(pen, ROLE_TEXT, " %s: %s%s", metric->name,
               width_of(values) + interval_width <= room ? values : "",
               interval_width <= room ? "delta " : "");
    pen_text(pen, ROLE_TITLE, buffer_text(&delta));
    if (caveat)
        pen_format(pen, ROLE_WARNING, ", %s", caveat);
    if (interval.length)
        pen_format(pen, ROLE_TEXT, ", %s", buffer_text(&interval));

    buffer_free(&interval);
    buffer_free(&delta);
    free(values);
}

static void draw_run(struct area area, const struct result *result, bool is_current)
{
    struct pen pen = pen_at(area, 0);
    struct buffer conditions = {0};

    if (result->is_untrained)
        pen_text(&pen, ROLE_WARNING, " Untrained weights.");
    draw_metric(&pen, &result->metrics.items[0]);
    each_item (metric, &result->metrics)
        if (same_text(metric->measure, "top1_agreement") &&
            pen.end - pen.x >= (int)strlen("   top-1 agreement 100.0%"))
            pen_format(&pen, ROLE_TEXT, "   top-1 agreement %.1f%%", 100 * metric->patched);
    pen_finish(&pen);

    pen = pen_at(area, 1);
    describe_conditions(&conditions, result);
    if (!is_current)
        pen_text(&pen, ROLE_WARNING, " Before your last change:");
    pen_format(&pen, ROLE_DIM, " %s", buffer_text(&conditions));
    if (is_current)
        pen_format(&pen,
                   result->standing == STANDING_DIFFERS || result->misses_budget ? ROLE_ERROR
                                                                                 : ROLE_DIM,
                   ", %s", standing_of(result));
    if (is_current && pen.end - pen.x >= (int)strlen(", 100.0 s; 9 notes in Runs"))
        pen_format(&pen, ROLE_DIM, ", %.1f s", result->seconds);
    if (result->notes.count)
        pen_format(&pen, ROLE_WARNING, "; %zu note%s%s", result->notes.count,
                   plural(result->notes.count),
                   pen.end - pen.x >= (int)strlen("; 9 notes in Runs") ? " in Runs" : "");
    pen_finish(&pen);
    buffer_free(&conditions);
}

/* "KL" for "logits.kl" */
static const char *short_name(const char *metric)
{
    return ends_with(metric, ".kl") ? "KL" : "error";
}

static void draw_prediction(struct pen *pen, const struct session *session)
{
    const struct prediction *prediction = &session->harm.prediction;

    if (prediction->unknown_count && prediction->harm == 0) {
        pen_format(pen, ROLE_WARNING, " %s estimates this recipe;",
                   key_of(session, ACTION_ESTIMATE));
        return;
    }

    pen_format(pen, ROLE_WARNING, " %s %s%.3g", short_name(session->harm.estimates->metric),
               prediction->unknown_count ? ">" : "~", prediction->delta);
    if (prediction->unknown_count)
        pen_format(pen, ROLE_WARNING, " (%zu layer%s need%s %s)", prediction->unknown_count,
                   plural(prediction->unknown_count), prediction->unknown_count == 1 ? "s" : "",
                   key_of(session, ACTION_ESTIMATE));
    pen_text(pen, ROLE_TEXT, ";");
}

/* The gain is always a prediction, and so is the delta until a run has measured the plan. */
static void draw_outlook(struct pen pen, const struct session *session, const struct result *result)
{
    const struct estimates *estimates = session->harm.estimates;
    const struct metric *measured =
        result ? metrics_find(&result->metrics, estimates ? estimates->metric : "kl") : NULL;
    struct buffer gain = {0};

    describe_gain_briefly(&gain, &session->gain);
    if (measured && measured != result->metrics.items)
        pen_format(&pen, ROLE_TEXT, " %s %.3g.", short_name(measured->name), measured->patched);
    if (gain.length || (estimates && !result))
        pen_text(&pen, ROLE_DIM, " Predicted:");
    if (estimates && !result)
        draw_prediction(&pen, session);
    if (gain.length)
        pen_format(&pen, ROLE_DIM, " %s vs bf16 on %s", buffer_text(&gain),
                   session->gain.gpu->name);
    pen_finish(&pen);
    buffer_free(&gain);
}

static void draw_first_steps(struct pen pen, const struct session *session)
{
    pen_format(&pen, ROLE_DIM,
               " Nothing is on. %s picks a serving scheme; %s estimates harm by layer.",
               key_of(session, ACTION_SCHEME), key_of(session, ACTION_ESTIMATE));
    pen_finish(&pen);
}

void draw_result(const struct session *session, struct area *screen)
{
    const struct run_record *run = last_result(session);
    bool is_current = run && is_of_current_plan(session, run);

    if (session->model.trace && screen->height >= OUTLOOK_HEIGHT) {
        struct pen pen = pen_at(take_bottom(screen, 1), 0);

        if (session->selection.count)
            draw_outlook(pen, session, is_current ? run->kept.result : NULL);
        else
            draw_first_steps(pen, session);
    }
    if (run)
        draw_run(take_bottom(screen, 2), run->kept.result, is_current);
}
