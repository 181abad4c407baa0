/*
 * Any strided tensor, seen as lines of `width` elements. Shared by the CPU and the GPU.
 * A line runs along the dimension that is closest together in the output.
 */
#ifndef FP8EMU_LAYOUT_H
#define FP8EMU_LAYOUT_H

#ifndef __CUDACC__
#include "rounding.h"
#endif

#define LAYOUT_MAX_RANK 8

/* Which elements share a scale. */
enum sharing {
    SHARE_NOTHING, /* unscaled */
    SHARE_TENSOR,
    SHARE_LINE,
    SHARE_COLUMN, /* those in one column of a sheet: a run of outer[0].size lines */
};

/* A distance in elements, in the input and in the output. */
struct offset {
    long long input;
    long long output;
};

struct dimension {
    long long size;
    struct offset stride;
};

struct layout {
    struct dimension line;
    struct dimension outer[LAYOUT_MAX_RANK]; /* the fastest first */
    long long lines;
    int rank; /* of `outer`; at least 1 */
};

FP8EMU_INLINE struct offset layout_locate(const struct layout *layout, long long line,
                                          long long column)
{
    struct offset at = {column * layout->line.stride.input, column * layout->line.stride.output};

    for (int i = 0; i < LAYOUT_MAX_RANK && i < layout->rank; i++) {
        long long rest = i + 1 < layout->rank ? line / layout->outer[i].size : 0;
        long long index = line - rest * layout->outer[i].size;

        at.input += index * layout->outer[i].stride.input;
        at.output += index * layout->outer[i].stride.output;
        line = rest;
    }
    return at;
}

#endif
