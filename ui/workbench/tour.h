/* --tour: a lesson on the demo, in the real views. Each step waits for the user to have done it. */
#ifndef UI_TOUR_H
#define UI_TOUR_H

#include "ui/terminal/draw.h"

struct app;

struct tour {
    bool is_on;
    size_t step;
    double deltas[3]; /* in percent: of one swap, of the poor recipe, and once it is mended */
};

/* Moves on past each step that is done. */
void tour_follow(struct app *app);

/* Takes its rows from the top of the area. */
void tour_draw(const struct app *app, struct area *area);

#endif
