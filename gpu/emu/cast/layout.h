/*
 * Any strided tensor, seen as a stack of sheets of rows and columns. Shared by the CPU and the GPU.
 * Columns are the dimension that is closest together in the output. No block crosses sheets.
 */
#ifndef FP8EMU_LAYOUT_H
#define FP8EMU_LAYOUT_H

#include "rounding.h"

enum {
    LAYOUT_MAX_RANK = 8
};

/* A distance in each of the four things that a cast walks through together. */
struct offset {
    long long input;
    long long output;
    long long scale; /* as a stride, from one block to the next */
    long long index; /* in row-major order, for the noise of stochastic rounding */
};

struct dimension {
    long long size;
    struct offset stride;
};

struct layout {
    struct dimension columns;
    struct dimension rows;
    struct dimension stack[LAYOUT_MAX_RANK]; /* the fastest first */
    long long sheets;
    int rank; /* of `stack` */
};

FP8EMU_INLINE struct offset layout_sheet(const struct layout *layout, long long sheet)
{
    struct offset at = {0, 0, 0, 0};

    for (int i = 0; i < layout->rank; i++) {
        const struct dimension *dimension = &layout->stack[i];
        long long rest = i + 1 < layout->rank ? sheet / dimension->size : 0;
        long long position = sheet - rest * dimension->size;

        at.input += position * dimension->stride.input;
        at.output += position * dimension->stride.output;
        at.scale += position * dimension->stride.scale;
        at.index += position * dimension->stride.index;
        sheet = rest;
    }
    return at;
}

FP8EMU_INLINE long long layout_count(const struct layout *layout)
{
    return layout->sheets * layout->rows.size * layout->columns.size;
}

#endif
