/* Between a configuration and a recipe. */
#include "fields.h"

#include "arithmetic.h"

#include <stdio.h>
#include <string.h>

enum {
    BLOCK_TEXT_SIZE = 32
};

/* From FP8EMU_TC_Q on. */
static const enum fp8emu_role roles[] = {FP8EMU_QUERY,           FP8EMU_KEY,
                                         FP8EMU_VALUE,           FP8EMU_PROBABILITY,
                                         FP8EMU_OUTPUT_GRADIENT, FP8EMU_SCORE_GRADIENT};

static const char *word(const struct fp8emu_tc *config, enum fp8emu_tc_field field)
{
    return fp8emu_tc_word(field, config->choices[field], false);
}

static void spell_block(char out[BLOCK_TEXT_SIZE], const int block[2])
{
    const char *whole = block[0] ? "tensor" : "none";

    if (block[0] > 1 || block[1] > 1)
        snprintf(out, BLOCK_TEXT_SIZE, "%dx%d", block[0], block[1]);
    else
        snprintf(out, BLOCK_TEXT_SIZE, "%s", block[0] == block[1] ? whole : "row");
}

/* At a plain product, Q is `a` and K is `b`. */
void fp8emu_tc_recipe(char out[FP8EMU_TC_TEXT_SIZE], const struct fp8emu_tc *config)
{
    const int *choices = config->choices;
    const char *q = word(config, FP8EMU_TC_Q);
    const char *k = word(config, FP8EMU_TC_K);
    char block[BLOCK_TEXT_SIZE];

    spell_block(block, config->block);
    snprintf(out, FP8EMU_TC_TEXT_SIZE,
             "a=%s,b=%s,q=%s,k=%s,v=%s,p=%s,do=%s,ds=%s,"
             "block=%s,scale=%s,scalemode=%s,round=%s%s%s,icp_math=%s",
             q, k, q, k, word(config, FP8EMU_TC_V), word(config, FP8EMU_TC_P),
             word(config, FP8EMU_TC_DO), word(config, FP8EMU_TC_DS), block,
             word(config, FP8EMU_TC_SCALE), word(config, FP8EMU_TC_SCALE_MODE),
             word(config, FP8EMU_TC_ROUNDING), choices[FP8EMU_TC_ICP_QK] ? ",icp=qk" : "",
             choices[FP8EMU_TC_ICP_PV] ? ",icp=pv" : "",
             choices[FP8EMU_TC_ICP_FP32] ? "f32" : "match");
}

static void take_block(struct fp8emu_tc *config, const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    struct fp8emu_description cast;

    fp8emu_recipe_describe(&cast, recipe, role);
    config->block[0] = cast.block_rows ? cast.block_rows : cast.block == FP8EMU_BLOCK_TENSOR;
    config->block[1] = cast.block_rows ? cast.block_columns : cast.block != FP8EMU_BLOCK_NONE;
}

static void take_choice(struct fp8emu_tc *config, enum fp8emu_tc_field field, const char *word)
{
    config->choices[field] = (int)larger(0, tc_find(field, word));
}

/* The nearest configuration: what it cannot hold is left out. */
static void approximate(struct fp8emu_tc *out, const fp8emu_recipe *recipe)
{
    int *choices = out->choices;

    fp8emu_tc_clear(out);
    for (int i = 0; i < COUNT_OF(roles); i++) {
        take_choice(out, FP8EMU_TC_Q + i, fp8emu_recipe_get(recipe, roles[i], "format"));
        if (!choices[FP8EMU_TC_Q + i])
            continue;

        take_block(out, recipe, roles[i]);
        take_choice(out, FP8EMU_TC_SCALE, fp8emu_recipe_get(recipe, roles[i], "scale"));
        take_choice(out, FP8EMU_TC_SCALE_MODE, fp8emu_recipe_get(recipe, roles[i], "scalemode"));
        take_choice(out, FP8EMU_TC_ROUNDING, fp8emu_recipe_get(recipe, roles[i], "round"));
    }

    choices[FP8EMU_TC_ICP_QK] = fp8emu_recipe_rotates(recipe, FP8EMU_QUERY);
    choices[FP8EMU_TC_ICP_PV] = fp8emu_recipe_rotates(recipe, FP8EMU_VALUE);
    choices[FP8EMU_TC_ICP_FP32] =
        (choices[FP8EMU_TC_ICP_QK] || choices[FP8EMU_TC_ICP_PV]) &&
        strcmp(fp8emu_recipe_get(recipe, FP8EMU_QUERY, "icp_math"), "f32") == 0;
}

static bool spells(const char *text, const fp8emu_recipe *recipe)
{
    fp8emu_recipe *parsed = NULL;
    bool is_same = fp8emu_recipe_parse(&parsed, text) == 0 &&
                   strcmp(fp8emu_recipe_text(parsed), fp8emu_recipe_text(recipe)) == 0;

    fp8emu_recipe_free(parsed);
    return is_same;
}

/* It fits if it comes back as the same recipe, or does so once plain products are left out. */
bool fp8emu_tc_from_recipe(struct fp8emu_tc *out, const fp8emu_recipe *recipe)
{
    char text[FP8EMU_TC_TEXT_SIZE];
    char for_attention[2 * FP8EMU_TC_TEXT_SIZE];

    approximate(out, recipe);
    fp8emu_tc_recipe(text, out);
    snprintf(for_attention, sizeof for_attention, "%s,a=none,b=none", text);
    return spells(text, recipe) || spells(for_attention, recipe);
}
