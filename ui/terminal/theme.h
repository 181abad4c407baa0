/* Themes: how each role on the screen looks. docs/workbench.md describes the files. */
#ifndef UI_THEME_H
#define UI_THEME_H

#include "rewrite/base/memory.h"

#define EACH_ROLE(X)                                                                               \
    X(TEXT)                                                                                        \
    X(DIM)                                                                                         \
    X(TITLE)                                                                                       \
    X(BAR)                                                                                         \
    X(TAB) X(CURSOR) X(RANGE) X(KEY) X(BORDER) X(ON) X(SITE) X(MATCH) X(GOOD) X(WARNING) X(ERROR)  \
        X(ADDED) X(REMOVED) X(ADDED_WORD) X(REMOVED_WORD) X(FILE) X(HUNK) X(KEYWORD) X(STRING)     \
            X(NUMBER) X(COMMENT) X(FUNCTION) X(TYPE) X(OPERATOR)

enum role {
#define AS_ENUM(name) ROLE_##name,
    EACH_ROLE(AS_ENUM)
#undef AS_ENUM
    ROLE_COUNT,
};

enum {
    COLOUR_INHERITED = -2,
    COLOUR_DEFAULT = -1, /* the terminal's own; others are numbers of the 256-colour palette */
};

enum emphasis {
    EMPHASIS_BOLD = 1,
    EMPHASIS_DIM = 2,
    EMPHASIS_UNDERLINE = 4,
    EMPHASIS_REVERSE = 8,
    EMPHASIS_ITALIC = 16,
};

struct look {
    int ink;
    int paper;
    unsigned emphasis;
};

struct theme {
    char *name;
    struct look looks[ROLE_COUNT];
};

/*
 * Replaces the theme with the user's file of that name, or else with the built-in one. What a file
 * leaves out or gets wrong stays as in the default theme, and mistakes are added to `notices`.
 */
int theme_load(struct theme *theme, text_list *notices, const char *name);

void theme_names(text_list *out);

/* The nearest colour on a terminal that has only so many. */
int reduce_colour(int colour, int colour_count);

#endif
