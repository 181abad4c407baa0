/*
 * The rounding arithmetic, compiled unchanged for the CPU (as C) and the GPU (as CUDA).
 * It needs no other header and no library, so your own kernels can include it:
 *
 *     struct fp8emu_rule rule = {FP8EMU_E4M3, FP8EMU_ROUND_EVEN, 0, 0};
 *     y[i] = fp8emu_round(x[i], rule, 0);
 *
 * A format cuts each binade, the stretch from one power of two to the next, into equal steps.
 * With two mantissa bits there are four, and below the least normal they simply carry on:
 *
 *     0 . . . | . . . |   .   .   .   |       .       .       .       |
 *             ^ least normal          ^ the binade of x   ^ x is 6.5 steps
 *
 * So to round is to count steps, make the count whole, and multiply back. Each product on the way
 * is by a power of two, and exact. Do not compile it with -ffast-math or --use_fast_math.
 */
#ifndef FP8EMU_ROUNDING_H
#define FP8EMU_ROUNDING_H

#if defined(__CUDACC_RTC__)
#define FP8EMU_INLINE static __device__ __forceinline__
#elif defined(__CUDACC__)
#define FP8EMU_INLINE static __host__ __device__ __forceinline__
#else
#include <stdbool.h>
#define FP8EMU_INLINE static inline __attribute__((always_inline, unused))
#endif

/* An f32 is  s eeeeeeee mmmmmmmmmmmmmmmmmmmmmmm  with a bias of 127. */
#define FP8EMU_SIGN 0x80000000U
#define FP8EMU_INFINITY 0x7F800000U /* also the mask of the exponent */
#define FP8EMU_NAN 0x7FFFFFFFU
#define FP8EMU_F32_MAX 0x7F7FFFFFU

/* The codes that a format gives up for things that are not numbers. */
enum fp8emu_specials {
    FP8EMU_ALL_FINITE,
    FP8EMU_NAN_ONLY,  /* the top code is NaN */
    FP8EMU_FNUZ,      /* the code of negative zero is NaN */
    FP8EMU_IEEE,      /* the top binade holds infinity and NaNs */
    FP8EMU_SYMMETRIC, /* all finite, in an integer format that does not use its lowest code */
};

/*
 * The values that a format can hold. An integer format has no exponent bits: all its values are
 * subnormals, one apart, and the negative ones reach one further than the positive ones, unless it
 * is symmetric.
 */
struct fp8emu_grid {
    int exponent_bits;
    int mantissa_bits;
    int bias;
    int specials;
};

/* clang-format off */
#define FP8EMU_E4M3 {4, 3, 7, FP8EMU_NAN_ONLY}
#define FP8EMU_E5M2 {5, 2, 15, FP8EMU_IEEE}
#define FP8EMU_FP16 {5, 10, 15, FP8EMU_IEEE}
#define FP8EMU_BFLOAT16 {8, 7, 127, FP8EMU_IEEE}
#define FP8EMU_INT8 {0, 7, -6, FP8EMU_ALL_FINITE}
#define FP8EMU_INT8_SYMMETRIC {0, 7, -6, FP8EMU_SYMMETRIC}
#define FP8EMU_INT4 {0, 3, -2, FP8EMU_ALL_FINITE}
/* clang-format on */

/* The first five round to nearest, and differ in where a tie goes. */
enum fp8emu_rounding {
    FP8EMU_ROUND_EVEN,
    FP8EMU_ROUND_AWAY,
    FP8EMU_ROUND_ZERO,
    FP8EMU_ROUND_UP,
    FP8EMU_ROUND_DOWN,
    FP8EMU_ROUND_TRUNC,
    FP8EMU_ROUND_STOCHASTIC,
};

struct fp8emu_rule {
    struct fp8emu_grid grid;
    int rounding;
    int overflows; /* to infinity, or else NaN, where the format has one; 0 saturates */
    int flushes;   /* subnormal results to zero */
};

union fp8emu_word {
    float value;
    unsigned bits;
};

FP8EMU_INLINE unsigned fp8emu_bits(float value)
{
    union fp8emu_word word;
    word.value = value;
    return word.bits;
}

FP8EMU_INLINE float fp8emu_float(unsigned bits)
{
    union fp8emu_word word;
    word.bits = bits;
    return word.value;
}

/* For exponents from -126 to 127. */
FP8EMU_INLINE float fp8emu_power(int exponent)
{
    return fp8emu_float((unsigned)(127 + exponent) << 23);
}

/* Each of these three is one instruction, when spelled the way that its compiler expects. */
#ifdef __CUDA_ARCH__
#define fp8emu_magnitude fabsf
#define fp8emu_least fminf
#define fp8emu_greatest fmaxf
#else
FP8EMU_INLINE float fp8emu_magnitude(float value)
{
    return fp8emu_float(fp8emu_bits(value) & ~FP8EMU_SIGN);
}

FP8EMU_INLINE float fp8emu_least(float a, float b)
{
    return a < b ? a : b;
}

FP8EMU_INLINE float fp8emu_greatest(float a, float b)
{
    return a > b ? a : b;
}
#endif

FP8EMU_INLINE bool fp8emu_is_nan(float value)
{
    return (int)(fp8emu_bits(value) & ~FP8EMU_SIGN) > (int)FP8EMU_INFINITY;
}

/* The greatest power of two that is not above a value's magnitude; 0 below f32's normal range. */
FP8EMU_INLINE float fp8emu_binade(float value)
{
    return fp8emu_float(fp8emu_bits(value) & FP8EMU_INFINITY);
}

FP8EMU_INLINE bool fp8emu_is_integer(struct fp8emu_grid grid)
{
    return grid.exponent_bits == 0;
}

FP8EMU_INLINE bool fp8emu_has_nan(struct fp8emu_grid grid)
{
    return grid.specials != FP8EMU_ALL_FINITE && grid.specials != FP8EMU_SYMMETRIC;
}

/* Whether it reaches down to -128 or -8, one further than it reaches up. */
FP8EMU_INLINE bool fp8emu_is_lopsided(struct fp8emu_grid grid)
{
    return fp8emu_is_integer(grid) && grid.specials != FP8EMU_SYMMETRIC;
}

FP8EMU_INLINE float fp8emu_least_normal(struct fp8emu_grid grid)
{
    return fp8emu_power(1 - grid.bias);
}

FP8EMU_INLINE float fp8emu_least_subnormal(struct fp8emu_grid grid)
{
    return fp8emu_least_normal(grid) * fp8emu_power(-grid.mantissa_bits);
}

FP8EMU_INLINE float fp8emu_max(struct fp8emu_grid grid)
{
    int exponent = (1 << grid.exponent_bits) - 1 - (grid.specials == FP8EMU_IEEE) - grid.bias;
    int mantissa = (1 << grid.mantissa_bits) - 1 - (grid.specials == FP8EMU_NAN_ONLY);

    if (fp8emu_is_integer(grid))
        return (float)mantissa;
    return fp8emu_float((unsigned)((127 + exponent) << 23 | mantissa << (23 - grid.mantissa_bits)));
}

/* A rule, worked out into the numbers that rounding needs. */
struct fp8emu_rounder {
    int rounding;
    float limit; /* magnitudes are cut to it first */
    float negative_limit;
    float least_normal;
    float half_steps; /* in a binade */
    float step;       /* as a share of its binade */

    /* A magnitude grows when it is more than this share of the way to the next step. */
    float positive_threshold;
    float negative_threshold;

    /* As bits: results above `top` become `beyond`, and those below `bottom` become zero. */
    unsigned top;
    unsigned beyond;
    unsigned bottom;
    unsigned zero_sign;
};

FP8EMU_INLINE struct fp8emu_rounder fp8emu_rounder_for(struct fp8emu_rule rule)
{
    struct fp8emu_grid grid = rule.grid;
    bool overflows = rule.overflows && grid.specials != FP8EMU_ALL_FINITE;
    bool is_away = rule.rounding == FP8EMU_ROUND_AWAY;
    float usual = rule.rounding == FP8EMU_ROUND_TRUNC ? 1.0F : 0.5F;
    float ties_grow = fp8emu_float(fp8emu_bits(0.5F) - 1);
    struct fp8emu_rounder rounder;

    rounder.rounding = rule.rounding;
    rounder.limit = overflows ? fp8emu_float(FP8EMU_F32_MAX) : fp8emu_max(grid);
    rounder.least_normal = fp8emu_least_normal(grid);
    rounder.half_steps = fp8emu_power(grid.mantissa_bits - 1);
    rounder.negative_limit = fp8emu_is_lopsided(grid)
                                 ? fp8emu_greatest(rounder.limit, fp8emu_least_normal(grid))
                                 : rounder.limit;
    rounder.step = fp8emu_power(-grid.mantissa_bits);

    rounder.positive_threshold = is_away || rule.rounding == FP8EMU_ROUND_UP ? ties_grow : usual;
    rounder.negative_threshold = is_away || rule.rounding == FP8EMU_ROUND_DOWN ? ties_grow : usual;

    rounder.top = overflows ? fp8emu_bits(fp8emu_max(grid)) : ~0U;
    rounder.beyond = grid.specials == FP8EMU_IEEE ? FP8EMU_INFINITY : FP8EMU_NAN;
    rounder.bottom =
        rule.flushes && !fp8emu_is_integer(grid) ? fp8emu_bits(rounder.least_normal) : 0;
    rounder.zero_sign = grid.specials == FP8EMU_FNUZ || fp8emu_is_integer(grid) ? 0 : FP8EMU_SIGN;
    return rounder;
}

/* From 2^23 on an f32 has no fraction, so adding it rounds to a whole number, with ties to even. */
FP8EMU_INLINE float fp8emu_whole(float steps, int rounding, float threshold)
{
    float even = (steps + 8388608.0F) - 8388608.0F;
    float below = even > steps ? even - 1.0F : even;

    if (rounding == FP8EMU_ROUND_EVEN)
        return even;
    return steps - below > threshold ? below + 1.0F : below;
}

FP8EMU_INLINE float fp8emu_round_by(float value, struct fp8emu_rounder rounder, unsigned noise)
{
    float threshold = value < 0.0F ? rounder.negative_threshold : rounder.positive_threshold;
    if (rounder.rounding == FP8EMU_ROUND_STOCHASTIC)
        threshold = fp8emu_float(fp8emu_bits(1.0F) | noise >> 9) - 1.0F;

    float magnitude = fp8emu_least(fp8emu_magnitude(value),
                                   value < 0.0F ? rounder.negative_limit : rounder.limit);
    float binade = fp8emu_greatest(fp8emu_binade(magnitude), rounder.least_normal);
    float two_over_binade = fp8emu_float(FP8EMU_INFINITY - fp8emu_bits(binade));
    float steps = magnitude * two_over_binade * rounder.half_steps;
    float rounded = fp8emu_whole(steps, rounder.rounding, threshold) * rounder.step * binade;

    unsigned bits = fp8emu_bits(rounded);
    bits = bits > rounder.top ? rounder.beyond : bits;
    bits = bits < rounder.bottom ? 0 : bits;
    return fp8emu_float(bits | (fp8emu_bits(value) & (bits ? FP8EMU_SIGN : rounder.zero_sign)));
}

/* Rounds anything but a NaN. `noise` is 32 random bits, read by stochastic rounding alone. */
FP8EMU_INLINE float fp8emu_round(float value, struct fp8emu_rule rule, unsigned noise)
{
    return fp8emu_round_by(value, fp8emu_rounder_for(rule), noise);
}

/* Names one stream of noise. Different seeds or draws give unrelated streams. */
FP8EMU_INLINE unsigned long long fp8emu_noise_key(unsigned long long seed, unsigned long long draw)
{
    unsigned long long key = seed * 0xD1342543DE82EF95ULL + (draw + 1) * 0x9E3779B97F4A7C15ULL;

    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ULL;
    key = (key ^ key >> 27) * 0x94D049BB133111EBULL;
    return key ^ key >> 31;
}

/* A hash of the element's index, so no order of work and no count of threads can change it. */
FP8EMU_INLINE unsigned fp8emu_noise(unsigned long long key, unsigned index)
{
    unsigned noise = index * 0x9E3779B1U + (unsigned)key;

    noise = (noise ^ noise >> 16 ^ (unsigned)(key >> 32)) * 0x85EBCA6BU;
    return (noise ^ noise >> 13) * 0xC2B2AE35U;
}

#endif
