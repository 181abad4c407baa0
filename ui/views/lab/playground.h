/* The Lab's first page: eight bits to flip, and an outlier to drag. */
#ifndef UI_PLAYGROUND_H
#define UI_PLAYGROUND_H

#include "ui/session/actions.h"
#include "ui/terminal/draw.h"

/* Zeroed, it is as it opens. */
struct playground {
    unsigned flipped; /* the bits that differ from the first code */
    int bit;          /* under the cursor, from the left */
    int outlier;      /* its place on the slider */
    bool is_on_slider;
    struct area bits; /* these two are where they were last drawn */
    struct area slider;
};

void playground_draw(struct playground *playground, struct area area);
bool playground_act(struct playground *playground, enum action action);
void playground_click(struct playground *playground, int y, int x);
void playground_drag(struct playground *playground, int x);

#endif
