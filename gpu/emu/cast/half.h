/* Between f32 and the two 16-bit storage types, free of branches. NaNs keep their bits. */
#ifndef FP8EMU_HALF_H
#define FP8EMU_HALF_H

#include "rounding.h"

/*
 * Clears the low bits, rounding to nearest with ties to even. Just under half a step is added,
 * and the last kept bit makes up the rest; a carry runs on into the exponent, as it should.
 */
FP8EMU_INLINE unsigned drop_bits(unsigned bits, int dropped)
{
    unsigned step = 1U << dropped;
    unsigned odd = (bits >> dropped) & 1U;

    return (bits + step / 2 - 1 + odd) & ~(step - 1);
}

/* bf16 is the top half of an f32. */
FP8EMU_INLINE float bf16_widen(unsigned short stored)
{
    return fp8emu_float((unsigned)stored << 16);
}

FP8EMU_INLINE unsigned short bf16_narrow(float value)
{
    unsigned bits = fp8emu_bits(value);

    return (unsigned short)((fp8emu_is_nan(value) ? bits : drop_bits(bits, 16)) >> 16);
}

/* f16 is  s eeeee mmmmmmmmmm  with a bias of 15: thirteen bits shorter, and 112 binades lower. */
#define F16_REBIAS (112U << 23)
#define F16_INFINITY 0x7C00
#define F16_LEAST_NORMAL 0x0400

FP8EMU_INLINE float f16_widen(unsigned short stored)
{
    int magnitude = stored & 0x7FFF;
    unsigned normal = ((unsigned)magnitude << 13) + F16_REBIAS;
    unsigned subnormal = fp8emu_bits((float)magnitude * 0x1p-24F);
    unsigned bits = magnitude < F16_LEAST_NORMAL ? subnormal : normal;

    bits |= magnitude >= F16_INFINITY ? FP8EMU_INFINITY : 0;
    return fp8emu_float(bits | (stored & 0x8000U) << 16);
}

FP8EMU_INLINE unsigned short f16_narrow(float value)
{
    float magnitude = fp8emu_magnitude(value);
    unsigned bits = fp8emu_bits(magnitude);
    unsigned normal = (drop_bits(bits, 13) - F16_REBIAS) >> 13;
    unsigned subnormal = fp8emu_bits(magnitude + 0.5F) - fp8emu_bits(0.5F);
    unsigned stored = magnitude < 0x1p-14F ? subnormal : normal;

    stored = magnitude >= 0x1p16F ? F16_INFINITY : stored;
    stored = fp8emu_is_nan(value) ? (bits >> 13) & 0x7FFFU : stored;
    return (unsigned short)(stored | (fp8emu_bits(value) & FP8EMU_SIGN) >> 16);
}

#endif
