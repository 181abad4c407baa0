/* Refuses settings that cannot work together, such as an accumulator and a format that it lacks. */
#include "recipe.h"

#include "accumulators.h"
#include "error.h"

#include <string.h>

/* The products that an accumulator sums. Those with a gradient exist only if it is cast. */
static const enum operand pairs[][2] = {
    {OPERAND_A, OPERAND_B},    {OPERAND_Q, OPERAND_K},    {OPERAND_P, OPERAND_V},
    {OPERAND_A, OPERAND_GRAD}, {OPERAND_B, OPERAND_GRAD},
};

static int check_factor(const fp8emu_recipe *recipe, enum operand operand, enum operand other)
{
    const int *choices = recipe->operands[operand].choices;
    const char *accum = settings[SETTING_ACCUM].words[choices[SETTING_ACCUM]].name;
    const char *format = formats[recipe->operands[operand].format].names[0];
    const char *name = operand_words[operand].name;
    int block = choices[SETTING_BLOCK];
    const struct accumulator_row *row = &accumulators[choices[SETTING_ACCUM]];

    if (strcmp(format, row->formats[0]) != 0 && strcmp(format, row->formats[1]) != 0)
        return emu_fail("accum=%s multiplies FP8 codes, so %s and %s must both be %s or %s, "
                        "but %s is %s. Change it, or use accum=fp32.",
                        accum, name, operand_words[other].name, row->formats[0], row->formats[1],
                        name, format);
    if (block_size(block) && !row->block_side)
        return emu_fail("accum=%s never leaves the tensor core's accumulator, so it cannot apply "
                        "block scales. Use block=tensor or row, or another accumulator.",
                        accum);
    if (block_size(block) && block_size(block) != row->block_side)
        return emu_fail("accum=%s applies scales between runs of %d products, so block=%s cannot "
                        "work. Use tensor, row, 1x%d or %dx%d, or accum=fp32.",
                        accum, row->block_side, settings[SETTING_BLOCK].words[block].name,
                        row->block_side, row->block_side, row->block_side);
    return 0;
}

int recipe_check_product(const fp8emu_recipe *recipe, enum operand a, enum operand b)
{
    return check_factor(recipe, a, b) < 0 ? -1 : check_factor(recipe, b, a);
}

static int check_operand(const fp8emu_recipe *recipe, enum operand operand)
{
    const int *choices = recipe->operands[operand].choices;
    const char *fit = settings[SETTING_FIT].words[choices[SETTING_FIT]].name;

    if (choices[SETTING_FIT] >= FP8EMU_FIT_GPTQ && operand != OPERAND_B)
        return emu_fail("This method fits a layer's weight, not %s. Write fit=%s.",
                        operand_words[operand].name, fit);
    if (recipe->operands[operand].format != FORMAT_NONE &&
        choices[SETTING_BLOCK] == FP8EMU_BLOCK_HEAD && choices[SETTING_SCALE] == FP8EMU_SCALE_E4M3)
        return emu_fail("block=head cannot have e4m3 scales. Use scale=f32, or smaller blocks.");
    return 0;
}

/* A static or delayed amax is kept once for a tensor, and serves all its products. */
static bool shares_amax(const struct treatment *factor, const struct treatment *operand)
{
    const int *own = factor->choices;
    const int *usual = operand->choices;

    return own[SETTING_AMAX] == usual[SETTING_AMAX] &&
           own[SETTING_HISTORY] == usual[SETTING_HISTORY] &&
           own[SETTING_BLOCK] == usual[SETTING_BLOCK] &&
           !((own[SETTING_ICP] ^ usual[SETTING_ICP]) & ICP_QK);
}

static int check_backward(const fp8emu_recipe *recipe, int product)
{
    const struct backward_product *row = &backward_products[product];
    const struct treatment *factors = &recipe->operands[backward_place(product, 0)];
    fp8emu_recipe own;

    for (int i = 0; i < 2; i++)
        if (factors[i].choices[SETTING_AMAX] != FP8EMU_AMAX_DYNAMIC &&
            !shares_amax(&factors[i], &recipe->operands[row->factors[i]]))
            return emu_fail("%s cannot have a static or delayed amax of its own. Add "
                            "%s.amax=dynamic, or set amax, history, block and icp for the recipe.",
                            row->word.name, row->word.name);

    recipe_of_product(&own, recipe, product);
    if (check_operand(&own, row->factors[0]) < 0 || check_operand(&own, OPERAND_GRAD) < 0)
        return -1;
    if (!*recipe->backward[product] || factors->choices[SETTING_ACCUM] == ACCUM_FP32 ||
        (factors[0].format == FORMAT_NONE && factors[1].format == FORMAT_NONE))
        return 0;
    return recipe_check_product(&own, row->factors[0], OPERAND_GRAD);
}

int recipe_check(const fp8emu_recipe *recipe)
{
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (check_operand(recipe, i) < 0)
            return -1;
    for (int i = 0; recipe->names_products && i < FP8EMU_BACKWARD_COUNT; i++)
        if (check_backward(recipe, i) < 0)
            return -1;
    if (recipe->operands->choices[SETTING_ACCUM] == ACCUM_FP32)
        return 0;

    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        enum operand first = pairs[i][0];
        enum operand second = pairs[i][1];
        bool exists = recipe->operands[second].format != FORMAT_NONE ||
                      (second < FORWARD_OPERANDS && recipe->operands[first].format != FORMAT_NONE);

        if (exists && recipe_check_product(recipe, first, second) < 0)
            return -1;
    }
    return 0;
}
