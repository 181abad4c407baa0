/* The lesson itself. */
#ifndef UI_TOUR_STEPS_H
#define UI_TOUR_STEPS_H

#include "app.h"

/* In a text, {NAME} is the key of that action or a figure, and {guess} says how the guess was. */
struct step {
    const char *text;
    const char *choices;                          /* of a guess, which ends the step; or NULL */
    bool (*is_done)(const struct app *app);       /* NULL for a guess, and for the last step */
    int (*answer)(const struct session *session); /* to the last guess, as it was measured */
};

enum {
    STEP_COUNT = 13
};

extern const struct step steps[STEP_COUNT];

void describe_figure(struct buffer *out, const struct session *session, const char *name);

#endif
