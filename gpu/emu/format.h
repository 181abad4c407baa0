/* The table of number formats. */
#ifndef FP8EMU_FORMAT_H
#define FP8EMU_FORMAT_H

#include "rounding.h"

enum specials {
    SPECIALS_NONE,
    SPECIALS_NAN,  /* a NaN, but no infinity */
    SPECIALS_FNUZ, /* the code of negative zero is the NaN */
    SPECIALS_IEEE,
};

enum {
    FORMAT_NAMES = 4
};

struct format {
    const char *names[FORMAT_NAMES]; /* the canonical one first */
    int mantissa_bits;
    int bias;
    float max;
    enum specials specials;
};

/* Ends with a row that has no name. */
extern const struct format formats[];

struct fp8emu_grid format_grid(const struct format *format, bool saturate);

#endif
