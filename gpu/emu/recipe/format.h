/* The table of number formats. */
#ifndef FP8EMU_FORMAT_H
#define FP8EMU_FORMAT_H

#include "rounding.h"
#include "words.h"

enum {
    FORMAT_NAMES = 4,
    FORMAT_NONE = 0, /* the row that leaves a tensor alone */
};

struct format {
    const char *names[FORMAT_NAMES]; /* the canonical one first */
    struct fp8emu_grid grid;
    const char *help;
};

/* Ends with a row that has no name. */
extern const struct format formats[];

/* The row that has the word as a name, or -1. */
int format_look_up(struct lookup *lookup);

static inline int grid_bits(struct fp8emu_grid grid)
{
    return 1 + grid.exponent_bits + grid.mantissa_bits;
}

#endif
