/* Plans a product of codes from a recipe, and hands it to a back end. */
#include "product.h"

#include "error.h"
#include "recipe/accumulators.h"
#include "recipe/recipe.h"

static int plan_factor(struct factor_plan *plan, const fp8emu_recipe *recipe,
                       const struct fp8emu_factor *factor, const struct fp8emu_product *product)
{
    const struct treatment *treatment = recipe_treatment(recipe, factor->role);
    int block = treatment->choices[SETTING_BLOCK];
    bool is_shared = factor->batches == 1;

    if (treatment->format == FORMAT_NONE)
        return emu_fail("The recipe '%s' gives a factor no format, so it has no codes.",
                        recipe->text);
    if (factor->lines < 0 || (!is_shared && factor->batches != product->batches))
        return emu_fail("A factor must have the product's batches, or one, and 0 or more lines.");

    *plan = (struct factor_plan){
        .grid = formats[treatment->format].grid,
        .codes = factor->codes,
        .scales = factor->scales,
        .lines = factor->lines,
        .batch_stride = is_shared ? 0 : factor->lines * product->depth,
        .lines_per_scale = block == BLOCK_128X128 ? SCALE_DEPTH : 1,
        .has_blocks = block_size(block) != 0,
    };
    plan->scale_line_stride =
        plan->has_blocks ? divide_up(product->depth, SCALE_DEPTH) : block == FP8EMU_BLOCK_ROW;
    if (!is_shared && block == FP8EMU_BLOCK_HEAD)
        plan->scale_batch_stride = 1;
    else if (!is_shared)
        plan->scale_batch_stride =
            divide_up(factor->lines, plan->lines_per_scale) * plan->scale_line_stride;
    return 0;
}

int fp8emu_multiply(const fp8emu_recipe *recipe, const struct fp8emu_product *product, void *stream)
{
    struct product_plan plan = {
        .accumulator = accumulators[recipe->operands->choices[SETTING_ACCUM]].model,
        .batches = product->batches,
        .depth = product->depth,
        .output = product->output,
    };

    if (!plan.accumulator.group)
        return emu_fail("The recipe '%s' has no emulated accumulator. Add accum=hopper.",
                        recipe->text);
    if (product->batches < 0 || product->depth < 0)
        return emu_fail("A product cannot have a negative size.");
    if (plan_factor(&plan.a, recipe, &product->a, product) < 0 ||
        plan_factor(&plan.b, recipe, &product->b, product) < 0)
        return -1;

    if (!plan.batches || !plan.a.lines || !plan.b.lines)
        return 0;
    if (product->device != FP8EMU_CPU)
        return cuda_multiply(&plan, product->device, stream);

    cpu_multiply(&plan);
    return 0;
}
