#include "draw.h"

#include "base/text.h"

#include <curses.h>
#include <wchar.h>

enum {
    TAB_STOP = 4,
    BASIC_COLOURS = 8,
};

static const char *const glyphs[][2] = {
    [GLYPH_ACROSS] = {"-", "─"},    [GLYPH_DOWN] = {"|", "│"},       [GLYPH_OPEN] = {"v", "▾"},
    [GLYPH_FOLDED] = {">", "▸"},    [GLYPH_MORE] = {"~", "…"},       [GLYPH_DOT] = {"-", "·"},
    [GLYPH_DONE] = {"#", "█"},      [GLYPH_TO_DO] = {".", "░"},      [GLYPH_HERE] = {">>", "»"},
    [GLYPH_CURSOR_ON] = {"@", "◆"}, [GLYPH_CURSOR_OFF] = {"O", "◇"}, [GLYPH_NEWLINE] = {"\\n", "↵"},
};

static struct look looks[ROLE_COUNT];
static bool has_unicode;
static bool has_colour;
static text_list frame_texts;

void draw_set_theme(const struct theme *theme, bool unicode)
{
    memcpy(looks, theme->looks, sizeof looks);
    has_unicode = unicode;
    has_colour = has_colors() && start_color() == OK && COLORS >= BASIC_COLOURS &&
                 use_default_colors() == OK;
}

const char *glyph(enum glyph glyph)
{
    return glyphs[glyph][has_unicode];
}

const char *glyph_filled(double share)
{
    static const char *const levels[][2] = {{" ", " "}, {"_", "▁"}, {".", "▂"},
                                            {".", "▃"}, {":", "▄"}, {":", "▅"},
                                            {"=", "▆"}, {"#", "▇"}, {"#", "█"}};

    return levels[share > 0 ? (int)MIN(8, MAX(1, share * 8 + 0.5)) : 0][has_unicode];
}

const char *glyph_shade(int level)
{
    static const char *const shades[SHADE_COUNT][2] = {
        {".", "░"}, {":", "▒"}, {"*", "▓"}, {"#", "█"}};

    return shades[level][has_unicode];
}

/* Colours would break a reversed bar into patches, so they are left off it. */
static struct look lay_over(struct look below, struct look above)
{
    if (below.emphasis & EMPHASIS_REVERSE)
        return (struct look){below.ink, below.paper,
                             below.emphasis | (above.emphasis & ~EMPHASIS_DIM)};

    /* Other inks can be hard to read on a tinted paper, so it is only used with its own. */
    bool drops_ink = below.paper != looks[ROLE_TEXT].paper && above.paper == COLOUR_INHERITED;

    return (struct look){above.ink == COLOUR_INHERITED || drops_ink ? below.ink : above.ink,
                         above.paper == COLOUR_INHERITED ? below.paper : above.paper,
                         below.emphasis | above.emphasis};
}

static void use_look(const struct pen *pen, enum role role)
{
    static const attr_t attributes[] = {A_BOLD, A_DIM, A_UNDERLINE, A_REVERSE, A_ITALIC};
    const enum role layers[] = {pen->under, role, pen->over};
    struct look look = looks[ROLE_TEXT];
    attr_t shown = A_NORMAL;

    for (size_t i = 0; i < COUNT(layers); i++)
        look = layers[i] == ROLE_TEXT ? look : lay_over(look, looks[layers[i]]);
    for (size_t i = 0; i < COUNT(attributes); i++)
        shown |= look.emphasis & 1U << i ? attributes[i] : 0;

    int ink = reduce_colour(MAX(look.ink, COLOUR_DEFAULT), COLORS);
    int paper = reduce_colour(MAX(look.paper, COLOUR_DEFAULT), COLORS);
    if (ink == paper && ink >= 0)
        ink = paper == COLOR_BLACK || paper == COLOR_BLUE || paper == COLOR_RED ? COLOR_WHITE
                                                                                : COLOR_BLACK;

    int pair = has_colour && (ink >= 0 || paper >= 0) ? alloc_pair(ink, paper) : 0;
    attr_set(shown, (short)MAX(pair, 0), NULL);
}

struct area draw_begin(void)
{
    struct area screen = {0, 0, LINES, COLS};

    for (int row = 0; row < screen.height; row++) {
        struct pen pen = pen_at(screen, row);
        pen_finish(&pen);
    }
    return screen;
}

const char *for_frame(char *text)
{
    list_push(&frame_texts, text);
    return text;
}

const char *frame_text(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = for_frame(format_text_v(format, arguments));
    va_end(arguments);
    return text;
}

void draw_end(const struct pen *cursor)
{
    leaveok(stdscr, !cursor);
    curs_set(cursor != NULL);
    if (cursor)
        move(cursor->y, MIN(cursor->x, cursor->end - 1));
    refresh();
    text_list_free(&frame_texts);
}

struct area take_top(struct area *area, int height)
{
    struct area piece = {area->y, area->x, MAX(0, MIN(height, area->height)), area->width};

    area->y += piece.height;
    area->height -= piece.height;
    return piece;
}

struct area take_bottom(struct area *area, int height)
{
    height = MAX(0, MIN(height, area->height));
    area->height -= height;
    return (struct area){area->y + area->height, area->x, height, area->width};
}

struct area take_left(struct area *area, int width)
{
    struct area piece = {area->y, area->x, area->height, MAX(0, MIN(width, area->width))};

    area->x += piece.width;
    area->width -= piece.width;
    return piece;
}

struct pen pen_at(struct area area, int row)
{
    bool exists = row >= 0 && row < area.height;

    return (struct pen){.y = area.y + row,
                        .x = area.x,
                        .start = area.x,
                        .end = exists ? area.x + area.width : area.x};
}

/* What the terminal cannot show takes one cell, as a question mark. */
static int cell_width(uint32_t character)
{
    if (character < 0x80)
        return 1;
    return has_unicode ? wcwidth((wchar_t)character) : -1;
}

static void put(struct pen *pen, uint32_t character)
{
    int width = cell_width(character);
    wchar_t shown = width < 0 ? L'?' : (wchar_t)character;

    width = abs(width);
    pen->column += width;
    if (pen->column <= pen->skipped)
        return;

    /* Half of a wide character is a blank. */
    if (pen->column - width < pen->skipped) {
        shown = L' ';
        width = 1;
    }
    if (pen->x + width > pen->end || (width == 0 && pen->x == pen->end)) {
        pen->overflowed |= width > 0;
        return;
    }

    mvaddnwstr(pen->y, pen->x, &shown, 1);
    pen->x += width;
    pen->ends_wide = width ? width > 1 : pen->ends_wide;
}

void pen_bytes(struct pen *pen, enum role role, const char *bytes, size_t length)
{
    use_look(pen, role);

    for (size_t i = 0; i < length && !pen->overflowed;) {
        uint32_t character = 0;

        i += utf8_read(&character, bytes + i, length - i);
        if (character == '\t') {
            for (int left = TAB_STOP - pen->column % TAB_STOP; left > 0; left--)
                put(pen, ' ');
        } else if (is_control(character)) {
            struct buffer name = {0};

            add_control_name(&name, character);
            for (size_t j = 0; j < name.length; j++)
                put(pen, (unsigned char)name.data[j]);
            buffer_free(&name);
        } else if (character != 0xFEFF) {
            put(pen, character);
        }
    }
}

void pen_text(struct pen *pen, enum role role, const char *text)
{
    pen_bytes(pen, role, text, strlen(text));
}

void pen_format(struct pen *pen, enum role role, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = format_text_v(format, arguments);
    va_end(arguments);

    pen_text(pen, role, text);
    free(text);
}

int text_width(const char *bytes, size_t length)
{
    struct pen pen = {.skipped = INT32_MAX};

    pen_bytes(&pen, ROLE_TEXT, bytes, length);
    return pen.column;
}

void pen_tail(struct pen *pen, enum role role, const char *text, int width)
{
    int excess = width_of(text) - width;

    if (excess > 0 && width > 0) {
        pen_text(pen, role, glyph(GLYPH_MORE));
        pen->skipped = pen->column + excess + 1;
    }
    if (width > 0)
        pen_text(pen, role, text);
}

void pen_fill(struct pen *pen, enum role role, const char *cell, int x)
{
    uint32_t character = 0;

    utf8_read(&character, cell, strlen(cell));
    use_look(pen, role);
    pen->skipped = 0;
    while (pen->x < MIN(x, pen->end))
        put(pen, character);
}

void pen_finish(struct pen *pen)
{
    pen->over = ROLE_TEXT;
    pen_fill(pen, ROLE_TEXT, " ", pen->end);

    if (pen->overflowed && pen->end > pen->start) {
        /* ncurses cannot write over the second half of a wide character alone. */
        pen->x = pen->end - 1 - pen->ends_wide;
        pen->overflowed = false;
        pen_fill(pen, ROLE_TEXT, " ", pen->end - 1);
        pen_text(pen, ROLE_DIM, glyph(GLYPH_MORE));
    }
}

void draw_rule(struct area area, const char *title, const char *remark)
{
    struct pen pen = pen_at(area, 0);
    int remark_width = width_of(remark);

    pen_text(&pen, ROLE_BORDER, glyph(GLYPH_ACROSS));
    if (*title) {
        pen_text(&pen, ROLE_TEXT, " ");
        pen_tail(&pen, ROLE_TITLE, title, area.width - 4);
        pen_text(&pen, ROLE_TEXT, " ");
    }

    if (*remark && width_of(title) + remark_width + 7 <= area.width) {
        pen_fill(&pen, ROLE_BORDER, glyph(GLYPH_ACROSS), pen.end - remark_width - 3);
        pen_format(&pen, ROLE_DIM, " %s ", remark);
    }
    pen_fill(&pen, ROLE_BORDER, glyph(GLYPH_ACROSS), pen.end);
}

void draw_border(struct area column)
{
    for (int row = 0; row < column.height; row++) {
        struct pen pen = pen_at(column, row);

        pen_text(&pen, ROLE_BORDER, glyph(GLYPH_DOWN));
    }
}

/* The bytes of a line that go on one row: up to the last space that fits, if there is one. */
static size_t wrap_length(const char *text, size_t length, int width)
{
    size_t fitting = 0;
    size_t after_space = 0;

    for (int used = 0; fitting < length;) {
        uint32_t character = 0;
        size_t size = utf8_read(&character, text + fitting, length - fitting);

        used += text_width(text + fitting, size);
        if (used > width && fitting > 0)
            return character == ' ' || !after_space ? fitting : after_space;

        fitting += size;
        after_space = character == ' ' && used > width / 2 ? fitting : after_space;
    }
    return length;
}

/* The rest of a table's row goes under its last column, or as near to that as it fits. */
static int hanging_indent(const char *text, size_t shown, size_t length, int width)
{
    size_t column = shown;

    while (column >= 2 && !starts_with(text + column - 2, "  "))
        column--;
    if (column < 2 || shown == length)
        return 0;
    return MAX(0, MIN(text_width(text, column), width - text_width(text + shown, length - shown)));
}

int draw_wrapped_from(struct area area, enum role role, const char *text, int skipped, size_t mark,
                      enum role marked)
{
    const char *start = text;
    int row = 0;
    int indent = 0;

    while (*text) {
        size_t line = strcspn(text, "\n");
        size_t length = wrap_length(text, line, area.width);
        struct pen pen = pen_at(area, row++ - skipped);
        size_t plain = MIN(length, mark - MIN(mark, (size_t)(text - start)));

        pen_format(&pen, role, "%*s", indent, "");
        pen_bytes(&pen, role, text, plain);
        pen_bytes(&pen, marked, text + plain, length - plain);
        indent = hanging_indent(text, length, line, area.width);
        text += length + (length == line ? text[length] == '\n' : text[length] == ' ');
    }
    return row;
}

int draw_wrapped(struct area area, enum role role, const char *text, int skipped)
{
    return draw_wrapped_from(area, role, text, skipped, SIZE_MAX, role);
}
