/* One line of source, in syntax colours. */
#ifndef UI_CODE_H
#define UI_CODE_H

#include "ui/terminal/draw.h"

struct code {
    const char *text;
    size_t length;
    const uint8_t *tokens; /* an enum token for each byte, or NULL */
    const uint8_t *marks;  /* an enum role for each byte, laid over its colour; or NULL */
};

void draw_code(struct pen *pen, struct code code);

#endif
