/* Where a layer's harm lies, and what would fix it. */
#include "model.h"

#include "base/text.h"
#include "ui/text/explanations.h"
#include "ui/text/training.h"

#include <math.h>

enum {
    FIXES_WIDTH = 34,
    PRODUCTS_WIDTH = 50,
    LEAST_PROFILE_WIDTH = 30,
    LEAST_LISTED = 3,
    MOST_LISTED = 8,
    MOST_HEAT_ROWS = 16,
};

/* The first `heading` lines are dim, and so are the first `label` bytes of the others. */
static void draw_lines(struct area area, const struct buffer *text, int heading, size_t label,
                       enum role role)
{
    const char *line = buffer_text(text);

    for (int row = 0; *line && row < area.height; row++) {
        struct pen pen = pen_at(area, row);
        size_t length = strcspn(line, "\n");
        size_t dim = row < heading ? length : MIN(label, length);

        pen_text(&pen, ROLE_TEXT, " ");
        pen_bytes(&pen, ROLE_DIM, line, dim);
        pen_bytes(&pen, role, line + dim, length - dim);
        pen_finish(&pen);
        line += length + (line[length] == '\n');
    }
}

static const char *heat_cell(double level)
{
    return level < 0.2 ? " "
                       : glyph_shade((int)fmin((level - 0.2) / 0.8 * SHADE_COUNT, SHADE_COUNT - 1));
}

static void draw_profiles(struct area area, struct explained layer)
{
    struct buffer text = {0};

    for (int i = 0; i < PROFILE_COUNT; i++) {
        describe_profile(&text, layer, i, area.width - PROFILE_LABEL_WIDTH - 2, glyph_filled);
        buffer_add_byte(&text, '\n');
    }
    draw_lines(area, &text, 0, PROFILE_LABEL_WIDTH, ROLE_TYPE);
    buffer_free(&text);
}

static void draw_fixes(const struct session *session, struct area area,
                       const struct estimate *estimate)
{
    struct buffer text = {0};
    fix_list fixes = {0};

    if (estimate->has_fixes) {
        list_tried_fixes(&fixes, patient_of(session, estimate), session->model.estimates);
        describe_fixes(&text, &fixes, estimate->harm);
    } else if (plan_layer_recipe(session->plan, estimate->site, estimate->path)) {
        buffer_format(&text, "%s tries the fixes", key_of(session, ACTION_EXPLAIN));
    }
    draw_lines(area, &text, 1, 0, ROLE_TEXT);
    fixes_free(&fixes);
    buffer_free(&text);
}

static void draw_close_up(struct area *area, struct explained layer, int width)
{
    int listed = MAX(LEAST_LISTED, MIN(MOST_LISTED, area->height / 3 - 1));
    int lines = (int)json_array_size(json_object_get(layer.estimate->explanation, "heat"));
    int rows = MIN(MIN(lines, MOST_HEAT_ROWS), area->height - listed - 2);
    struct buffer text = {0};

    if (rows > 1) {
        draw_rule(take_top(area, 1), frame_text("Size of the %s", operand_name(layer, NULL)),
                  "channels across");
        describe_heat_map(&text, layer, rows, width - PROFILE_LABEL_WIDTH - 2, heat_cell);
        draw_lines(take_top(area, rows), &text, 0, PROFILE_LABEL_WIDTH, ROLE_WARNING);
    }

    buffer_truncate(&text, 0);
    describe_channels_and_tokens(&text, layer, (size_t)listed);
    draw_lines(take_top(area, listed + 1), &text, 1, 0, ROLE_TEXT);
    buffer_free(&text);
}

void draw_cause(const struct session *session, struct area *area, const struct estimate *estimate,
                bool is_close)
{
    struct explained layer = explained_in(session->workspace, estimate);
    struct area charts = take_top(area, PROFILE_COUNT + (area->height > PROFILE_COUNT));
    int width = MIN(charts.width - FIXES_WIDTH, PROFILE_LABEL_WIDTH + PROFILE_BINS + 2);

    if (width >= LEAST_PROFILE_WIDTH)
        draw_profiles(take_left(&charts, width), layer);
    draw_fixes(session, charts, estimate);
    if (is_close)
        draw_close_up(area, layer, area->width);
}

void draw_products(const struct session *session, struct area *area, const struct blame *blame)
{
    struct area table = take_top(area, 1 + PRODUCT_COUNT);
    struct buffer text = {0};
    cure_list cures = {0};

    describe_products(&text, blame->layer, session->model.step);
    draw_lines(take_left(&table, PRODUCTS_WIDTH), &text, 1, 0, ROLE_TEXT);

    buffer_truncate(&text, 0);
    list_cures(&cures, blame);
    buffer_format(&text, "%s offers the fixes\n", key_of(session, ACTION_EXPLAIN));
    each_item (cure, &cures)
        buffer_format(&text, "%s\n", cure->settings);
    draw_lines(table, &text, 1, 0, ROLE_TEXT);

    cures_free(&cures);
    buffer_free(&text);
}
