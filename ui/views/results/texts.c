/* What the model wrote before and after, side by side from one prompt. */
#include "pages.h"

#include "base/text.h"

enum {
    ROWS_BEFORE_DIFFERENCE = 3
};

struct texts_state {
    size_t sample;
    int scroll;
    int page;
    bool has_scrolled; /* until it has, the first difference is kept in view */
};

/* The bytes that both texts share, up to a whole character. */
static size_t shared_length(const struct generated_text *sample, const char *text)
{
    size_t length = MIN((size_t)sample->first_difference, strlen(text));

    while (length && utf8_continues(text[length]))
        length--;
    return length;
}

/* Returns how many rows it has in all. */
static int draw_side(struct area area, const struct generated_text *sample, const char *text,
                     enum role role, int scroll)
{
    if (sample->first_difference < 0)
        return draw_wrapped(area, ROLE_TEXT, text, scroll);

    size_t shared = shared_length(sample, text);
    const char *marked =
        frame_text("%.*s%s%s", (int)shared, text, glyph(GLYPH_HERE), text + shared);
    return draw_wrapped_from(area, ROLE_TEXT, marked, scroll, shared, role);
}

static void settle_scroll(struct texts_state *state, const struct generated_text *sample,
                          struct area side)
{
    struct area unseen = {.width = side.width};
    int rows = MAX(draw_side(unseen, sample, sample->baseline, ROLE_TEXT, 0),
                   draw_side(unseen, sample, sample->patched, ROLE_TEXT, 0));

    if (!state->has_scrolled && sample->first_difference >= 0) {
        int shared = (int)shared_length(sample, sample->baseline);
        int row = draw_wrapped(unseen, ROLE_TEXT, frame_text("%.*s", shared, sample->baseline), 0);

        state->scroll =
            row < side.height - 1 ? 0 : row - MIN(ROWS_BEFORE_DIFFERENCE, side.height / 2);
    }
    state->page = side.height;
    state->scroll = MAX(0, MIN(state->scroll, rows - side.height));
}

static void draw_sides(struct texts_state *state, const struct generated_text *sample,
                       struct area area)
{
    struct area left = take_left(&area, (area.width - 1) / 2);

    draw_border(take_left(&area, 1));
    area.width = left.width;
    draw_rule(take_top(&left, 1), "Baseline", "");
    draw_rule(take_top(&area, 1), "Patched", sample->first_difference < 0 ? "the same" : "");

    take_left(&left, 1);
    take_left(&area, 1);
    settle_scroll(state, sample, left);
    draw_side(left, sample, sample->baseline, ROLE_REMOVED, state->scroll);
    draw_side(area, sample, sample->patched, ROLE_ADDED, state->scroll);
}

/* Its end, which the texts carry on from. */
static void draw_prompt(struct area *area, const char *prompt)
{
    int rows = draw_wrapped((struct area){.width = area->width - 1}, ROLE_DIM, prompt, 0);
    struct area shown = take_top(area, MIN(rows, area->height / 4));

    take_left(&shown, 1);
    draw_wrapped(shown, ROLE_DIM, prompt, rows - shown.height);
}

static void draw(const struct pane *pane, struct area area)
{
    const struct kept_run *run = &pane->run->kept;
    struct texts_state *state = pane->state;
    size_t differing = 0;

    size_t count = run->result->texts.count;
    state->sample = MIN(state->sample, count - 1);
    each_item (text, &run->result->texts)
        differing += text->first_difference >= 0;

    const struct generated_text *sample = &run->result->texts.items[state->sample];
    const char *title = frame_text("Text %zu of %zu: %s", state->sample + 1, count, sample->name);
    const char *remark =
        frame_text("%zu changed; %s marks the first difference", differing, glyph(GLYPH_HERE));

    draw_rule(take_top(&area, 1), title, remark);
    draw_prompt(&area, sample->prompt);
    draw_sides(state, sample, area);
}

static struct effect go_to_changed(struct texts_state *state, const struct result *result,
                                   int direction)
{
    size_t count = result->texts.count;

    for (size_t step = 1; step <= count; step++) {
        size_t at = (state->sample + (direction > 0 ? step : count - step)) % count;

        if (result->texts.items[at].first_difference >= 0) {
            *state = (struct texts_state){.sample = at};
            return no_effect();
        }
    }
    return saying(ROLE_TEXT, "Every text is the same as the baseline's.");
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    const struct kept_run *run = &pane->run->kept;
    struct texts_state *state = pane->state;
    struct cursor cursor = {.at = state->sample};

    (void)argument;
    if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH)
        return go_to_changed(state, run->result, action == ACTION_NEXT_MATCH ? 1 : -1);

    if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN) {
        state->has_scrolled = true;
        return handled_if(scroll_move(&state->scroll, action, state->page));
    }
    if (!cursor_move(&cursor, action, run->result->texts.count))
        return handled_if(false);

    *state = (struct texts_state){.sample = cursor.at};
    return no_effect();
}

/* A run is shown at its first text that changed. */
static void enter(const struct pane *pane, const struct target *target)
{
    const struct result *result = pane->run->kept.result;
    struct texts_state *state = pane->state;

    (void)target;
    for (size_t i = result->texts.count; i-- > 0;)
        state->sample = result->texts.items[i].first_difference >= 0 ? i : state->sample;
}

const struct view texts_page = {
    .title = "texts",
    .state_size = sizeof(struct texts_state),
    .offers = {.bar = {{ACTION_DOWN, "next"},
                       {ACTION_NEXT_MATCH, "changed"},
                       {ACTION_PAGE_DOWN, "scroll"}}},
    .draw = draw,
    .act = act,
    .enter = enter,
};
