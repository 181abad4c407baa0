/*
 * Between a format's values and its codes, for the CPU and the GPU alike. A code is
 *
 *     s eeee mmm     sign, exponent and mantissa, in the low bits of an unsigned
 *
 * or, for an integer format, the value in two's complement.
 */
#ifndef FP8EMU_CODES_H
#define FP8EMU_CODES_H

#include "rounding.h"

FP8EMU_INLINE unsigned fp8emu_sign_code(struct fp8emu_grid grid)
{
    return 1U << (grid.exponent_bits + grid.mantissa_bits);
}

/* The lowest code of the top binade: infinity, in an IEEE format. */
FP8EMU_INLINE unsigned fp8emu_top_binade_code(struct fp8emu_grid grid)
{
    return fp8emu_sign_code(grid) - (1U << grid.mantissa_bits);
}

/* A format that has no NaN stores one as zero. A cast then makes the scale of its block NaN. */
FP8EMU_INLINE unsigned fp8emu_nan_code(struct fp8emu_grid grid)
{
    if (!fp8emu_has_nan(grid))
        return 0;
    return fp8emu_sign_code(grid) - (grid.specials != FP8EMU_FNUZ);
}

/* The code of a NaN, or of a value that fp8emu_round() gave. */
FP8EMU_INLINE unsigned fp8emu_encode(float rounded, struct fp8emu_grid grid)
{
    float magnitude = fp8emu_magnitude(rounded);
    unsigned bits = fp8emu_bits(rounded) & ~FP8EMU_SIGN;
    unsigned sign = fp8emu_bits(rounded) & FP8EMU_SIGN ? fp8emu_sign_code(grid) : 0;

    /* A subnormal's code is its count of steps, which adding 2^23 leaves in the low bits. */
    float steps = magnitude * fp8emu_power(grid.bias - 1) * fp8emu_power(grid.mantissa_bits);
    unsigned subnormal = fp8emu_bits(steps + 8388608.0F) - fp8emu_bits(8388608.0F);
    unsigned normal = (bits - ((unsigned)(127 - grid.bias) << 23)) >> (23 - grid.mantissa_bits);
    unsigned code = magnitude < fp8emu_least_normal(grid) ? subnormal : normal;

    if (fp8emu_is_integer(grid) && !fp8emu_is_nan(rounded))
        return (sign ? 0 - subnormal : subnormal) & (2 * fp8emu_sign_code(grid) - 1);

    code = bits == FP8EMU_INFINITY ? fp8emu_top_binade_code(grid) : code;
    return fp8emu_is_nan(rounded) ? fp8emu_nan_code(grid) : code | sign;
}

FP8EMU_INLINE float fp8emu_decode(unsigned code, struct fp8emu_grid grid)
{
    unsigned sign = code & fp8emu_sign_code(grid);
    unsigned rest = code & (fp8emu_sign_code(grid) - 1);
    unsigned top = fp8emu_top_binade_code(grid);

    if (fp8emu_is_integer(grid))
        return (float)((int)rest - (int)sign);

    unsigned subnormal = fp8emu_bits((float)(int)rest * fp8emu_least_subnormal(grid));
    unsigned normal = (rest << (23 - grid.mantissa_bits)) + ((unsigned)(127 - grid.bias) << 23);
    unsigned bits = rest >> grid.mantissa_bits ? normal : subnormal;

    bool is_ieee = grid.specials == FP8EMU_IEEE;
    bool is_nan = (is_ieee & (rest > top)) |
                  ((grid.specials == FP8EMU_NAN_ONLY) & (rest == fp8emu_nan_code(grid))) |
                  ((grid.specials == FP8EMU_FNUZ) & (sign != 0) & (rest == 0));

    bits = (is_ieee & (rest == top)) ? FP8EMU_INFINITY : bits;
    return fp8emu_float(is_nan ? FP8EMU_NAN : bits | (sign ? FP8EMU_SIGN : 0));
}

#endif
