/* --tour: a lesson on the demo, in the real views. Each step waits for the user to have done it. */
#ifndef UI_TOUR_H
#define UI_TOUR_H

#include "ui/terminal/draw.h"

struct app;

struct tour {
    bool is_on;
    size_t step;
    char *text; /* of that step, with the figures from when it began; or NULL */
    char guess; /* the last: 'a', 'b' or 'c' */
};

/* Moves on past each step that is done. */
void tour_follow(struct app *app);

/* Whether it has taken the key, as it does while it waits for a guess. */
bool tour_takes(struct app *app, int key);

/* Takes its rows from the top of the area. */
void tour_draw(const struct app *app, struct area *area);

#endif
