/* The canonical text of a recipe: what most operands share, then the exceptions. */
#include "recipe.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Appends "operand.key=value", leaving out each piece that is NULL. */
static void add_part(fp8emu_recipe *recipe, const char *operand, const char *key, const char *value)
{
    size_t used = strlen(recipe->text);

    snprintf(recipe->text + used, sizeof recipe->text - used, "%s%s%s%s%s%s", used ? "," : "",
             operand ? operand : "", operand ? "." : "", key, value ? "=" : "", value ? value : "");
}

static void add_choice(fp8emu_recipe *recipe, const char *operand, int setting, int choice)
{
    const struct setting *row = &settings[setting];
    char number[NUMBER_SIZE];

    snprintf(number, sizeof number, "%d", choice);
    if (choice && choice == row->bare)
        add_part(recipe, operand, row->name, NULL);
    else
        add_part(recipe, operand, row->name, row->words ? row->words[choice].name : number);
}

/* Of equally common values, the first. */
static int commonest(const int *values, int count)
{
    int best = 0;
    int best_votes = 0;

    for (int i = 0; i < count; i++) {
        int votes = 0;

        for (int j = 0; j < count; j++)
            votes += values[j] == values[i];
        if (votes > best_votes) {
            best = values[i];
            best_votes = votes;
        }
    }
    return best;
}

static void spell_formats(fp8emu_recipe *recipe)
{
    int chosen[OPERAND_COUNT];

    for (int i = 0; i < OPERAND_COUNT; i++)
        chosen[i] = recipe->operands[i].format;

    int usual = commonest(chosen, FORWARD_OPERANDS);
    if (usual != FORMAT_NONE)
        add_part(recipe, NULL, formats[usual].names[0], NULL);

    for (int i = 0; i < OPERAND_COUNT; i++)
        if (chosen[i] != (i < FORWARD_OPERANDS ? usual : FORMAT_NONE))
            add_part(recipe, NULL, operand_words[i].name, formats[chosen[i]].names[0]);
    if (!recipe->text[0])
        add_part(recipe, NULL, formats[FORMAT_NONE].names[0], NULL);
}

/* An operand that has no format has no say. */
static void spell_operand_setting(fp8emu_recipe *recipe, int setting)
{
    const struct treatment *operands = recipe->operands;
    int chosen[OPERAND_COUNT];
    int count = 0;
    bool is_spelled = false;

    for (int i = 0; i < OPERAND_COUNT; i++)
        if (operands[i].format != FORMAT_NONE)
            chosen[count++] = operands[i].choices[setting];

    int usual = commonest(chosen, count);
    for (int i = 0; i < OPERAND_COUNT; i++)
        is_spelled |= operands[i].format != FORMAT_NONE && operands[i].choices[setting] == usual &&
                      usual != default_choice(setting, operands[i].format);
    if (is_spelled)
        add_choice(recipe, NULL, setting, usual);

    for (int i = 0; i < OPERAND_COUNT; i++) {
        int implied = is_spelled ? usual : default_choice(setting, operands[i].format);

        if (operands[i].format != FORMAT_NONE && operands[i].choices[setting] != implied)
            add_choice(recipe, operand_words[i].name, setting, operands[i].choices[setting]);
    }
}

static void spell_weight_setting(fp8emu_recipe *recipe, int setting)
{
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (recipe->operands[i].choices[setting] != settings[setting].usual)
            add_choice(recipe, i == OPERAND_B ? NULL : operand_words[i].name, setting,
                       recipe->operands[i].choices[setting]);
}

void recipe_spell(fp8emu_recipe *recipe)
{
    spell_formats(recipe);
    for (int i = 0; i < OPERAND_SETTINGS; i++) {
        (settings[i].is_for_weights ? spell_weight_setting : spell_operand_setting)(recipe, i);
        for (int j = 0; !settings[i].words && j < OPERAND_COUNT; j++)
            snprintf(recipe->operands[j].numbers[i], NUMBER_SIZE, "%d",
                     recipe->operands[j].choices[i]);
    }

    snprintf(recipe->smooth_text, sizeof recipe->smooth_text,
             recipe->smooth == NO_SMOOTHING ? "none" : "%.9g", recipe->smooth);
    if (recipe->smooth != NO_SMOOTHING)
        add_part(recipe, NULL, "smooth", recipe->smooth_text);

    for (int i = OPERAND_SETTINGS; i < SETTING_COUNT; i++)
        if (recipe->operands->choices[i])
            add_choice(recipe, NULL, i, recipe->operands->choices[i]);

    snprintf(recipe->seed_text, sizeof recipe->seed_text, "%llu", recipe->seed);
    if (recipe->seed)
        add_part(recipe, NULL, "seed", recipe->seed_text);

    snprintf(recipe->mask_text, sizeof recipe->mask_text, isinf(recipe->mask) ? "none" : "%.9g",
             (double)recipe->mask);
    if (recipe->mask != DEFAULT_MASK)
        add_part(recipe, NULL, "mask", recipe->mask_text);

    /* The presets are written in this same form. */
    for (const struct preset *preset = presets; preset->name; preset++)
        if (strcmp(recipe->text, preset->text) == 0)
            snprintf(recipe->text, sizeof recipe->text, "%s", preset->name);

    snprintf(recipe->numerics, sizeof recipe->numerics, "%.*s", NUMERICS_SIZE - 1, recipe->text);
    if (*recipe->only)
        add_part(recipe, NULL, "only", recipe->only);
    if (*recipe->skip)
        add_part(recipe, NULL, "skip", recipe->skip);
}
