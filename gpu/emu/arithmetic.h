/* Small sums on counts and sizes. */
#ifndef FP8EMU_ARITHMETIC_H
#define FP8EMU_ARITHMETIC_H

#include "rounding.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

FP8EMU_INLINE long long smaller(long long a, long long b)
{
    return a < b ? a : b;
}

FP8EMU_INLINE long long larger(long long a, long long b)
{
    return a > b ? a : b;
}

FP8EMU_INLINE long long divide_up(long long count, long long size)
{
    return (count + size - 1) / size;
}

#endif
