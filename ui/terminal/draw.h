/* Drawing. All text goes through pen_bytes, which cuts by display cell and defuses controls. */
#ifndef UI_DRAW_H
#define UI_DRAW_H

#include "theme.h"

struct area {
    int y;
    int x;
    int height;
    int width;
};

/* Writes along one row. */
struct pen {
    int y;
    int x;
    int start;
    int end;         /* the first column that it may not touch */
    int column;      /* in the text, which may be ahead of the screen */
    int skipped;     /* columns of text that lie off to the left */
    enum role under; /* shows wherever a role sets nothing of its own */
    enum role over;  /* laid on top of every role; ROLE_TEXT for none */
    bool overflowed;
    bool ends_wide; /* the last character that it drew takes two cells */
};

enum glyph {
    GLYPH_ACROSS,
    GLYPH_DOWN,
    GLYPH_OPEN,
    GLYPH_FOLDED,
    GLYPH_MORE,
    GLYPH_DOT,
    GLYPH_DONE,
    GLYPH_TO_DO,
    GLYPH_HERE,
    GLYPH_CURSOR_ON,
    GLYPH_CURSOR_OFF,
    GLYPH_NEWLINE,
};

/* Call once the terminal is open, and whenever the theme has changed. */
void draw_set_theme(const struct theme *theme, bool unicode);

/* Returns the whole screen, blank. */
struct area draw_begin(void);

/* These texts last until the frame ends, so drawing frees none. The first takes one over. */
const char *for_frame(char *text);
PRINTF_LIKE(1) const char *frame_text(const char *format, ...);

/* Sends what has changed. The cursor is shown only if `cursor` is given. */
void draw_end(const struct pen *cursor);

const char *glyph(enum glyph glyph);

/* A cell that is filled from below by this share of its height. Only 0 leaves it empty. */
const char *glyph_filled(double share);

enum {
    SHADE_COUNT = 4
};

/* From the faintest, at 0. */
const char *glyph_shade(int level);

/* These cut a piece off `area`, and return it. */
struct area take_top(struct area *area, int height);
struct area take_bottom(struct area *area, int height);
struct area take_left(struct area *area, int width);

static inline bool area_holds(struct area area, int y, int x)
{
    return y >= area.y && y < area.y + area.height && x >= area.x && x < area.x + area.width;
}

/* A pen for a row that the area lacks draws nothing. */
struct pen pen_at(struct area area, int row);

void pen_bytes(struct pen *pen, enum role role, const char *bytes, size_t length);
void pen_text(struct pen *pen, enum role role, const char *text);
PRINTF_LIKE(3) void pen_format(struct pen *pen, enum role role, const char *format, ...);

/* Keeps the end of the text, if it must be cut to `width` cells. */
void pen_tail(struct pen *pen, enum role role, const char *text, int width);

/* Repeats a one-cell text up to a column of the screen. */
void pen_fill(struct pen *pen, enum role role, const char *cell, int x);

/* Blanks the rest of the row, or marks that it was cut short. */
void pen_finish(struct pen *pen);

/* A horizontal line with a title at its left and a remark at its right. Either may be empty. */
void draw_rule(struct area area, const char *title, const char *remark);

/* A vertical line. */
void draw_border(struct area column);

int text_width(const char *bytes, size_t length);

static inline int width_of(const char *text)
{
    return text_width(text, strlen(text));
}

/* Draws text with its lines wrapped, from row `skipped` on. Returns how many rows it has in all. */
int draw_wrapped(struct area area, enum role role, const char *text, int skipped);

/* The same, with all from the byte `mark` on in another role. */
int draw_wrapped_from(struct area area, enum role role, const char *text, int skipped, size_t mark,
                      enum role marked);

#endif
