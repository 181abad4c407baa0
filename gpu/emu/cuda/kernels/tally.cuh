/* Statistics: counted by each thread, gathered in shared memory, and handed in once a block. */
#pragma once

#include "cuda/kernels/team.cuh"
#include "cuda/kernels/tile.cuh"

struct tally {
    unsigned clipped;
    unsigned flushed;
    unsigned masked;
    unsigned nonfinite;
    double squared_values;
    double squared_error;
    float amax;

    /* A part's squares are summed in f32, in a unit near its peak so that they stay in range. */
    float unit;
    float per_unit;
    float part_values;
    float part_error;
};

__shared__ unsigned block_exponents[FP8EMU_BINS];

FP8EMU_INLINE void tally_start()
{
    if (threadIdx.x < FP8EMU_BINS)
        block_exponents[threadIdx.x] = 0;
    __syncthreads();
}

FP8EMU_INLINE void tally_begin_part(tally &tally, const float (&values)[HELD])
{
    float peak = 0.0F;

#pragma unroll
    for (int i = 0; i < HELD; i++)
        peak = fmaxf(peak, fabsf(values[i]));

    unsigned exponent = min(max(fp8emu_bits(peak) >> 23, 1U), 253U);
    tally.amax = fmaxf(tally.amax, peak);
    tally.unit = fp8emu_float(exponent << 23);
    tally.per_unit = fp8emu_float((254 - exponent) << 23);
    tally.part_values = tally.part_error = 0.0F;
}

FP8EMU_INLINE void tally_value(tally &tally, float value, float code, fp8emu_scale scale)
{
    float scaled = value * scale.inverse;
    float size = value * tally.per_unit;
    float error = (code * scale.step - value) * tally.per_unit;

    tally.clipped += fabsf(scaled) > clipping_point(spec.rule.grid);
    tally.flushed += code == 0.0F && value != 0.0F;
    tally.part_values = fmaf(size, size, tally.part_values);
    tally.part_error = fmaf(error, error, tally.part_error);
    if (value != 0.0F)
        atomicAdd(&block_exponents[exponent_bin(scaled)], 1U);
}

FP8EMU_INLINE void tally_end_part(tally &tally)
{
    double squared_unit = (double)tally.unit * tally.unit;

    tally.squared_values += tally.part_values * squared_unit;
    tally.squared_error += tally.part_error * squared_unit;
}

FP8EMU_INLINE void tally_special(tally &tally, float original, float mask)
{
    tally.masked += is_mask(original, mask);
    tally.nonfinite +=
        !is_mask(original, mask) && !(fabsf(original) < fp8emu_float(FP8EMU_INFINITY));
}

template <typename Total, typename Share> FP8EMU_INLINE void hand_in(Total *total, Share share)
{
    share = sum_across<THREADS, THREADS - 1>(share);
    if (threadIdx.x == 0 && share != 0)
        atomicAdd(total, (Total)share);
}

FP8EMU_INLINE void tally_hand_in(const tally &tally, fp8emu_statistics *total, long long count)
{
    float amax = greatest_across<THREADS, THREADS - 1>(tally.amax);

    hand_in(&total->clipped, tally.clipped);
    hand_in(&total->flushed, tally.flushed);
    hand_in(&total->masked, tally.masked);
    hand_in(&total->nonfinite, tally.nonfinite);
    hand_in(&total->squared_values, tally.squared_values);
    hand_in(&total->squared_error, tally.squared_error);

    if (threadIdx.x < FP8EMU_BINS && block_exponents[threadIdx.x])
        atomicAdd(&total->exponents[threadIdx.x], (unsigned long long)block_exponents[threadIdx.x]);
    if (threadIdx.x == 0)
        atomicMax((unsigned *)&total->amax, fp8emu_bits(amax));
    if (threadIdx.x == 0 && blockIdx.x == 0)
        atomicAdd(&total->count, (unsigned long long)count);
}
