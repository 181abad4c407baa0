/*
 * The rounding arithmetic, compiled unchanged for the CPU (as C) and the GPU (as CUDA).
 *
 * Everything works on f32 values:
 *
 *     s eeeeeeee mmm mmmmmmmmmmmmmmmmmmmm
 *                ^^^ ^^^^^^^^^^^^^^^^^^^^
 *               kept  dropped, for a format with three mantissa bits
 *
 * Compile without fused multiply-adds (-ffp-contract=off, --fmad=false), or results differ.
 */
#ifndef FP8EMU_ROUNDING_H
#define FP8EMU_ROUNDING_H

#ifdef __CUDACC__
#define FP8EMU_INLINE static __device__ __forceinline__
#else
#include <stdbool.h>
#define FP8EMU_INLINE static inline __attribute__((always_inline))
#endif

#define FP8EMU_SIGN 0x80000000U
#define FP8EMU_INFINITY 0x7F800000U
#define FP8EMU_NAN 0x7FFFFFFFU
#define FP8EMU_F32_MAX 0x7F7FFFFFU
#define FP8EMU_F32_MIN_NORMAL 0x00800000U

/* The values that a format can hold. */
struct fp8emu_grid {
    int mantissa_bits;
    int min_exponent; /* of a normal number */
    float max;
    unsigned beyond;    /* the f32 bits of what a magnitude above `max` becomes */
    unsigned zero_sign; /* FP8EMU_SIGN, or 0 where the format has no negative zero */
};

/* A value is stored as round(value * inverse), and stands for that code times `step`. */
struct fp8emu_scale {
    float step;
    float inverse;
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

FP8EMU_INLINE float fp8emu_magnitude(float value)
{
    return fp8emu_float(fp8emu_bits(value) & ~FP8EMU_SIGN);
}

/*
 * Clears the low bits, rounding to nearest with ties to even. Just under half a step is added,
 * and the last kept bit makes up the rest; a carry runs on into the exponent, as it should.
 */
FP8EMU_INLINE unsigned fp8emu_drop_bits(unsigned bits, int dropped)
{
    unsigned step = 1U << dropped;
    unsigned odd = (bits >> dropped) & 1U;

    return (bits + step / 2 - 1 + odd) & ~(step - 1);
}

/* The grid's nearest value to a finite one. */
FP8EMU_INLINE float fp8emu_round(float value, struct fp8emu_grid grid)
{
    int dropped = 23 - grid.mantissa_bits;
    float magnitude = fp8emu_magnitude(value);
    float normal = fp8emu_float(fp8emu_drop_bits(fp8emu_bits(magnitude), dropped));

    /* Subnormals are evenly spaced. Next to `shift`, f32 has that very spacing, and rounds. */
    float least_normal = fp8emu_float((unsigned)(127 + grid.min_exponent) << 23);
    float shift = fp8emu_float((unsigned)(127 + grid.min_exponent + dropped) << 23);
    float subnormal = (magnitude + shift) - shift;

    float rounded = magnitude < least_normal ? subnormal : normal;
    unsigned sign = fp8emu_bits(value) & (rounded == 0.0F ? grid.zero_sign : FP8EMU_SIGN);
    unsigned bits = rounded > grid.max ? grid.beyond : fp8emu_bits(rounded);

    return fp8emu_float(bits | sign);
}

/* Infinities, NaNs and masks (values at or below `mask`) are neither measured nor rounded. */
FP8EMU_INLINE bool fp8emu_is_ordinary(float value, float mask)
{
    return (value > mask) & (value < fp8emu_float(FP8EMU_INFINITY));
}

/* What a value adds to its block's greatest magnitude. */
FP8EMU_INLINE float fp8emu_measure(float value, float mask)
{
    return fp8emu_is_ordinary(value, mask) ? fp8emu_magnitude(value) : 0.0F;
}

/* The scale that maps `amax` to the top of the grid. It is normal, so its inverse is finite. */
FP8EMU_INLINE struct fp8emu_scale fp8emu_scale_for(float amax, struct fp8emu_grid grid)
{
    float least = fp8emu_float(FP8EMU_F32_MIN_NORMAL);
    float step = amax / grid.max;
    struct fp8emu_scale scale;

    step = step < least ? least : step;
    scale.step = amax == 0.0F ? 1.0F : step;
    scale.inverse = 1.0F / scale.step;
    return scale;
}

/* An ordinary value after a trip through the format. */
FP8EMU_INLINE float fp8emu_quantize(float value, struct fp8emu_scale scale, struct fp8emu_grid grid)
{
    float code = fp8emu_round(value * scale.inverse, grid);
    float result = code * scale.step;

    /* A step that was rounded up can carry the top code past the top of f32. */
    bool in_range = fp8emu_magnitude(code) <= grid.max;
    bool overflowed = fp8emu_magnitude(result) > fp8emu_float(FP8EMU_F32_MAX);

    return (in_range & overflowed) ? value : result;
}

#endif
