/* Chooses the scale that a block of values shares, for the CPU and the GPU alike. */
#ifndef FP8EMU_SCALING_H
#define FP8EMU_SCALING_H

#include "rounding.h"

enum fp8emu_scale_type {
    FP8EMU_SCALE_F32,
    FP8EMU_SCALE_F16,
    FP8EMU_SCALE_BF16,
    FP8EMU_SCALE_E8M0,
    FP8EMU_SCALE_E4M3, /* times one f32 scale for the whole tensor */
};

/* When a power-of-two scale moves up one, so as to clip less and round more coarsely. */
enum fp8emu_scale_mode {
    FP8EMU_MODE_FLOOR,
    FP8EMU_MODE_CEIL,
    FP8EMU_MODE_MIDMAX,
    FP8EMU_MODE_OPTION3,
    FP8EMU_MODE_TOPBINADE,
    FP8EMU_MODE_COMPRESSED,
};

struct fp8emu_scaling {
    int type;
    int mode; /* for e8m0 */
};

/* A value is stored as round(value * inverse), and stands for that code times `step`. */
struct fp8emu_scale {
    float step;
    float inverse;
};

/* The least mantissa of amax, as 23 bits, that moves the scale up. */
FP8EMU_INLINE unsigned fp8emu_bump_mantissa(int mode, struct fp8emu_grid grid)
{
    unsigned two = 1U << 23;
    unsigned of_max = fp8emu_bits(fp8emu_max(grid)) & (two - 1);

    switch (mode) {
    case FP8EMU_MODE_CEIL:
        return 1;
    case FP8EMU_MODE_MIDMAX:
        return (of_max + two) / 2;
    case FP8EMU_MODE_OPTION3:
        return two - (two >> (grid.mantissa_bits + !fp8emu_is_integer(grid)));
    case FP8EMU_MODE_TOPBINADE:
        return of_max + 1;
    case FP8EMU_MODE_COMPRESSED:
        return two / 4 * 3;
    default:
        return two;
    }
}

/* The exponent of an e8m0 scale, from -127 to 127. The bump is a carry out of the mantissa. */
FP8EMU_INLINE int fp8emu_shared_exponent(float amax, struct fp8emu_grid grid, int mode)
{
    unsigned bumped = fp8emu_bits(amax) + ((1U << 23) - fp8emu_bump_mantissa(mode, grid));
    int exponent = (int)(bumped >> 23) - (int)(fp8emu_bits(fp8emu_max(grid)) >> 23);

    return exponent < -127 ? -127 : exponent;
}

/* The nearest positive, finite value of a scale's own format. */
FP8EMU_INLINE float fp8emu_fit_step(float step, struct fp8emu_grid type)
{
    struct fp8emu_rule rule = {type, FP8EMU_ROUND_EVEN, 0, 0};

    return fp8emu_greatest(fp8emu_round(step, rule, 0), fp8emu_least_subnormal(type));
}

/* What a float scale maps amax to: the max, or half the span of an integer format (127.5, 7.5). */
FP8EMU_INLINE float fp8emu_scaled_amax(struct fp8emu_grid grid)
{
    return fp8emu_max(grid) + (fp8emu_is_lopsided(grid) ? 0.5F : 0.0F);
}

FP8EMU_INLINE float fp8emu_float_step(float amax, float tensor_amax, struct fp8emu_grid grid,
                                      int type)
{
    struct fp8emu_grid f16 = FP8EMU_FP16;
    struct fp8emu_grid bf16 = FP8EMU_BFLOAT16;
    struct fp8emu_grid e4m3 = FP8EMU_E4M3;
    float least = fp8emu_power(-126); /* so that the inverse is finite */
    float step = amax / fp8emu_scaled_amax(grid);

    if (type == FP8EMU_SCALE_F16)
        step = fp8emu_fit_step(step, f16);
    if (type == FP8EMU_SCALE_BF16)
        step = fp8emu_fit_step(step, bf16);
    if (type == FP8EMU_SCALE_E4M3) {
        float outer =
            fp8emu_greatest(tensor_amax / fp8emu_scaled_amax(grid) / fp8emu_max(e4m3), least);
        step = fp8emu_fit_step(step / outer, e4m3) * outer;
    }
    return amax == 0.0F ? 1.0F : fp8emu_greatest(step, least);
}

/* `amax` is the block's greatest finite magnitude. Only e4m3 scales read `tensor_amax`. */
FP8EMU_INLINE struct fp8emu_scale fp8emu_scale_for(float amax, float tensor_amax,
                                                   struct fp8emu_grid grid,
                                                   struct fp8emu_scaling scaling)
{
    struct fp8emu_scale scale;

    if (scaling.type == FP8EMU_SCALE_E8M0) {
        int exponent = amax == 0.0F ? 0 : fp8emu_shared_exponent(amax, grid, scaling.mode);

        scale.step = fp8emu_power(exponent + 1) * 0.5F; /* 2^-127 is a subnormal */
        scale.inverse = fp8emu_power(-exponent);
    } else {
        scale.step = fp8emu_float_step(amax, tensor_amax, grid, scaling.type);
        scale.inverse = 1.0F / scale.step;
    }
    return scale;
}

#endif
