/* A training run's loss curves, with a cursor on one step; and its verdict. */
#include "pages.h"

#include "ui/text/training.h"

enum {
    LOWEST_CHART = 5,
    MOST_TEXT_ROWS = 4,
    CURSOR_STOPS = 50,
};

void draw_curves(struct area area, const json_t *training, long cursor)
{
    struct page page = {.width = MAX(area.width - 2, 1)};

    if (area.height < LOWEST_CHART)
        return;

    page_add_curves(&page, training, cursor, area.height);
    take_left(&area, 1);
    draw_charts(&page, area, 0);
    page_free(&page);
}

static long step_in(const struct pane *pane)
{
    const json_t *training = pane->run->kept.result->training;
    long step = pane->session->model.step;

    return step ? MIN(step, (long)json_member_count(training, "steps")) : telling_step(training);
}

static void draw(const struct pane *pane, struct area area)
{
    const struct result *result = pane->run->kept.result;
    long step = step_in(pane);
    struct buffer text = {0};

    describe_training(&text, result);
    int rows =
        draw_wrapped((struct area){.width = area.width - 1}, ROLE_TEXT, buffer_text(&text), 0);
    struct area words = take_bottom(&area, MIN(rows, MOST_TEXT_ROWS));
    take_left(&words, 1);
    draw_wrapped(words, ROLE_TEXT, buffer_text(&text), 0);

    draw_rule(take_bottom(&area, 1), frame_text("Step %ld", step),
              frame_text("baseline %.4g, this plan %.4g",
                         loss_at(result->training, "baseline", step),
                         loss_at(result->training, "patched", step)));
    draw_curves(area, result->training, step);
    buffer_free(&text);
}

/* At the layer that is to blame. Only a run of this very code knows its site's number. */
static void point(const struct pane *pane, struct target *out)
{
    const struct result_site *site = NULL;
    struct blame blame = blame_run(pane->run->kept.result, &site);

    if (blame.fault && pane->run->is_recent && pane->run->plan == pane->session->plan)
        list_push(&out->layers, (struct layer_ref){site->number, blame.layer->path});
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    long steps = (long)json_member_count(pane->run->kept.result->training, "steps");
    long stride = MAX(steps / CURSOR_STOPS, 1);
    long step = action == ACTION_LEFT    ? step_in(pane) - stride
                : action == ACTION_RIGHT ? step_in(pane) + stride
                : action == ACTION_TOP   ? 1
                                         : steps;

    (void)argument;
    if (action == ACTION_ENTER && blame_run(pane->run->kept.result, NULL).fault)
        return performing(ACTION_EXPLAIN, NULL);
    if (action != ACTION_LEFT && action != ACTION_RIGHT && action != ACTION_TOP &&
        action != ACTION_BOTTOM)
        return handled_if(false);
    return (struct effect){.kind = EFFECT_STEP, .number = MAX(1, MIN(step, steps))};
}

const struct view curves_page = {
    .title = "curves",
    .offers = {.bar = {{ACTION_ENTER, "fix"}, {ACTION_LEFT, "earlier"}, {ACTION_RIGHT, "later"}}},
    .draw = draw,
    .act = act,
    .point = point,
};
