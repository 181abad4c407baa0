/* Conversions between f32 and the two 16-bit storage types, free of branches. NaNs keep their bits.
 */
#ifndef FP8EMU_HALF_H
#define FP8EMU_HALF_H

#include "rounding.h"

#include <stdint.h>

/* bf16 is the top half of an f32. */
FP8EMU_INLINE float bf16_widen(uint16_t stored)
{
    return fp8emu_float((unsigned)stored << 16);
}

FP8EMU_INLINE uint16_t bf16_narrow(float value)
{
    unsigned bits = fp8emu_bits(value);
    bool is_nan = (int)(bits & ~FP8EMU_SIGN) > (int)FP8EMU_INFINITY;

    return (uint16_t)((is_nan ? bits : fp8emu_drop_bits(bits, 16)) >> 16);
}

/* f16 is  s eeeee mmmmmmmmmm  with a bias of 15: thirteen bits shorter, and 112 binades lower. */
#define F16_REBIAS (112U << 23)
#define F16_INFINITY 0x7C00
#define F16_LEAST_NORMAL 0x0400

FP8EMU_INLINE float f16_widen(uint16_t stored)
{
    int magnitude = stored & 0x7FFF;
    unsigned normal = ((unsigned)magnitude << 13) + F16_REBIAS;
    unsigned subnormal = fp8emu_bits((float)magnitude * 0x1p-24F);
    unsigned bits = magnitude < F16_LEAST_NORMAL ? subnormal : normal;

    bits |= magnitude >= F16_INFINITY ? FP8EMU_INFINITY : 0;
    return fp8emu_float(bits | (stored & 0x8000U) << 16);
}

FP8EMU_INLINE uint16_t f16_narrow(float value)
{
    float magnitude = fp8emu_magnitude(value);
    unsigned bits = fp8emu_bits(magnitude);
    unsigned normal = (fp8emu_drop_bits(bits, 13) - F16_REBIAS) >> 13;
    unsigned subnormal = fp8emu_bits(magnitude + 0.5F) - fp8emu_bits(0.5F);
    unsigned stored = magnitude < 0x1p-14F ? subnormal : normal;

    stored = magnitude >= 0x1p16F ? F16_INFINITY : stored;
    stored = (int)bits > (int)FP8EMU_INFINITY ? (bits >> 13) & 0x7FFFU : stored;
    return (uint16_t)(stored | (fp8emu_bits(value) & FP8EMU_SIGN) >> 16);
}

#endif
