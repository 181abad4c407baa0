/* A patch as the lines that the diff shows. */
#ifndef UI_DIFF_LINES_H
#define UI_DIFF_LINES_H

#include "core/patch/patch.h"

enum diff_line_type {
    LINE_FILE,
    LINE_HUNK,
    LINE_CONTEXT,
    LINE_REMOVED,
    LINE_ADDED,
};

struct diff_line {
    const struct change *change;
    const char *text; /* without its sign or line end */
    uint32_t length;
    uint32_t old_line; /* for an added line, that of the line that it replaces or precedes */
    uint32_t new_line;
    int32_t partner; /* the distance to the line that it replaces or is replaced by, or 0 */
    enum diff_line_type type;
};

typedef LIST(struct diff_line) diff_line_list;

/* The lines point into the patch. */
void diff_lines_build(diff_line_list *out, const struct patch *patch);

#endif
