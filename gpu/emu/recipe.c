/* The recipe language: a format or a preset, then settings, separated by commas. */
#include "recipe.h"

#include "error.h"
#include "words.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const operand_names[] = {"a", "b", "q", "k", "v", "p", NULL};
const char *const block_names[] = {"tensor", "none", "row", NULL};
const char *const overflow_names[] = {"saturate", "ieee", NULL};

static const struct preset {
    const char *name;
    const char *format;
    enum block block;
} presets[] = {
    {"rowwise", "e4m3", BLOCK_ROW},
};

/* The operands that a setting reaches: from `first` up to but not including `end`. */
struct reach {
    int first;
    int end;
};

static const struct reach every_operand = {0, OPERAND_COUNT};

static int choose(const char *word, const char *const *names, const char *what)
{
    struct lookup lookup = {.word = word};

    for (int i = 0; names[i]; i++)
        if (lookup_offer(&lookup, names[i]))
            return i;

    lookup_report(&lookup, what);
    return -1;
}

static int set_format(fp8emu_recipe *recipe, struct reach reach, struct lookup *lookup)
{
    const struct format *found = NULL;

    for (const struct format *format = formats; format->names[0]; format++)
        for (int i = 0; i < FORMAT_NAMES; i++)
            if (lookup_offer(lookup, format->names[i]))
                found = format;

    if (!found && !lookup_offer(lookup, "none")) {
        lookup_report(lookup, "format");
        return -1;
    }

    for (int i = reach.first; i < reach.end; i++)
        recipe->operands[i].format = found;
    return 0;
}

static int set_block(fp8emu_recipe *recipe, struct reach reach, const char *value)
{
    int block = choose(value, block_names, "block");
    if (block < 0)
        return -1;

    for (int i = reach.first; i < reach.end; i++)
        recipe->operands[i].block = (enum block)block;
    return 0;
}

static int set_every_block(fp8emu_recipe *recipe, const char *value)
{
    return set_block(recipe, every_operand, value);
}

static int set_overflow(fp8emu_recipe *recipe, const char *value)
{
    int overflow = choose(value, overflow_names, "overflow rule");
    if (overflow < 0)
        return -1;

    recipe->overflow = (enum overflow)overflow;
    return 0;
}

static int set_mask(fp8emu_recipe *recipe, const char *value)
{
    char *end = NULL;

    if (strcmp(value, "none") == 0) {
        recipe->mask = -INFINITY;
        return 0;
    }

    recipe->mask = strtof(value, &end);
    if (end == value || *end || !isfinite(recipe->mask))
        return emu_fail("mask= takes a number such as -1e4, or none, not '%.32s'.", value);
    return 0;
}

static const struct setting {
    const char *name;
    int (*set)(fp8emu_recipe *recipe, const char *value);
} settings[] = {
    {"block", set_every_block},
    {"overflow", set_overflow},
    {"mask", set_mask},
};

/* "a.block=row" */
static int apply_operand_setting(fp8emu_recipe *recipe, const char *operand_name, const char *key,
                                 const char *value)
{
    static const char *const keys[] = {"block", NULL};
    int operand = choose(operand_name, operand_names, "operand");

    if (operand < 0 || choose(key, keys, "operand setting") < 0)
        return -1;
    return set_block(recipe, (struct reach){operand, operand + 1}, value);
}

static int apply_setting(fp8emu_recipe *recipe, char *key, const char *value)
{
    struct lookup lookup = {.word = key};
    char *dot = strchr(key, '.');

    if (dot) {
        *dot = '\0';
        return apply_operand_setting(recipe, key, dot + 1, value);
    }

    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (lookup_offer(&lookup, settings[i].name))
            return settings[i].set(recipe, value);

    for (int i = 0; i < OPERAND_COUNT; i++)
        if (lookup_offer(&lookup, operand_names[i]))
            return set_format(recipe, (struct reach){i, i + 1}, &(struct lookup){.word = value});

    lookup_report(&lookup, "setting");
    return -1;
}

/* A format or a preset. */
static int apply_word(fp8emu_recipe *recipe, const char *word)
{
    struct lookup lookup = {.word = word};

    for (size_t i = 0; i < sizeof presets / sizeof *presets; i++) {
        if (lookup_offer(&lookup, presets[i].name)) {
            lookup.word = presets[i].format;
            set_every_block(recipe, block_names[presets[i].block]);
            break;
        }
    }
    return set_format(recipe, every_operand, &lookup);
}

static int apply_parts(fp8emu_recipe *recipe, char *text)
{
    char *rest = NULL;
    char *part = strtok_r(text, ",", &rest);
    bool names_format = false;

    if (!part)
        return emu_fail("The recipe is empty. Name a format, such as e4m3.");

    for (; part; part = strtok_r(NULL, ",", &rest)) {
        char *equals = strchr(part, '=');

        if (equals)
            *equals = '\0';
        if ((equals ? apply_setting(recipe, part, equals + 1) : apply_word(recipe, part)) < 0)
            return -1;
        names_format |= !equals || (equals - part == 1);
    }

    if (!names_format)
        return emu_fail("The recipe names no format. Begin it with one, as in e4m3,block=row.");
    return 0;
}

/* Drops spaces and folds letter case, in place. */
static void simplify(char *text)
{
    char *kept = text;

    for (; *text; text++)
        if (!strchr(" \t\r\n", *text))
            *kept++ = (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text);
    *kept = '\0';
}

int fp8emu_recipe_parse(fp8emu_recipe **out, const char *text)
{
    fp8emu_recipe *recipe = calloc(1, sizeof *recipe);
    char *copy = strdup(text);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    int status = -1;

    if (!recipe || !copy || !plain) {
        emu_set_error("Out of memory.");
        goto done;
    }

    /* In a locale with a decimal comma, numbers would be cut in two. */
    locale_t users = uselocale(plain);
    recipe->mask = DEFAULT_MASK;
    simplify(copy);
    status = apply_parts(recipe, copy);
    recipe_spell(recipe);
    uselocale(users);

    if (status == 0) {
        *out = recipe;
        recipe = NULL;
    }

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

struct treatment recipe_treatment(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    static const enum operand operands[] = {
        [FP8EMU_FACTOR_A] = OPERAND_A, [FP8EMU_FACTOR_B] = OPERAND_B,
        [FP8EMU_ADDEND_A] = OPERAND_A, [FP8EMU_ADDEND_B] = OPERAND_B,
        [FP8EMU_QUERY] = OPERAND_Q,    [FP8EMU_KEY] = OPERAND_K,
        [FP8EMU_VALUE] = OPERAND_V,    [FP8EMU_PROBABILITY] = OPERAND_P,
    };

    if ((size_t)role >= sizeof operands / sizeof *operands)
        return (struct treatment){0};
    return recipe->operands[operands[role]];
}

bool fp8emu_recipe_casts(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    return recipe_treatment(recipe, role).format != NULL;
}
