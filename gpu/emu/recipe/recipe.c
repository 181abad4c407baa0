/* Makes recipes, and answers questions about them. */
#include "recipe.h"

#include "accumulators.h"
#include "arithmetic.h"
#include "error.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

/* Roles that meet in products are of one family, and are rotated together or not at all. */
enum family {
    ADDENDS,
    FACTORS,
    SCORES,
    OUTPUTS,
};

static const struct {
    enum operand operand;
    enum family family;
} roles[] = {
    [FP8EMU_FACTOR_A] = {OPERAND_A, FACTORS},
    [FP8EMU_FACTOR_B] = {OPERAND_B, FACTORS},
    [FP8EMU_ADDEND_A] = {OPERAND_A, ADDENDS},
    [FP8EMU_ADDEND_B] = {OPERAND_B, ADDENDS},
    [FP8EMU_QUERY] = {OPERAND_Q, SCORES},
    [FP8EMU_KEY] = {OPERAND_K, SCORES},
    [FP8EMU_VALUE] = {OPERAND_V, OUTPUTS},
    [FP8EMU_PROBABILITY] = {OPERAND_P, OUTPUTS},
    [FP8EMU_GRADIENT] = {OPERAND_GRAD, FACTORS},
    [FP8EMU_OUTPUT_GRADIENT] = {OPERAND_DO, OUTPUTS},
    [FP8EMU_SCORE_GRADIENT] = {OPERAND_DS, SCORES},
};

static void drop_spaces(char *text)
{
    char *kept = text;

    for (; *text; text++)
        if (!strchr(" \t\r\n", *text))
            *kept++ = *text;
    *kept = '\0';
}

int fp8emu_recipe_parse(fp8emu_recipe **out, const char *text)
{
    fp8emu_recipe *recipe = malloc(sizeof *recipe);
    char *copy = strdup(text);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    int status = -1;

    if (!recipe || !copy || !plain) {
        emu_set_error("Out of memory.");
        goto done;
    }

    /* In a locale with a decimal comma, numbers would be cut in two. */
    locale_t users = uselocale(plain);
    drop_spaces(copy);
    fold_case(copy);
    if (recipe_read(recipe, copy) == 0) {
        recipe_spell(recipe);
        status = recipe_check(recipe);
    }
    if (status == 0) {
        *out = recipe;
        recipe = NULL;
    }
    uselocale(users);

done:
    if (plain)
        freelocale(plain);
    free(copy);
    free(recipe);
    return status;
}

void fp8emu_recipe_free(fp8emu_recipe *recipe)
{
    free(recipe);
}

const char *fp8emu_recipe_text(const fp8emu_recipe *recipe)
{
    return recipe->text;
}

const char *fp8emu_recipe_numerics(const fp8emu_recipe *recipe)
{
    return recipe->numerics;
}

const char *fp8emu_recipe_backward(const fp8emu_recipe *recipe, enum fp8emu_backward product)
{
    return (unsigned)product < FP8EMU_BACKWARD_COUNT ? recipe->backward[product] : "";
}

void recipe_of_product(fp8emu_recipe *out, const fp8emu_recipe *recipe, int product)
{
    const struct treatment *factors = &recipe->operands[backward_place(product, 0)];

    *out = (fp8emu_recipe){.seed = recipe->seed, .mask = DEFAULT_MASK, .smooth = NO_SMOOTHING};
    for (int i = 0; i < OPERAND_COUNT; i++) {
        out->operands[i] = factors[i == OPERAND_GRAD];
        if (i > OPERAND_B && i != OPERAND_GRAD)
            out->operands[i].format = FORMAT_NONE;
        if (i > OPERAND_B ? i != OPERAND_GRAD : factors->choices[SETTING_FIT] >= FP8EMU_FIT_GPTQ)
            out->operands[i].choices[SETTING_FIT] = FP8EMU_FIT_NEAREST;
    }
}

static bool is_role(enum fp8emu_role role)
{
    return (unsigned)role < COUNT_OF(roles);
}

const struct treatment *recipe_treatment(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    static const struct treatment nothing;

    return is_role(role) ? &recipe->operands[roles[role].operand] : &nothing;
}

bool fp8emu_recipe_rotates(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    int icp = recipe_treatment(recipe, role)->choices[SETTING_ICP];

    return icp && roles[role].family != ADDENDS &&
           (icp & (roles[role].family == OUTPUTS ? ICP_PV : ICP_QK));
}

bool fp8emu_recipe_casts(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    return recipe_treatment(recipe, role)->format != FORMAT_NONE ||
           fp8emu_recipe_rotates(recipe, role);
}

bool fp8emu_recipe_accumulates(const fp8emu_recipe *recipe, enum fp8emu_role a, enum fp8emu_role b)
{
    return is_role(a) && is_role(b) && recipe->operands->choices[SETTING_ACCUM] != ACCUM_FP32 &&
           recipe_check_product(recipe, roles[a].operand, roles[b].operand) == 0;
}

int recipe_rotation(const fp8emu_recipe *recipe, enum fp8emu_role role, long long size)
{
    int order = 0;

    if (!fp8emu_recipe_rotates(recipe, role))
        return 1;

    for (int i = 0; i < COUNT_OF(roles); i++) {
        const struct treatment *other = &recipe->operands[roles[i].operand];
        int block = other->format == FORMAT_NONE ? 0 : block_size(other->choices[SETTING_BLOCK]);

        if (roles[i].family == roles[role].family && block && (!order || block < order))
            order = block;
    }

    order = order ? order : 128;
    while (size % order)
        order /= 2;
    return order;
}

void fp8emu_recipe_describe(struct fp8emu_description *out, const fp8emu_recipe *recipe,
                            enum fp8emu_role role)
{
    const struct treatment *treatment = recipe_treatment(recipe, role);
    const int *choices = treatment->choices;
    int accum = recipe->operands->choices[SETTING_ACCUM];
    int block = treatment->format == FORMAT_NONE ? FP8EMU_BLOCK_NONE : choices[SETTING_BLOCK];

    *out = (struct fp8emu_description){
        .format.name = formats[FORMAT_NONE].names[0],
        .block = block_size(block) ? FP8EMU_BLOCK_SIZED : block,
        .block_rows = block >= BLOCK_2X2 ? block_size(block) : block >= BLOCK_1X2,
        .block_columns = block_size(block),
        .scale = block == FP8EMU_BLOCK_NONE ? FP8EMU_SCALE_F32 : choices[SETTING_SCALE],
        .rounding = choices[SETTING_ROUND],
        .amax = choices[SETTING_AMAX],
        .fit = choices[SETTING_FIT],
        .sums = accum == ACCUM_FP32               ? FP8EMU_SUMS_FP32
                : accumulators[accum].model.group ? FP8EMU_SUMS_EMULATED
                                                  : FP8EMU_SUMS_NATIVE,
        .sums_fast = accum != ACCUM_FP32 && !accumulators[accum].block_side,
        .smooths_all = recipe->operands->choices[SETTING_SMOOTH_AT],
        .smooth = recipe->smooth,
    };
    fp8emu_format_at(&out->format, treatment->format - 1);
}

const char *fp8emu_recipe_get(const fp8emu_recipe *recipe, enum fp8emu_role role,
                              const char *setting)
{
    const struct treatment *treatment = recipe_treatment(recipe, role);

    for (int i = 0; i < SETTING_COUNT; i++)
        if (strcmp(setting, settings[i].name) == 0)
            return settings[i].words ? settings[i].words[treatment->choices[i]].name
                                     : treatment->numbers[i];

    if (strcmp(setting, "format") == 0)
        return formats[treatment->format].names[0];
    if (strcmp(setting, "seed") == 0)
        return recipe->seed_text;
    if (strcmp(setting, "smooth") == 0)
        return recipe->smooth_text;
    if (strcmp(setting, "skip") == 0)
        return recipe->skip;
    if (strcmp(setting, "only") == 0)
        return recipe->only;
    return strcmp(setting, "mask") == 0 ? recipe->mask_text : NULL;
}
