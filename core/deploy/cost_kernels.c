#include "cost_kernels.h"

#include "base/text.h"
#include "core/plan/recipe.h"

#include <math.h>

/* The shares of a data sheet's peak that large products reach, fitted to timings of an H100. */
static const double plain_efficiency = 0.69;
static const double narrow_efficiency = 0.61;
static const double promoting_efficiency = 0.545; /* where partial sums move to f32 on the way */

/* One tensor under a recipe. */
struct storage {
    double bits; /* of each value */
    bool is_integer;
    double block; /* the values that share a scale; infinite where that is a row or more */
    double scale_bits;
    bool is_by_row;
};

static struct storage storage_of(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    const char *name = fp8emu_recipe_get(recipe, role, "format");
    const char *block = fp8emu_recipe_get(recipe, role, "block");
    const char *scale = fp8emu_recipe_get(recipe, role, "scale");
    struct fp8emu_format format;

    if (same_text(name, "none") || fp8emu_format_find(&format, name) < 0)
        return (struct storage){.bits = PLAIN_BITS, .block = INFINITY};

    const char *times = strchr(block, 'x');
    return (struct storage){.bits = format.bits,
                            .is_integer = starts_with(format.name, "int"),
                            .block =
                                times ? strtod(block, NULL) * strtod(times + 1, NULL) : INFINITY,
                            .scale_bits = same_text(scale, "f32")   ? 32
                                          : starts_with(scale, "e") ? 8
                                                                    : PLAIN_BITS,
                            .is_by_row = same_text(block, "row")};
}

static double stored_bits(struct storage storage, double row_length)
{
    return storage.bits + storage.scale_bits / (storage.is_by_row ? row_length : storage.block);
}

static bool is_microscaled(struct storage storage)
{
    return isfinite(storage.block) && storage.scale_bits == 8 && storage.block <= 32;
}

/* In TFLOP/s, or 0 where the GPU cannot multiply the two as they are. */
static double narrow_speed(struct storage input, struct storage weight, bool is_fast,
                           const struct gpu *gpu)
{
    double fp8 = gpu->peaks[IN_FP8];

    if (input.is_integer || weight.is_integer)
        return input.is_integer && weight.is_integer ? narrow_efficiency * 2 * gpu->peaks[IN_BF16]
                                                     : 0;
    if (is_microscaled(input) || is_microscaled(weight) || MIN(input.bits, weight.bits) < 8)
        return gpu->has_microscaling
                   ? narrow_efficiency * fp8 * (MAX(input.bits, weight.bits) <= 4 ? 2 : 1)
                   : 0;

    bool promotes = !is_fast || isfinite(MIN(input.block, weight.block));
    return fp8 * (promotes && !gpu->has_microscaling ? promoting_efficiency : narrow_efficiency);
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
    struct storage input = storage_of(parsed, FP8EMU_FACTOR_A);
    struct storage weight = storage_of(parsed, FP8EMU_FACTOR_B);
    bool is_fast = ends_with(fp8emu_recipe_get(parsed, FP8EMU_FACTOR_A, "accum"), "-fast");
    fp8emu_recipe_free(parsed);

    kernel.weight_bits = stored_bits(weight, MAX(row->inputs, 1));
    if (row->is_convolution || MAX(input.bits, weight.bits) > 8)
        return kernel;

    double speed = narrow_speed(input, weight, is_fast, gpu);
    kernel.lacks_arithmetic = speed <= 0;
    if (speed > 0) {
        kernel.input_bits = input.bits;
        kernel.flops = 1e12 * speed;
    }
    return kernel;
}

struct weight_size weight_size_in(const char *recipe)
{
    fp8emu_recipe *parsed = recipe_open(recipe);
    struct storage weight = storage_of(parsed, FP8EMU_FACTOR_B);

    fp8emu_recipe_free(parsed);
    return (struct weight_size){stored_bits(weight, INFINITY),
                                weight.is_by_row ? weight.scale_bits : 0};
}

double cache_bits(const char *recipe)
{
    if (!recipe)
        return PLAIN_BITS;

    fp8emu_recipe *parsed = recipe_open(recipe);
    double bits = stored_bits(storage_of(parsed, FP8EMU_KEY), INFINITY) +
                  stored_bits(storage_of(parsed, FP8EMU_VALUE), INFINITY);

    fp8emu_recipe_free(parsed);
    return bits / 2;
}
