#include "cost_kernels.h"

#include "core/plan/recipe.h"

#include <math.h>

/* The shares of a data sheet's peak that large products reach, fitted to timings of an H100. */
static const double plain_efficiency = 0.69;
static const double narrow_efficiency = 0.61;
static const double promoting_efficiency = 0.545; /* where partial sums move to f32 on the way */

static double value_bits(struct fp8emu_description cast)
{
    return cast.format.bits ? cast.format.bits : PLAIN_BITS;
}

static double scale_bits(struct fp8emu_description cast)
{
    if (cast.scale == FP8EMU_SCALE_E8M0 || cast.scale == FP8EMU_SCALE_E4M3)
        return 8;
    return cast.scale == FP8EMU_SCALE_F32 ? 32 : PLAIN_BITS;
}

/* The values that share a scale; infinite where that is more than a row. */
static double block_values(struct fp8emu_description cast, double row_length)
{
    if (cast.block == FP8EMU_BLOCK_SIZED)
        return cast.block_rows * cast.block_columns;
    return cast.block == FP8EMU_BLOCK_ROW ? row_length : INFINITY;
}

static double stored_bits(struct fp8emu_description cast, double row_length)
{
    return value_bits(cast) + scale_bits(cast) / block_values(cast, row_length);
}

static bool needs_microscaling(struct fp8emu_description cast)
{
    return cast.format.bits < 8 || (scale_bits(cast) == 8 && block_values(cast, INFINITY) <= 32);
}

/* In TFLOP/s, or 0 where the GPU cannot multiply the two as they are. */
static double narrow_speed(struct fp8emu_description input, struct fp8emu_description weight,
                           const struct gpu *gpu)
{
    double fp8 = gpu->peaks[IN_FP8];
    int integers = fp8emu_is_integer(input.format.grid) + fp8emu_is_integer(weight.format.grid);

    if (integers)
        return integers == 2 ? narrow_efficiency * 2 * gpu->peaks[IN_BF16] : 0;
    if (needs_microscaling(input) || needs_microscaling(weight))
        return gpu->has_microscaling ? narrow_efficiency * fp8 *
                                           (MAX(input.format.bits, weight.format.bits) <= 4 ? 2 : 1)
                                     : 0;

    return fp8 *
           (input.sums_fast || gpu->has_microscaling ? narrow_efficiency : promoting_efficiency);
}

struct kernel plain_kernel(const struct gpu *gpu)
{
    return (struct kernel){.weight_bits = PLAIN_BITS,
                           .input_bits = PLAIN_BITS,
                           .flops = 1e12 * plain_efficiency * gpu->peaks[IN_BF16]};
}

struct kernel choose_kernel(const struct outline_row *row, const struct gpu *gpu)
{
    struct kernel kernel = plain_kernel(gpu);
    if (!row->recipe)
        return kernel;

    fp8emu_recipe *parsed = recipe_open(row->recipe);
    struct fp8emu_description input = cast_of(parsed, FP8EMU_FACTOR_A);
    struct fp8emu_description weight = cast_of(parsed, FP8EMU_FACTOR_B);
    fp8emu_recipe_free(parsed);

    kernel.weight_bits = stored_bits(weight, MAX(row->inputs, 1));
    if (row->is_convolution || MAX(value_bits(input), value_bits(weight)) > 8)
        return kernel;

    double speed = narrow_speed(input, weight, gpu);
    kernel.lacks_arithmetic = speed <= 0;
    if (speed > 0) {
        kernel.input_bits = input.format.bits;
        kernel.flops = 1e12 * speed;
    }
    return kernel;
}

struct weight_size weight_size_in(const char *recipe)
{
    struct fp8emu_description weight = cast_in(recipe, FP8EMU_FACTOR_B);

    return (struct weight_size){stored_bits(weight, INFINITY),
                                weight.block == FP8EMU_BLOCK_ROW ? scale_bits(weight) : 0};
}

double cache_bits(const char *recipe)
{
    if (!recipe)
        return PLAIN_BITS;
    return (stored_bits(cast_in(recipe, FP8EMU_KEY), INFINITY) +
            stored_bits(cast_in(recipe, FP8EMU_VALUE), INFINITY)) /
           2;
}

double weight_bytes(const struct weight *weight, struct weight_size size)
{
    double rows = (double)MAX(weight->experts, 1) * (double)weight->outputs;

    return rows * ((double)weight->inputs * size.bits + size.row_bits) / 8;
}
