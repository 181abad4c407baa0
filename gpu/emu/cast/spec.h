/*
 * What a cast does to each value, shared by the CPU and the GPU. Every cast is a part of
 *
 *     load -> rotate -> measure -> round -> scale back -> rotate back -> mend -> store
 *
 * Values that are not ordinary (infinities, NaNs, masks) travel as zeros, and are mended at the
 * end.
 */
#ifndef FP8EMU_SPEC_H
#define FP8EMU_SPEC_H

#include "arithmetic.h"
#include "cast/layout.h"
#include "codes.h"
#include "recipe/choices.h"
#include "scaling.h"
#include "statistics.h"

/* The first three are enum fp8emu_dtype. */
enum storage {
    STORAGE_F32,
    STORAGE_BF16,
    STORAGE_F16,
    STORAGE_CODE4,
    STORAGE_CODE8,
    STORAGE_CODE16,
    STORAGE_CODE32,
};

enum {
    WHOLE = 1 << 30 /* as a side of a block: all of that dimension */
};

/* All ints, because the GPU's compiler is given them as a list of constants. */
struct cast_spec {
    struct fp8emu_rule rule;
    struct fp8emu_scaling scaling;
    int input; /* enum storage */
    int output;
    int rounds;
    int has_blocks; /* each with its own scale */
    int block_rows;
    int block_columns;
    int needs_tensor_amax; /* with neither this nor blocks, the scale is 1 */
    int is_by_head;        /* so that a given amax is one for each block */
    int searches;
    int quotient;
    int quotient_storage; /* what a quotient is rounded to */
    int rotation;         /* the order of the Hadamard matrix */
    int rotation_is_vertical;
    int rotates_in;
    int rotates_out;
    int rotated_storage; /* what rotated values are rounded to before the cast */
};

/* What varies with the tensor, and so is not compiled in. */
struct cast_shape {
    struct layout layout;
    unsigned long long seed;
    unsigned long long sign_key;
    unsigned fixed_signs; /* of every 32 positions; 0 where they follow the key */
    float mask;           /* minus infinity for none */
    float floor;          /* ordinary values lie strictly between these */
    float ceiling;
    float alarm;      /* values of a smaller magnitude need no mending */
    float norm;       /* the magnitude of the rotation's entries */
    float norm_error; /* the exact magnitude over that one */
    float margin;     /* as a factor */
};

/* What varies from run to run. */
struct cast_call {
    const void *input;
    void *output;
    float *scales;
    const float *amax;
    struct fp8emu_statistics *statistics;
    const unsigned long long *draw_offset;
    unsigned long long draw;
    unsigned long long first_index;
};

FP8EMU_INLINE bool storage_is_code(int storage)
{
    return storage >= STORAGE_CODE4;
}

FP8EMU_INLINE bool loses_nans(const struct cast_spec *spec)
{
    return storage_is_code(spec->output) && !fp8emu_has_nan(spec->rule.grid);
}

FP8EMU_INLINE float storage_max(int storage)
{
    if (storage == STORAGE_F16)
        return 65504.0F;
    return fp8emu_float(storage == STORAGE_BF16 ? 0x7F7F0000U : FP8EMU_F32_MAX);
}

FP8EMU_INLINE float storage_round(float value, int storage)
{
    struct fp8emu_rule bf16 = {FP8EMU_BFLOAT16, FP8EMU_ROUND_EVEN, 0, 0};
    struct fp8emu_rule f16 = {FP8EMU_FP16, FP8EMU_ROUND_EVEN, 0, 0};

    if (storage == STORAGE_F32)
        return value;
    return storage == STORAGE_BF16 ? fp8emu_round(value, bf16, 0) : fp8emu_round(value, f16, 0);
}

FP8EMU_INLINE unsigned long long cast_noise_key(const struct cast_shape *shape,
                                                const struct cast_call *call)
{
    return fp8emu_noise_key(shape->seed, call->draw + (call->draw_offset ? *call->draw_offset : 0));
}

/* The signs of the 32 positions from `position` rounded down, the first in the lowest bit. */
FP8EMU_INLINE unsigned rotation_signs(const struct cast_shape *shape, unsigned position)
{
    unsigned noise = fp8emu_noise(shape->sign_key, position / 32);

    return shape->fixed_signs ? shape->fixed_signs : noise ^ noise >> 16;
}

FP8EMU_INLINE float with_sign_bit(float magnitude, unsigned signs, unsigned bit)
{
    return fp8emu_float(fp8emu_bits(magnitude) | (signs << (31 - bit) & FP8EMU_SIGN));
}

FP8EMU_INLINE bool is_ordinary(float value, float floor, float ceiling)
{
    return (value > floor) & (value < ceiling);
}

FP8EMU_INLINE bool is_mask(float value, float mask)
{
    return (value <= mask) & (mask > -fp8emu_float(FP8EMU_INFINITY));
}

/* Rounding up can carry a value past the top of its dtype. It stays there, or overflows. */
FP8EMU_INLINE float result_limit(const struct cast_spec *spec)
{
    return spec->rule.overflows ? fp8emu_float(FP8EMU_INFINITY) : storage_max(spec->output);
}

/* What is stored for an ordinary value. Processors disagree on the bits of a NaN that they make. */
FP8EMU_INLINE float mend_ordinary(float result, float limit)
{
    float held = fp8emu_greatest(fp8emu_least(result, limit), -limit);

    return fp8emu_is_nan(result) ? fp8emu_float(FP8EMU_NAN) : held;
}

/* What is stored for any other, where its own bits cannot be. */
FP8EMU_INLINE float mend_special(float original, const struct cast_spec *spec)
{
    if (fp8emu_is_nan(original))
        return fp8emu_float(FP8EMU_NAN);
    return storage_is_code(spec->output) ? fp8emu_round(original, spec->rule, 0) : original;
}

#endif
