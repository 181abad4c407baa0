/* A sample with each token shaded by its KL, and what was thought likeliest in its place. */
#include "pages.h"

#include "base/text.h"
#include "ui/text/describe.h"

#include <math.h>

enum {
    LIKELIEST_ROWS = 6,
    TOKEN_WIDTH = 16,
};

static const enum role shade_roles[SHADE_COUNT] = {ROLE_TEXT, ROLE_WARNING, ROLE_ERROR,
                                                   ROLE_REMOVED_WORD};

struct tokens_state {
    size_t sample;
    size_t token;
    struct area area; /* of the text, as it was last drawn */
    int scroll;
};

static const json_t *sample_of(const struct pane *pane)
{
    return json_array_get(pane->run->kept.result->tokens,
                          ((struct tokens_state *)pane->state)->sample);
}

static const char *shown(const char *text)
{
    struct buffer out = {0};

    for (; text && *text; text++)
        if (*text == '\n')
            buffer_add_text(&out, glyph(GLYPH_NEWLINE));
        else
            buffer_add_byte(&out, *text);
    return for_frame(buffer_take(&out));
}

static const char *text_at(const json_t *sample, size_t index)
{
    return shown(json_member_text(json_array_get(sample, index), "text"));
}

/* Moves on past the token before, and to where this one begins. Lines break before a space. */
static void place_token(struct area *at, const json_t *sample, size_t index, int width)
{
    const char *text = text_at(sample, index);
    int word = width_of(text);

    for (size_t next = index + 1;
         *text == ' ' && next < json_array_size(sample) && word < width / 4; next++) {
        const char *more = text_at(sample, next);

        if (*more == ' ')
            break;
        word += width_of(more);
    }

    at->x += at->width;
    if (at->x && at->x + word > width)
        *at = (struct area){.y = at->y + 1};
    at->height = 1;
    at->width = MAX(width_of(text), 1);
}

static void draw_text(const struct pane *pane, struct area area)
{
    struct tokens_state *state = pane->state;
    const json_t *sample = sample_of(pane);
    struct area at = {0};

    for (size_t i = 0; i <= state->token; i++)
        place_token(&at, sample, i, area.width);
    state->scroll = MAX(MIN(state->scroll, at.y), at.y + 1 - area.height);
    state->area = area;

    at = (struct area){0};
    for (size_t i = 0; i < json_array_size(sample); i++) {
        const json_t *token = json_array_get(sample, i);
        const char *text = text_at(sample, i);

        place_token(&at, sample, i, area.width);
        struct pen pen = pen_at(area, at.y - state->scroll);
        pen.x += at.x;
        pen_text(&pen,
                 i == state->token ? ROLE_CURSOR
                                   : shade_roles[token_shade(pane->run->kept.result, token)],
                 *text ? text : " ");
    }
}

static void draw_likeliest(struct area area, const char *title, const json_t *likeliest,
                           const char *actual)
{
    const json_t *pair = NULL;
    size_t i = 0;

    draw_rule(take_top(&area, 1), title, "");
    json_array_foreach (likeliest, i, pair) {
        const char *text = json_string_value(json_array_get(pair, 0));
        double probability = fmin(json_number_value(json_array_get(pair, 1)), 1);
        struct pen pen = pen_at(area, (int)i);
        struct pen name = pen;

        name.end = MIN(pen.end, pen.x + TOKEN_WIDTH);
        pen_format(&name, same_text(text, actual) ? ROLE_TITLE : ROLE_TEXT, " \"%s\"", shown(text));
        pen.x = name.end;
        pen_format(&pen, ROLE_TEXT, "%5.1f%% ", 100 * probability);
        pen_fill(&pen, ROLE_TYPE, glyph(GLYPH_DONE),
                 pen.x + (int)lround(probability * (pen.end - pen.x - 1)));
    }
}

static void draw(const struct pane *pane, struct area area)
{
    const struct tokens_state *state = pane->state;
    const struct result *result = pane->run->kept.result;
    const struct metric *mean = metrics_find(&result->metrics, "kl");
    const json_t *token = json_array_get(sample_of(pane), state->token);
    struct area right = take_bottom(&area, MIN(LIKELIEST_ROWS, area.height / 2));
    struct pen pen = pen_at(take_top(&area, 1), 0);

    pen_format(&pen, ROLE_DIM, " Sample %zu of %zu. KL here %.2g. Shaded from ", state->sample + 1,
               json_array_size(result->tokens), token_kl(token));
    for (int shade = 1; mean && shade < SHADE_COUNT; shade++) {
        pen_format(&pen, shade_roles[shade], "%.2g", ldexp(mean->patched, shade - 1));
        pen_text(&pen, ROLE_DIM, " ");
    }
    pen_finish(&pen);

    take_left(&area, 1);
    draw_text(pane, area);
    draw_likeliest(take_left(&right, right.width / 2), "Likeliest here, before",
                   json_object_get(token, "baseline"), json_member_text(token, "text"));
    draw_likeliest(right, "After", json_object_get(token, "patched"),
                   json_member_text(token, "text"));
}

/* To the token with the next smaller KL; or with `is_first`, to the one with the largest. */
static void go_to_worst(const struct pane *pane, bool is_first)
{
    struct tokens_state *state = pane->state;
    const json_t *sample = sample_of(pane);
    double limit = token_kl(json_array_get(sample, state->token));
    double best = -INFINITY;

    for (size_t i = 0; i < json_array_size(sample); i++) {
        double kl = token_kl(json_array_get(sample, i));

        if (kl > best && (is_first || kl < limit)) {
            best = kl;
            state->token = i;
        }
    }
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct tokens_state *state = pane->state;
    struct cursor samples = {.at = state->sample};

    (void)argument;
    if (action == ACTION_LEFT) {
        state->token -= state->token > 0;
    } else if (action == ACTION_RIGHT) {
        state->token += state->token + 1 < json_array_size(sample_of(pane));
    } else if (action == ACTION_NEXT_MATCH || action == ACTION_PREVIOUS_MATCH) {
        go_to_worst(pane, action == ACTION_PREVIOUS_MATCH);
    } else if (cursor_move(&samples, action, json_array_size(pane->run->kept.result->tokens))) {
        *state = (struct tokens_state){.sample = samples.at};
        go_to_worst(pane, true);
    } else {
        return handled_if(false);
    }
    return no_effect();
}

static struct effect click(const struct pane *pane, int y, int x)
{
    struct tokens_state *state = pane->state;
    struct area at = {0};

    for (size_t i = 0; area_holds(state->area, y, x) && i < json_array_size(sample_of(pane)); i++) {
        place_token(&at, sample_of(pane), i, state->area.width);
        if (area_holds(at, y - state->area.y + state->scroll, x - state->area.x))
            state->token = i;
    }
    return no_effect();
}

static void enter(const struct pane *pane, const struct target *target)
{
    (void)target;
    go_to_worst(pane, true);
}

const struct view tokens_page = {
    .title = "tokens",
    .state_size = sizeof(struct tokens_state),
    .offers = {.bar = {{ACTION_RIGHT, "token"},
                       {ACTION_NEXT_MATCH, "worst"},
                       {ACTION_DOWN, "sample"}}},
    .draw = draw,
    .act = act,
    .click = click,
    .enter = enter,
};
