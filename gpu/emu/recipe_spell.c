/* The canonical text of a recipe: what most operands share, then the exceptions. */
#include "recipe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void add_part(fp8emu_recipe *recipe, const char *key, const char *joint, const char *value)
{
    size_t used = strlen(recipe->text);

    snprintf(recipe->text + used, sizeof recipe->text - used, "%s%s%s%s", used ? "," : "", key,
             joint, value);
}

/* Of equally common names, the first. All come from tables, so pointers can be compared. */
static const char *commonest(const char *const names[OPERAND_COUNT])
{
    const char *best = names[0];
    int best_count = 0;

    for (int i = 0; i < OPERAND_COUNT; i++) {
        int count = 0;

        for (int j = 0; j < OPERAND_COUNT; j++)
            count += names[j] == names[i];
        if (count > best_count) {
            best = names[i];
            best_count = count;
        }
    }
    return best;
}

static void add_exceptions(fp8emu_recipe *recipe, const char *const names[OPERAND_COUNT],
                           const char *usual, const char *joint)
{
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (names[i] != usual)
            add_part(recipe, operand_names[i], joint, names[i]);
}

void recipe_spell(fp8emu_recipe *recipe)
{
    static const char none[] = "none";
    const char *format_of[OPERAND_COUNT];
    const char *block_of[OPERAND_COUNT];

    for (int i = 0; i < OPERAND_COUNT; i++) {
        format_of[i] = recipe->operands[i].format ? recipe->operands[i].format->names[0] : none;
        block_of[i] = block_names[recipe->operands[i].block];
    }

    const char *format = commonest(format_of);
    if (format != none)
        add_part(recipe, "", "", format);
    add_exceptions(recipe, format_of, format, "=");
    if (!recipe->text[0])
        add_part(recipe, "", "", none);

    const char *block = commonest(block_of);
    if (block != block_names[BLOCK_TENSOR])
        add_part(recipe, "block", "=", block);
    add_exceptions(recipe, block_of, block, ".block=");

    if (recipe->overflow != OVERFLOW_SATURATE)
        add_part(recipe, "overflow", "=", overflow_names[recipe->overflow]);

    if (recipe->mask != DEFAULT_MASK) {
        char number[32];

        snprintf(number, sizeof number, "%.9g", (double)recipe->mask);
        add_part(recipe, "mask", "=", isinf(recipe->mask) ? none : number);
    }
}
