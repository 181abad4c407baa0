/* What the statistics count as a loss, shared by the CPU and the GPU. */
#ifndef FP8EMU_LOSSES_H
#define FP8EMU_LOSSES_H

#include "cast/spec.h"

/* The magnitudes above which a value is clipped, at each place where that can happen. */
struct limits {
    float rotated; /* by the dtype, under icp_math=match */
    float centre;  /* of the format's range */
    float scaled;  /* by the format, as a distance from the centre */
    float result;  /* by the dtype, where the result is stored as it is */
};

/* Half a step beyond the max: what lies above would have rounded to a code that does not exist. */
FP8EMU_INLINE float clipping_point(struct fp8emu_grid grid)
{
    float max = fp8emu_max(grid);

    /* amax itself is scaled to 127.5 or 7.5, give or take the last bits. */
    if (fp8emu_is_lopsided(grid))
        return (max + 1.0F) * (1.0F + 0x1p-20F);
    if (fp8emu_is_integer(grid))
        return max + 0.5F;
    return max + fp8emu_binade(max) * fp8emu_power(-grid.mantissa_bits - 1);
}

FP8EMU_INLINE float storage_clipping_point(int storage)
{
    struct fp8emu_grid bf16 = FP8EMU_BFLOAT16;
    struct fp8emu_grid f16 = FP8EMU_FP16;

    if (storage == STORAGE_F32)
        return storage_max(storage);
    return storage == STORAGE_BF16 ? clipping_point(bf16) : clipping_point(f16);
}

/* Whether code * scale goes to memory next, and is not first rotated back or left as a code. */
FP8EMU_INLINE bool stores_results(const struct cast_spec *spec)
{
    return !spec->rotates_out && !storage_is_code(spec->output);
}

FP8EMU_INLINE struct limits limits_for(const struct cast_spec *spec)
{
    float none = fp8emu_float(FP8EMU_INFINITY);
    struct limits limits = {
        storage_clipping_point(spec->rotated_storage),
        spec->rounds && fp8emu_is_lopsided(spec->rule.grid) ? -0.5F : 0.0F,
        spec->rounds ? clipping_point(spec->rule.grid) : none,
        stores_results(spec) ? storage_clipping_point(spec->output) : none,
    };

    return limits;
}

FP8EMU_INLINE bool is_clipped(float scaled, struct limits limits)
{
    return fp8emu_magnitude(scaled - limits.centre) > limits.scaled;
}

#endif
