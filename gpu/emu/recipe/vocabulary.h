/* Every word of the recipe language but the formats, each with a line that explains it. */
#ifndef FP8EMU_VOCABULARY_H
#define FP8EMU_VOCABULARY_H

#include "choices.h"
#include "format.h"
#include "fp8emu.h"

enum operand {
    OPERAND_A,
    OPERAND_B,
    OPERAND_Q,
    OPERAND_K,
    OPERAND_V,
    OPERAND_P,
    FORWARD_OPERANDS,
    OPERAND_GRAD = FORWARD_OPERANDS,
    OPERAND_DO,
    OPERAND_DS,
    OPERAND_COUNT,

    /* After those, the two factors of each backward product: see `backward_products`. */
    TREATMENT_COUNT = OPERAND_COUNT + 2 * FP8EMU_BACKWARD_COUNT,
};

enum setting_name {
    SETTING_BLOCK,
    SETTING_SCALE,
    SETTING_SCALE_MODE,
    SETTING_ROUND,
    SETTING_OVERFLOW,
    SETTING_DAZ,
    SETTING_AMAX,
    SETTING_HISTORY,
    SETTING_MARGIN,
    SETTING_QUOTIENT,
    SETTING_FIT,
    OPERAND_SETTINGS, /* those above can differ between operands */
    SETTING_ICP = OPERAND_SETTINGS,
    SETTING_ICP_DTYPE,
    SETTING_ICP_MATH,
    SETTING_ICP_SIGNS,
    SETTING_ACCUM,
    SETTING_SMOOTH_AT,
    SETTING_COUNT,
};

/* Choices that the enums of the public headers do not have. */
enum {
    BLOCK_1X2 = FP8EMU_BLOCK_SIZED,
    BLOCK_2X2 = BLOCK_1X2 + 8,
    BLOCK_1X128 = BLOCK_1X2 + 6,
    BLOCK_128X128 = BLOCK_2X2 + 6,
};

enum {
    ICP_QK = 1,
    ICP_PV = 2,
};

/* A choice is the index of a word, or in a setting that has no words, the number itself. */
struct setting {
    const char *name;
    const struct word *words;
    const char *help;
    int usual; /* the default choice */
    int bare;  /* the choice that the name alone stands for, or 0 */
    int least; /* of a number */
    int most;
    bool is_for_weights; /* without an operand's name it reaches `b` alone */
};

/* A recipe that has a name. */
struct preset {
    const char *name;
    const char *text; /* as recipe_spell() would write it */
    const char *help;
    const char *note; /* where it differs from shipped kernels, or "" */
};

struct backward_product {
    struct word word;
    enum operand factors[2]; /* the forward pass's, and the gradient */
};

extern const struct backward_product backward_products[FP8EMU_BACKWARD_COUNT];
extern const struct preset presets[]; /* ends with a row that has no name */
extern const struct word operand_words[];
extern const struct word open_settings[]; /* whose values are not words */
extern const struct setting settings[SETTING_COUNT];

/* Where a recipe has the treatment of a backward product's factor 0 or 1. */
static inline int backward_place(int product, int factor)
{
    return OPERAND_COUNT + 2 * product + factor;
}

/* N, for the choices 1xN and NxN; otherwise 0. */
static inline int block_size(int block)
{
    return block < BLOCK_1X2 ? 0 : 2 << (block - (block < BLOCK_2X2 ? BLOCK_1X2 : BLOCK_2X2));
}

/* Formats wider than a byte have range enough, so they go unscaled. */
static inline int default_choice(enum setting_name setting, int format)
{
    return setting == SETTING_BLOCK && grid_bits(formats[format].grid) > 8
               ? FP8EMU_BLOCK_NONE
               : settings[setting].usual;
}

#endif
