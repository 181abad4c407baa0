/* The line under the title: what the plan as it is costs and gains, as far as that is known. */
#include "app.h"

#include "core/results/budget.h"
#include "ui/text/describe.h"
#include "ui/text/training.h"

#include <math.h>

#define LEAST_SPEED_UP 0.02 /* that is worth a place in the line */

enum {
    LEAST_HEIGHT_FOR_WRITING = 20
};

/* The parts come by importance, and one that does not fit is left out. */
PRINTF_LIKE(3) static void add_part(struct pen *pen, enum role role, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = for_frame(format_text_v(format, arguments));
    va_end(arguments);

    if (pen->x == pen->start) {
        pen_format(pen, role, " %s", text);
    } else if (pen->x + width_of(" - ") + width_of(text) <= pen->end) {
        pen_format(pen, ROLE_DIM, " %s ", glyph(GLYPH_DOT));
        pen_text(pen, role, text);
    }
}

static const char *short_name(const char *metric)
{
    if (same_text(metric, "training.loss"))
        return "loss";
    return ends_with(metric, ".kl") ? "KL" : ends_with(metric, "relative_error") ? "error" : metric;
}

/* "perplexity +2.7%", or for a distance from the baseline, "KL 0.024". */
static const char *describe_change(const struct metric *metric, const char *caveat_said)
{
    const char *caveat = metric_caveat(metric);
    double percent = 100 * metric_delta(metric) / fabs(metric->baseline);
    const char *change =
        metric->baseline == 0
            ? frame_text("%s %.3g", short_name(metric->name), metric->patched)
            : frame_text("%s %+.*g%%", short_name(metric->name), fabs(percent) < 999 ? 3 : 6,
                         fabs(percent) < 999 ? percent : round(percent));

    return caveat && !same_text(caveat, caveat_said) ? frame_text("%s, %s", change, caveat)
                                                     : change;
}

/* The budget's metric, or else the first. It returns that. */
static const struct metric *add_headline(struct pen *pen, const struct session *session,
                                         const struct result *result)
{
    const metric_list *metrics = &result->metrics;
    double load = 0;
    bool has_budget = session->budgets.count && budget_load(&load, &session->budgets, metrics) == 0;
    const struct metric *metric =
        has_budget ? metrics_find(metrics, tightest_budget(&session->budgets, metrics))
                   : metrics->items;
    bool is_over = load > 1 || result->misses_budget;
    const char *change = describe_change(metric, NULL);

    if (has_budget)
        add_part(pen, is_over ? ROLE_ERROR : ROLE_TITLE, "%s, %s the budget of %s", change,
                 load > 1  ? "over"
                 : is_over ? "on other samples over"
                           : "within",
                 strchr(*session->budgets.items, '=') + 1);
    else
        add_part(pen, ROLE_TITLE, "%s", change);
    return metric;
}

static void add_gain(struct pen *pen, const struct gain *gain)
{
    bool decodes = !cost_applies(gain->evaluation_seconds);
    struct cost seconds = decodes ? gain->decode_seconds : gain->evaluation_seconds;

    if (!cost_applies(gain->weight_bytes))
        return;

    add_part(pen, ROLE_TEXT, "size %.0f%%",
             100 * gain->weight_bytes.planned / gain->weight_bytes.bf16);
    if (fabs(seconds.bf16 / seconds.planned - 1) >= LEAST_SPEED_UP)
        add_part(pen, ROLE_TEXT, "%s ~%.2fx", decodes ? "decode" : "speed",
                 seconds.bf16 / seconds.planned);
}

static void add_training(struct pen *pen, const json_t *training)
{
    const char *verdict = json_member_text(training, "verdict");
    struct buffer text = {0};

    describe_training_briefly(&text, training);
    add_part(pen,
             same_text(verdict, "worse")       ? ROLE_ERROR
             : same_text(verdict, "unsettled") ? ROLE_WARNING
                                               : ROLE_GOOD,
             "Training %s%s", same_text(verdict, "matches") ? "" : "is ", buffer_text(&text));
    if (json_member_count(training, "spike_at"))
        add_part(pen, ROLE_ERROR, "a spike at step %.0f", json_member_number(training, "spike_at"));
    buffer_free(&text);
}

static void add_run(struct pen *pen, const struct session *session, const struct run_record *run)
{
    const struct result *result = run->kept.result;
    const struct metric *first = result->metrics.items;
    const struct metric *kl = metrics_find(&result->metrics, "kl");
    struct buffer share = {0};

    if (!run->is_recent)
        add_part(pen, ROLE_DIM, "Earlier");
    if (result->is_untrained)
        add_part(pen, ROLE_WARNING, "Untrained weights");

    if (result->training)
        add_training(pen, result->training);

    const struct metric *headline = add_headline(pen, session, result);
    if (result->standing == STANDING_DIFFERS)
        add_part(pen, ROLE_ERROR, "the patch differs");
    if (first != headline)
        add_part(pen, ROLE_TEXT, "%s", describe_change(first, metric_caveat(headline)));
    if (kl && kl != first && kl != headline)
        add_part(pen, ROLE_TEXT, "%s", describe_change(kl, metric_caveat(headline)));

    /* For a model, the scheme says what is emulated. */
    describe_share(&share, 0, result->flops_emulated);
    if (!*result->scheme)
        add_part(pen, ROLE_TEXT, "%s of FLOPs", buffer_text(&share));
    add_gain(pen, &session->gain);
    if (*result->scheme)
        add_part(pen, ROLE_TEXT, "%s of FLOPs", buffer_text(&share));

    if (result->standing == STANDING_VERIFIED)
        add_part(pen, ROLE_GOOD, "verified");
    if (result->notes.count)
        add_part(pen, ROLE_WARNING, "%zu note%s in Results", result->notes.count,
                 plural(result->notes.count));
    buffer_free(&share);
}

static void add_prediction(struct pen *pen, const struct session *session)
{
    const struct prediction *prediction = &session->harm.prediction;
    const struct run_record *last = last_result(session);

    if (session->harm.estimates && prediction->harm > 0)
        add_part(pen, ROLE_WARNING, "%s %s%.3g, predicted",
                 short_name(session->harm.estimates->metric), prediction->unknown_count ? ">" : "~",
                 prediction->delta);
    else
        add_part(pen, ROLE_WARNING, "Not measured");
    if (!session->is_busy[TASK_MODEL])
        add_part(pen, ROLE_TEXT, "%s measures it", key_of(session, ACTION_RUN));
    add_gain(pen, &session->gain);
    if (last)
        add_part(pen, ROLE_DIM, "before: %s",
                 describe_change(last->kept.result->metrics.items, NULL));
}

void draw_verdict(const struct session *session, struct area line)
{
    struct pen pen = pen_at(line, 0);

    if (session->objections.count)
        add_part(&pen, ROLE_ERROR, "%zu unservable", session->objections.count);

    if (current_run(session))
        add_run(&pen, session, current_run(session));
    else if (session->selection.count)
        add_prediction(&pen, session);
    else if (session->is_busy[TASK_OPEN] || session->is_busy[TASK_MODEL])
        add_part(&pen, ROLE_DIM, "Nothing is on yet.");
    else
        add_part(&pen, ROLE_DIM, "Nothing is on. %s switches one on, and %s all.",
                 key_of(session, ACTION_TOGGLE), key_of(session, ACTION_TOGGLE_SHOWN));
    pen_finish(&pen);
}

static void draw_written(struct area line, const char *label, enum role role, const char *text,
                         const char *before)
{
    struct pen pen = pen_at(line, 0);
    size_t same = 0;

    while (text[same] && text[same] == before[same])
        same++;
    while (same && utf8_continues(text[same]))
        same--;

    pen_format(&pen, ROLE_DIM, " %-12s", label);
    pen_bytes(&pen, ROLE_STRING, text, same);
    pen_text(&pen, role, text + same);
    pen_finish(&pen);
}

void draw_writing(const struct session *session, struct area *area)
{
    const char *before = session->model.trace ? session->model.trace->writing : NULL;
    const struct run_record *run =
        current_run(session) ? current_run(session) : last_result(session);
    const json_t *writing = run ? run->kept.result->writing : NULL;

    if (!before || !*before || area->height < LEAST_HEIGHT_FOR_WRITING)
        return;

    draw_written(take_top(area, 1), "It writes:", ROLE_STRING, before, before);
    if (json_object_size(writing))
        draw_written(take_top(area, 1),
                     current_run(session) ? "This plan:" : "Last run:", ROLE_WARNING,
                     json_member_text(writing, "patched"), before);
    else
        draw_written(take_top(area, 1), "This plan:", ROLE_DIM, "(not run yet)", "");
}
