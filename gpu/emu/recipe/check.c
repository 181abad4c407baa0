/* Tensor cores take only some formats and scales, so `accum=` rules out the others. */
#include "recipe.h"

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
    bool is_fast =
        choices[SETTING_ACCUM] == ACCUM_HOPPER_FAST || choices[SETTING_ACCUM] == ACCUM_NATIVE_FAST;

    if (strcmp(format, "e4m3") != 0 && strcmp(format, "e5m2") != 0)
        return emu_fail("accum=%s multiplies FP8 codes, so %s and %s must both be e4m3 or e5m2, "
                        "but %s is %s. Change it, or use accum=fp32.",
                        accum, name, operand_words[other].name, name, format);
    if (block_size(block) && block_size(block) != 128)
        return emu_fail("accum=%s applies scales between runs of 128 products, so block=%s cannot "
                        "work. Use tensor, row, 1x128 or 128x128, or accum=fp32.",
                        accum, settings[SETTING_BLOCK].words[block].name);
    if (block_size(block) && is_fast)
        return emu_fail("accum=%s never leaves the tensor core's accumulator, so it cannot apply "
                        "block scales. Use block=tensor or row, or drop '-fast'.",
                        accum);
    return 0;
}

int recipe_check(const fp8emu_recipe *recipe)
{
    if (recipe->operands->choices[SETTING_ACCUM] == ACCUM_FP32)
        return 0;

    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
        enum operand first = pairs[i][0];
        enum operand second = pairs[i][1];
        bool exists = recipe->operands[second].format != FORMAT_NONE ||
                      (second < FORWARD_OPERANDS && recipe->operands[first].format != FORMAT_NONE);

        if (exists &&
            (check_factor(recipe, first, second) < 0 || check_factor(recipe, second, first) < 0))
            return -1;
    }
    return 0;
}
