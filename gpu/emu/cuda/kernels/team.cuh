/* How the threads of a block pass values to each other. All of them must make each call. */
#pragma once

#include "cuda/geometry.h"
#include "rounding.h"

constexpr unsigned WHOLE_WARP = 0xFFFFFFFFU;

/* The value of the thread whose number differs from this one's in the bit PARTNER. */
template <int THREADS, int PARTNER> FP8EMU_INLINE float exchange(float value)
{
    if constexpr (PARTNER < WARP) {
        return __shfl_xor_sync(WHOLE_WARP, value, PARTNER);
    } else {
        __shared__ float board[THREADS];

        __syncthreads();
        board[threadIdx.x] = value;
        __syncthreads();
        return board[threadIdx.x ^ PARTNER];
    }
}

/* Combines the values of all threads whose numbers differ only in BITS, and gives it to each. */
template <int THREADS, int BITS, typename Value, typename Combine>
FP8EMU_INLINE Value combine_across(Value value, Combine combine)
{
    constexpr int warps = BITS & -WARP;

#pragma unroll
    for (int bit = 1; bit < WARP; bit *= 2)
        if (BITS & bit)
            value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, bit));

    if constexpr (warps != 0) {
        __shared__ Value board[THREADS];
        constexpr int step = warps & -warps;
        int first = threadIdx.x & ~warps;

        __syncthreads();
        board[threadIdx.x] = value;
        __syncthreads();

        value = board[first];
#pragma unroll
        for (int other = step; other <= warps; other += step)
            if ((other & warps) == other)
                value = combine(value, board[first + other]);
    }
    return value;
}

template <int THREADS, int BITS> FP8EMU_INLINE float greatest_across(float value)
{
    return combine_across<THREADS, BITS>(value, [](float a, float b) { return fmaxf(a, b); });
}

template <int THREADS, int BITS, typename Value> FP8EMU_INLINE Value sum_across(Value value)
{
    return combine_across<THREADS, BITS>(value, [](Value a, Value b) { return a + b; });
}
