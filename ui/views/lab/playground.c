#include "playground.h"

#include "gpu/emu/codes.h"
#include "gpu/emu/fp8emu.h"

#include <math.h>

enum {
    BITS = 8,
    FIRST_CODE = 0x2a,
    DIGIT_ROWS = 5,
    DIGIT_COLUMNS = 3,
    BITS_ROWS = DIGIT_ROWS + 3,
    OUTLIER_STEPS = 40, /* two to each doubling */
    LABEL_WIDTH = 8,
    COUNT_WIDTH = 9,
    TALLEST_BARS = 8,
};

static const char *const digits[2][DIGIT_ROWS] = {{"###", "# #", "# #", "# #", "###"},
                                                  {" # ", "## ", " # ", " # ", "###"}};

static const float neighbours[] = {0.92F, 0.31F, 0.58F, 0.14F, 0.77F, 0.45F, 0.06F, 0.24F};

static struct fp8emu_format format_named(const char *name)
{
    struct fp8emu_format format = {0};

    fp8emu_format_find(&format, name);
    return format;
}

static enum role role_of_bit(int bit)
{
    return !bit ? ROLE_KEYWORD : bit <= 4 ? ROLE_TYPE : ROLE_GOOD;
}

static void draw_digit(struct area area, unsigned digit, enum role role)
{
    int stroke = area.width > 2 * DIGIT_COLUMNS ? 2 : 1;

    for (int row = 0; row < DIGIT_ROWS; row++) {
        struct pen pen = pen_at(area, row);

        for (const char *cell = digits[digit][row]; *cell; cell++)
            pen_fill(&pen, role, *cell == '#' ? glyph_filled(1) : " ", pen.x + stroke);
    }
}

static void draw_value(struct pen pen, unsigned code)
{
    float value = fp8emu_decode(code, format_named("e4m3").grid);
    int exponent = (int)(code >> 3 & 15);

    if (isnan(value)) {
        pen_text(&pen, ROLE_WARNING, " Not a number: e4m3 keeps this code for that.");
        return;
    }

    pen_format(&pen, ROLE_KEYWORD, " %c", code >> 7 ? '-' : '+');
    pen_format(&pen, ROLE_TYPE, exponent ? " 2^(%d - 7)" : " 2^-6", exponent);
    pen_text(&pen, ROLE_TEXT, " x ");
    pen_format(&pen, ROLE_GOOD, "(%d + %u/8)", exponent > 0, code & 7);
    pen_format(&pen, ROLE_TITLE, " = %.9g", (double)value);
    pen_text(&pen, ROLE_DIM,
             !exponent             ? "   subnormal: no leading 1"
             : (code & 127) == 126 ? "   the largest"
                                   : "");
}

static void draw_bits(struct playground *playground, struct area area)
{
    static const char *const labels[BITS] = {"sign", "8", "4", "2", "1", "4/8", "2/8", "1/8"};
    unsigned code = FIRST_CODE ^ playground->flipped;

    draw_rule(take_top(&area, 1), "Flip the bits of an FP8 number",
              "e4m3: sign, exponent, mantissa");
    draw_value(pen_at(take_bottom(&area, 1), 0), code);
    take_left(&area, 1);
    area.width = MIN(area.width / BITS, 10) * BITS;
    playground->bits = area;

    for (int bit = 0, width = area.width / BITS; bit < BITS; bit++) {
        struct area column = take_left(&area, width);
        struct pen pen = pen_at(take_bottom(&column, 1), 0);
        bool is_here = bit == playground->bit && !playground->is_on_slider;

        draw_digit(column, code >> (BITS - 1 - bit) & 1, role_of_bit(bit));
        pen_format(&pen, is_here ? ROLE_CURSOR : role_of_bit(bit), is_here ? "<%s>" : " %s",
                   labels[bit]);
    }
}

/* The scale lets the outlier just fit. A NULL format rounds nothing. */
static float rounded(float value, float outlier, const char *name)
{
    if (!name)
        return value;

    struct fp8emu_format format = format_named(name);
    float scale = outlier / format.max;
    return scale * fp8emu_round(value / scale, (struct fp8emu_rule){.grid = format.grid}, 0);
}

static void draw_neighbours(struct area area, float outlier, const char *format)
{
    struct pen pen = pen_at(take_bottom(&area, 1), 0);
    int width = (area.width - LABEL_WIDTH - COUNT_WIDTH) / (int)COUNT(neighbours);
    size_t zeros = 0;

    pen_format(&pen, ROLE_TITLE, " %s", format ? format : "exact");
    for (size_t i = 0; i < COUNT(neighbours); i++) {
        double value = rounded(neighbours[i], outlier, format);
        int x = area.x + LABEL_WIDTH + (int)i * width;

        for (int row = 0; row < area.height; row++) {
            struct pen bar = pen_at(area, area.height - 1 - row);

            bar.x = MIN(x, bar.end);
            pen_fill(&bar, format ? ROLE_TYPE : ROLE_DIM, glyph_filled(value * area.height - row),
                     x + width - 2);
        }
        pen_fill(&pen, ROLE_TEXT, " ", x);
        pen_format(&pen, value == 0 ? ROLE_REMOVED_WORD : ROLE_TEXT, value == 0 ? " %.0f " : "%.2f",
                   value);
        zeros += value == 0;
    }

    pen_fill(&pen, ROLE_TEXT, " ", pen.end - COUNT_WIDTH);
    if (format)
        pen_format(&pen, zeros ? ROLE_ERROR : ROLE_DIM, "%zu lost", zeros);
}

static void draw_outlier(struct playground *playground, struct area area)
{
    static const char *const formats[] = {NULL, "e4m3", "int8", "e2m1"};
    float outlier = exp2f((float)playground->outlier / 2);

    draw_rule(take_top(&area, 1), "Drag the outlier", "these eight values share its scale");

    struct area line = take_top(&area, 1);
    struct pen pen = pen_at(line, 0);
    pen_format(&pen, playground->is_on_slider ? ROLE_CURSOR : ROLE_TITLE,
               playground->is_on_slider ? "<%9.*f>" : " %9.*f ", outlier < 10, (double)outlier);
    playground->slider = (struct area){line.y, pen.x + 1, 1, MAX(pen.end - pen.x - 2, 2)};
    pen_text(&pen, ROLE_TEXT, " ");
    pen_fill(&pen, ROLE_WARNING, glyph(GLYPH_DONE),
             pen.x + 1 + (playground->slider.width - 1) * playground->outlier / OUTLIER_STEPS);
    pen_fill(&pen, ROLE_DIM, glyph(GLYPH_TO_DO), pen.end - 1);

    int rows = MAX(1, MIN(area.height / (int)COUNT(formats), TALLEST_BARS));
    each_row (format, formats)
        draw_neighbours(take_top(&area, rows), outlier, *format);
}

void playground_draw(struct playground *playground, struct area area)
{
    draw_bits(playground, take_top(&area, BITS_ROWS));
    draw_outlier(playground, area);
}

bool playground_act(struct playground *playground, enum action action)
{
    int *place = playground->is_on_slider ? &playground->outlier : &playground->bit;
    int last = playground->is_on_slider ? OUTLIER_STEPS : BITS - 1;

    if (action == ACTION_UP || action == ACTION_DOWN)
        playground->is_on_slider = action == ACTION_DOWN;
    else if (action == ACTION_LEFT || action == ACTION_RIGHT)
        *place = MAX(0, MIN(last, *place + (action == ACTION_RIGHT ? 1 : -1)));
    else if (action == ACTION_FLIP && !playground->is_on_slider)
        playground->flipped ^= 1U << (BITS - 1 - playground->bit);
    else
        return false;
    return true;
}

void playground_click(struct playground *playground, int y, int x)
{
    playground->is_on_slider = y >= playground->slider.y;
    playground_drag(playground, x);
    if (area_holds(playground->bits, y, x)) {
        playground->bit = (x - playground->bits.x) * BITS / playground->bits.width;
        playground_act(playground, ACTION_FLIP);
    }
}

void playground_drag(struct playground *playground, int x)
{
    double share = (double)(x - playground->slider.x) / MAX(playground->slider.width - 1, 1);

    if (playground->is_on_slider)
        playground->outlier = (int)lround(OUTLIER_STEPS * fmax(0, fmin(1, share)));
}
