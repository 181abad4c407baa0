/* A parsed recipe. */
#ifndef FP8EMU_RECIPE_H
#define FP8EMU_RECIPE_H

#include "format.h"
#include "fp8emu.h"

enum operand {
    OPERAND_A,
    OPERAND_B,
    OPERAND_Q,
    OPERAND_K,
    OPERAND_V,
    OPERAND_P,
    OPERAND_COUNT,
};

enum block {
    BLOCK_TENSOR,
    BLOCK_NONE,
    BLOCK_ROW,
};

enum overflow {
    OVERFLOW_SATURATE,
    OVERFLOW_IEEE,
};

struct treatment {
    const struct format *format; /* NULL leaves the tensor alone */
    enum block block;
};

/* -1e4 in bf16, the mildest mask that models use. */
#define DEFAULT_MASK (-9984.0F)

struct fp8emu_recipe {
    struct treatment operands[OPERAND_COUNT];
    enum overflow overflow;
    float mask; /* minus infinity for none */
    char text[512];
};

/* Indexed by the enums above, and ended by NULL. */
extern const char *const operand_names[];
extern const char *const block_names[];
extern const char *const overflow_names[];

struct treatment recipe_treatment(const fp8emu_recipe *recipe, enum fp8emu_role role);

/* Fills `text` with the shortest spelling that parses back to the same recipe. */
void recipe_spell(fp8emu_recipe *recipe);

#endif
