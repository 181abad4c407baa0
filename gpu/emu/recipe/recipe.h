/* A parsed recipe: for each operand and each setting, the index of a word in the vocabulary. */
#ifndef FP8EMU_RECIPE_H
#define FP8EMU_RECIPE_H

#include "fp8emu.h"
#include "vocabulary.h"

/* -1e4 in bf16, the mildest mask that models use. */
#define DEFAULT_MASK (-9984.0F)
#define NO_SMOOTHING (-1.0)

enum {
    GLOBS_SIZE = 2048,
    NUMERICS_SIZE = 4096, /* room for every setting of every operand */
    NUMBER_SIZE = 24,
};

enum {
    UNSET = -1 /* as a choice, until the recipe is settled */
};

struct treatment {
    int format; /* a row of `formats` */
    int choices[SETTING_COUNT];
    char numbers[OPERAND_SETTINGS][NUMBER_SIZE]; /* the text of each choice that is a number */
};

struct fp8emu_recipe {
    struct treatment operands[TREATMENT_COUNT];
    bool names_products; /* its text has a part for one */
    unsigned long long seed;
    float mask;    /* minus infinity for none */
    double smooth; /* NO_SMOOTHING, or from 0 to 1 */
    char seed_text[NUMBER_SIZE];
    char mask_text[NUMBER_SIZE];
    char smooth_text[NUMBER_SIZE];
    char skip[GLOBS_SIZE]; /* module paths, as globs with | between them */
    char only[GLOBS_SIZE];
    char backward[FP8EMU_BACKWARD_COUNT][NUMERICS_SIZE];
    char numerics[NUMERICS_SIZE];
    char text[NUMERICS_SIZE + 2 * (GLOBS_SIZE + sizeof ",skip=")];
};

/* Reads text that has no spaces or capitals, and cuts it up in doing so. */
int recipe_read(fp8emu_recipe *recipe, char *text);

/* Gives unset choices their defaults, and likewise those that have no effect. */
int recipe_settle(fp8emu_recipe *recipe);

/* Fills in the texts. Recipes that do the same get the same spelling. */
void recipe_spell(fp8emu_recipe *recipe);

/* A settled recipe that has the treatments of one backward product, and no others. */
void recipe_of_product(fp8emu_recipe *out, const fp8emu_recipe *recipe, int product);

/* Refuses settings that cannot work together. */
int recipe_check(const fp8emu_recipe *recipe);

/* Refuses two factors that the recipe's accumulator, which must not be fp32, cannot multiply. */
int recipe_check_product(const fp8emu_recipe *recipe, enum operand a, enum operand b);

/* A role that is out of range has a treatment that does nothing. */
const struct treatment *recipe_treatment(const fp8emu_recipe *recipe, enum fp8emu_role role);

/* The order of the Hadamard matrix for a summed dimension of this size. Both factors share it. */
int recipe_rotation(const fp8emu_recipe *recipe, enum fp8emu_role role, long long size);

#endif
