/* One thread's share of a cast's statistics. */
#ifndef FP8EMU_TALLY_H
#define FP8EMU_TALLY_H

#include "cpu/path.h"
#include "stages.h"

enum {
    TALLY_LANES = 8, /* separate sums, so that one addition need not wait for the last */
    ZERO_BIN = FP8EMU_BINS,
};

struct tally {
    struct fp8emu_statistics counts;
    double squared_values[TALLY_LANES];
    double squared_error[TALLY_LANES];
    unsigned long long exponents[TALLY_LANES][FP8EMU_BINS + 1];
};

static void tally_specials(struct tally *tally, const float *originals, int count, float mask)
{
    int masked = 0;
    int nonfinite = 0;

    for (int i = 0; i < count; i++) {
        bool is_finite = magnitude_bits(originals[i]) < (int)FP8EMU_INFINITY;

        masked += is_mask(originals[i], mask);
        nonfinite += !is_finite & !is_mask(originals[i], mask);
    }
    tally->counts.masked += (unsigned)masked;
    tally->counts.nonfinite += (unsigned)nonfinite;
}

FP8EMU_INLINE void add_squares(double sums[TALLY_LANES], const float *values, int count)
{
    int whole = count - count % TALLY_LANES;

    for (int start = 0; start < whole; start += TALLY_LANES)
        for (int i = 0; i < TALLY_LANES; i++)
            sums[i] += (double)values[start + i] * values[start + i];
    for (int i = whole; i < count; i++)
        sums[0] += (double)values[i] * values[i];
}

static void tally_run(struct tally *restrict tally, const float *values, const float *codes,
                      const float *steps, const float *inverses, int count, float clipping)
{
    float errors[WIDEST_RUN];
    int bins[WIDEST_RUN];
    int clipped = 0;
    int flushed = 0;

    for (int i = 0; i < count; i++) {
        float scaled = values[i] * inverses[i];

        errors[i] = codes[i] * steps[i] - values[i];
        bins[i] = values[i] == 0.0F ? ZERO_BIN : exponent_bin(scaled);
        clipped += fp8emu_magnitude(scaled) > clipping;
        flushed += (codes[i] == 0.0F) & (values[i] != 0.0F);
    }

    for (int i = 0; i < count; i++)
        tally->exponents[i % TALLY_LANES][bins[i]]++;
    add_squares(tally->squared_values, values, count);
    add_squares(tally->squared_error, errors, count);
    tally->counts.clipped += (unsigned)clipped;
    tally->counts.flushed += (unsigned)flushed;
    tally->counts.amax = fp8emu_greatest(tally->counts.amax, find_peak(values, count));
}

static void tally_hand_in(const struct tally *tally, struct fp8emu_statistics *total)
{
    total->clipped += tally->counts.clipped;
    total->flushed += tally->counts.flushed;
    total->masked += tally->counts.masked;
    total->nonfinite += tally->counts.nonfinite;
    total->amax = fp8emu_greatest(total->amax, tally->counts.amax);

    for (int lane = 0; lane < TALLY_LANES; lane++) {
        total->squared_values += tally->squared_values[lane];
        total->squared_error += tally->squared_error[lane];
        for (int bin = 0; bin < FP8EMU_BINS; bin++)
            total->exponents[bin] += tally->exponents[lane][bin];
    }
}

#endif
