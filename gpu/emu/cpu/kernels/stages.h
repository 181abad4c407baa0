/* The stages of a cast, each as a loop over dense f32. */
#ifndef FP8EMU_STAGES_H
#define FP8EMU_STAGES_H

#include "cast/spec.h"

/* Magnitudes are compared as integers, which keeps their order and puts NaNs on top. */
FP8EMU_INLINE int magnitude_bits(float value)
{
    return (int)(fp8emu_bits(value) & ~FP8EMU_SIGN);
}

FP8EMU_INLINE float find_peak(const float *values, int count)
{
    int peak = 0;

    for (int i = 0; i < count; i++)
        peak = magnitude_bits(values[i]) > peak ? magnitude_bits(values[i]) : peak;
    return fp8emu_float((unsigned)peak);
}

/* Raises each of `peaks` to the greatest magnitude among its `block` values. */
static void raise_peaks(float *restrict peaks, const float *restrict values, int count, int block)
{
    if (block == 1) {
        for (int i = 0; i < count; i++)
            peaks[i] = fp8emu_greatest(peaks[i], fp8emu_magnitude(values[i]));
        return;
    }

    for (int i = 0; i < count; i += block, peaks++)
        *peaks = fp8emu_greatest(*peaks, find_peak(values + i, (int)smaller(block, count - i)));
}

static void zero_specials(float *values, int count, float floor, float ceiling)
{
    for (int i = 0; i < count; i++)
        values[i] = is_ordinary(values[i], floor, ceiling) ? values[i] : 0.0F;
}

/* One stage of the fast Hadamard transform: sums and differences of values `span` apart. */
FP8EMU_INLINE void butterflies(float *values, int count, int span)
{
    for (int start = 0; start < count; start += 2 * span) {
        float *restrict low = values + start;
        float *restrict high = values + start + span;

        for (int i = 0; i < span; i++) {
            float sum = low[i] + high[i];

            high[i] = low[i] - high[i];
            low[i] = sum;
        }
    }
}

/* Stages from `span` up to but not including `end`. Short ones are vectorised as constants only. */
static void transform(float *values, int count, int span, int end)
{
    for (; span < end; span *= 2) {
        if (span == 1)
            butterflies(values, count, 1);
        else if (span == 2)
            butterflies(values, count, 2);
        else if (span == 4)
            butterflies(values, count, 4);
        else if (span == 8)
            butterflies(values, count, 8);
        else
            butterflies(values, count, span);
    }
}

static void multiply_each(float *restrict out, const float *restrict values,
                          const float *restrict factors, int count)
{
    for (int i = 0; i < count; i++)
        out[i] = values[i] * factors[i];
}

/* Where the noise of a run comes from. */
struct noise {
    unsigned long long key;
    unsigned index;
    unsigned stride;
};

FP8EMU_INLINE void round_with(float *restrict codes, const float *restrict values,
                              const float *restrict inverses, int count, struct fp8emu_rule rule,
                              struct noise noise)
{
    for (int i = 0; i < count; i++)
        codes[i] = fp8emu_round(values[i] * inverses[i], rule,
                                fp8emu_noise(noise.key, noise.index + (unsigned)i * noise.stride));
}

/* The common rules are spelled out as constants, so that their loops leave the rest out. */
static void round_run(float *codes, const float *values, const float *inverses, int count,
                      struct fp8emu_rule rule, struct noise noise)
{
    bool is_plain = !rule.overflows && !rule.flushes && rule.grid.specials != FP8EMU_FNUZ;
    struct fp8emu_rule even = {rule.grid, FP8EMU_ROUND_EVEN, 0, 0};
    struct fp8emu_rule stochastic = {rule.grid, FP8EMU_ROUND_STOCHASTIC, 0, 0};

    if (is_plain && rule.rounding == FP8EMU_ROUND_EVEN)
        round_with(codes, values, inverses, count, even, noise);
    else if (is_plain && rule.rounding == FP8EMU_ROUND_STOCHASTIC)
        round_with(codes, values, inverses, count, stochastic, noise);
    else
        round_with(codes, values, inverses, count, rule, noise);
}

static void mend_run(float *restrict results, const float *restrict originals, int count,
                     struct cast_spec spec, const struct cast_shape *shape)
{
    float floor = shape->floor;
    float ceiling = shape->ceiling;

    for (int i = 0; i < count; i++) {
        float special =
            spec.input == spec.output ? originals[i] : mend_special(originals[i], &spec);

        results[i] =
            is_ordinary(originals[i], floor, ceiling) ? mend_ordinary(results[i], &spec) : special;
    }
}

#endif
