/* Brings recipes that do the same to the same choices, so that they get the same text. */
#include "recipe.h"

#include "error.h"

static void reset(struct treatment *treatment, enum setting_name setting)
{
    treatment->choices[setting] = default_choice(setting, treatment->format);
}

static void settle_scaling(struct treatment *treatment)
{
    const int *choices = treatment->choices;
    int block = choices[SETTING_BLOCK];

    if (block == FP8EMU_BLOCK_NONE)
        reset(treatment, SETTING_SCALE);
    if (block == FP8EMU_BLOCK_NONE && choices[SETTING_FIT] != FP8EMU_FIT_GPTQ)
        reset(treatment, SETTING_FIT);
    if (choices[SETTING_SCALE] != FP8EMU_SCALE_E8M0)
        reset(treatment, SETTING_SCALE_MODE);

    /* Dividing by a power of two is exact, and only an f32 scale can be 1 / (max / amax). */
    if (block == FP8EMU_BLOCK_NONE || choices[SETTING_SCALE] == FP8EMU_SCALE_E8M0 ||
        (choices[SETTING_QUOTIENT] == QUOTIENT_MULTIPLY &&
         choices[SETTING_SCALE] != FP8EMU_SCALE_F32))
        reset(treatment, SETTING_QUOTIENT);

    /* A scale that is searched for is not taken from elsewhere. */
    bool is_whole = block == FP8EMU_BLOCK_TENSOR || block == FP8EMU_BLOCK_HEAD;
    if (is_whole ? choices[SETTING_FIT] == FP8EMU_FIT_SEARCH
                 : choices[SETTING_SCALE] != FP8EMU_SCALE_E4M3)
        reset(treatment, SETTING_AMAX);
    if (choices[SETTING_AMAX] != FP8EMU_AMAX_DELAYED)
        reset(treatment, SETTING_HISTORY);
    if (choices[SETTING_AMAX] == FP8EMU_AMAX_DYNAMIC)
        reset(treatment, SETTING_MARGIN);
}

static void settle(struct treatment *treatment)
{
    for (int i = 0; i < SETTING_COUNT; i++)
        if (treatment->choices[i] == UNSET)
            reset(treatment, i);

    if (treatment->format == FORMAT_NONE) {
        reset(treatment, SETTING_AMAX);
        reset(treatment, SETTING_FIT);
    } else if (fp8emu_is_integer(formats[treatment->format].grid)) {
        reset(treatment, SETTING_OVERFLOW);
        reset(treatment, SETTING_DAZ);
    }
    if (!treatment->choices[SETTING_ICP]) {
        reset(treatment, SETTING_ICP_DTYPE);
        reset(treatment, SETTING_ICP_MATH);
        reset(treatment, SETTING_ICP_SIGNS);
    }
    settle_scaling(treatment);
}

/* A backward product's factor takes from its operand all that was not set for the product. */
static void settle_factor(struct treatment *factor, const struct treatment *operand)
{
    if (factor->format == UNSET)
        factor->format = operand->format;
    for (int i = 0; i < SETTING_COUNT; i++)
        if (factor->choices[i] == UNSET)
            factor->choices[i] = operand->choices[i];

    int *icp = &factor->choices[SETTING_ICP];
    *icp = *icp != UNSET && *icp & ICP_QK ? ICP_QK | ICP_PV : 0;
    reset(factor, SETTING_SMOOTH_AT);
    settle(factor);
}

int recipe_settle(fp8emu_recipe *recipe)
{
    int asked = FP8EMU_AMAX_DYNAMIC;
    bool is_granted = false;

    for (int i = 0; i < FP8EMU_BACKWARD_COUNT; i++)
        for (int j = 0; j < 2; j++)
            settle_factor(&recipe->operands[backward_place(i, j)],
                          &recipe->operands[backward_products[i].factors[j]]);

    for (int i = 0; i < OPERAND_COUNT; i++) {
        struct treatment *treatment = &recipe->operands[i];

        if (treatment->format != FORMAT_NONE &&
            treatment->choices[SETTING_AMAX] > FP8EMU_AMAX_DYNAMIC)
            asked = treatment->choices[SETTING_AMAX];
        if (recipe->smooth == NO_SMOOTHING)
            reset(treatment, SETTING_SMOOTH_AT);
        settle(treatment);
        is_granted |= treatment->choices[SETTING_AMAX] != FP8EMU_AMAX_DYNAMIC;
    }

    /* Dropped in silence, it would pass dynamic scales off as calibrated ones. */
    if (asked != FP8EMU_AMAX_DYNAMIC && !is_granted)
        return emu_fail("amax=%s sets the scale of a whole tensor or head, and this recipe has "
                        "none to set. Use block=tensor, block=head or scale=e4m3, or leave it out.",
                        settings[SETTING_AMAX].words[asked].name);
    return 0;
}
