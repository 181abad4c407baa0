/* A parsed recipe: for each operand and each setting, the index of a word in the vocabulary. */
#ifndef FP8EMU_RECIPE_H
#define FP8EMU_RECIPE_H

#include "fp8emu.h"
#include "vocabulary.h"

/* -1e4 in bf16, the mildest mask that models use. */
#define DEFAULT_MASK (-9984.0F)

enum {
    GLOBS_SIZE = 2048
};

struct treatment {
    int format; /* a row of `formats` */
    int choices[SETTING_COUNT];
};

struct fp8emu_recipe {
    struct treatment operands[OPERAND_COUNT];
    unsigned long long seed;
    float mask; /* minus infinity for none */
    char seed_text[24];
    char mask_text[24];
    char skip[GLOBS_SIZE]; /* module paths, as globs with | between them */
    char only[GLOBS_SIZE];
    char text[1536 + 2 * GLOBS_SIZE];
};

/* Reads text that has no spaces or capitals, and cuts it up in doing so. */
int recipe_read(fp8emu_recipe *recipe, char *text);

/* Fills in the texts. Recipes that do the same get the same spelling. */
void recipe_spell(fp8emu_recipe *recipe);

/* Refuses settings that cannot work together. */
int recipe_check(const fp8emu_recipe *recipe);

/* A role that is out of range has a treatment that does nothing. */
const struct treatment *recipe_treatment(const fp8emu_recipe *recipe, enum fp8emu_role role);

/* The order of the Hadamard matrix for a summed dimension of this size. Both factors share it. */
int recipe_rotation(const fp8emu_recipe *recipe, enum fp8emu_role role, long long size);

#endif
