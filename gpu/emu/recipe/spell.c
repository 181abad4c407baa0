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

static void spell_operands(fp8emu_recipe *recipe)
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
}

/* A field of a treatment is a setting, or else its format. */
enum {
    FIELD_FORMAT = -1
};

static int field_of(const struct treatment *treatment, int field)
{
    if (field == FIELD_FORMAT)
        return treatment->format;
    return field < OPERAND_SETTINGS && treatment->format == FORMAT_NONE ? UNSET
                                                                        : treatment->choices[field];
}

static void add_field(fp8emu_recipe *recipe, const char *owner, int field, int value)
{
    if (field == FIELD_FORMAT)
        add_part(recipe, NULL, owner, formats[value].names[0]);
    else
        add_choice(recipe, owner, field, value);
}

/* Adds what the text so far would get wrong about one field of a backward product. */
static void spell_product_field(fp8emu_recipe *recipe, int product, int field)
{
    const struct backward_product *row = &backward_products[product];
    const struct treatment *wanted = &recipe->operands[backward_place(product, 0)];
    int values[2] = {field_of(&wanted[0], field), field_of(&wanted[1], field)};
    char text[NUMERICS_SIZE];
    fp8emu_recipe implied;

    snprintf(text, sizeof text, "%.*s", NUMERICS_SIZE - 1, recipe->text);
    recipe_read(&implied, text);

    for (int i = 0; i < 2; i++) {
        char owner[16];

        if (values[i] == field_of(&implied.operands[backward_place(product, i)], field))
            continue;
        if (values[0] == values[1]) {
            add_field(recipe, row->word.name, field, values[i]);
            return;
        }
        snprintf(owner, sizeof owner, "%s.%s", row->word.name, operand_words[row->factors[i]].name);
        add_field(recipe, owner, field, values[i]);
    }
}

static void spell_product(fp8emu_recipe *recipe, int product)
{
    size_t length = strlen(recipe->text);
    fp8emu_recipe own;

    for (int field = FIELD_FORMAT; field < SETTING_COUNT; field++)
        if (field != SETTING_FIT)
            spell_product_field(recipe, product, field);
    if (strlen(recipe->text) == length)
        return;

    recipe_of_product(&own, recipe, product);
    spell_operands(&own);
    snprintf(recipe->backward[product], NUMERICS_SIZE, "%.*s", NUMERICS_SIZE - 1, own.text);
}

void recipe_spell(fp8emu_recipe *recipe)
{
    spell_operands(recipe);
    for (int i = 0; recipe->names_products && i < FP8EMU_BACKWARD_COUNT; i++)
        spell_product(recipe, i);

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
