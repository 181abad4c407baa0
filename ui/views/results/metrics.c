/* A run in words: its outcome or its error, its metrics and its notes. */
#include "pages.h"

#include "ui/text/describe.h"

static void describe_run(struct buffer *out, const struct pane *pane, int width)
{
    const struct metrics_state *state = pane->state;
    const struct run_record *run = pane->run;

    if (state->marked && state->marked != &run->kept && run->kept.result) {
        buffer_format(out, "Run %ld against run %ld:\n", run->kept.number, state->marked->number);
        describe_difference(out, state->marked, &run->kept);
        return;
    }

    if (run->outcome)
        buffer_format(out, "%s\n", run->outcome);
    else if (run->error)
        buffer_format(out, "%s\n\n", run->error);

    if (run->kept.result)
        describe_kept_run(out, &run->kept, chosen_gpu(pane->session), width);
    else if (run->error)
        buffer_add_text(out, "Your plan is as you left it.");
}

static void draw(const struct pane *pane, struct area area)
{
    struct metrics_state *state = pane->state;
    struct buffer text = {0};

    take_left(&area, 1);
    describe_run(&text, pane, area.width);

    int rows = draw_wrapped((struct area){.width = area.width}, ROLE_TEXT, buffer_text(&text), 0);
    state->page = area.height;
    state->scroll = MAX(0, MIN(state->scroll, rows - area.height));
    draw_wrapped(area, ROLE_TEXT, buffer_text(&text), state->scroll);
    buffer_free(&text);
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct metrics_state *state = pane->state;

    (void)argument;
    return handled_if(scroll_move(&state->scroll, action, state->page));
}

const struct view metrics_page = {
    .title = "metrics",
    .state_size = sizeof(struct metrics_state),
    .offers = {.bar = {{ACTION_DOWN, "scroll"}}},
    .draw = draw,
    .act = act,
};
