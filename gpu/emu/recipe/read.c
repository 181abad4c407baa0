/* The recipe language: a format or a preset, then settings, separated by commas. */
#include "recipe.h"

#include "error.h"
#include "tensorcast.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct reader {
    fp8emu_recipe *recipe;
    bool has_format;
};

/* The operands that a part reaches: from `first` up to but not including `end`. */
struct reach {
    int first;
    int end;
};

static const struct reach every_operand = {0, OPERAND_COUNT};

static int find_word(struct lookup *lookup, const struct word *words)
{
    for (int i = 0; words[i].name; i++)
        if (lookup_offer(lookup, words[i].name))
            return i;
    return -1;
}

static int find_setting(struct lookup *lookup, int count)
{
    for (int i = 0; i < count; i++)
        if (lookup_offer(lookup, settings[i].name))
            return i;
    return -1;
}

static int find_product(struct lookup *lookup)
{
    for (int i = 0; i < FP8EMU_BACKWARD_COUNT; i++)
        if (lookup_offer(lookup, backward_products[i].word.name))
            return i;
    return -1;
}

static int set_format(struct reader *reader, struct reach reach, struct lookup *lookup)
{
    int format = format_look_up(lookup);

    if (format < 0)
        return lookup_fail(lookup, "format");

    for (int i = reach.first; i < reach.end; i++)
        reader->recipe->operands[i].format = format;
    reader->has_format = true;
    return 0;
}

static void choose(fp8emu_recipe *recipe, struct reach reach, int setting, int choice)
{
    for (int i = reach.first; i < reach.end; i++) {
        int *chosen = &recipe->operands[i].choices[setting];
        bool adds = setting == SETTING_ICP && choice && *chosen != UNSET; /* icp=qk,icp=pv */

        *chosen = adds ? *chosen | choice : choice;
    }
}

static int set_word(fp8emu_recipe *recipe, struct reach reach, int setting, const char *value)
{
    struct lookup lookup = {.word = value};
    int choice = find_word(&lookup, settings[setting].words);

    if (choice < 0 && setting == SETTING_SCALE_MODE && lookup_offer(&lookup, "rceil"))
        choice = FP8EMU_MODE_TOPBINADE;
    if (choice < 0 && setting == SETTING_SCALE && strcmp(value, "e5m3") == 0)
        return emu_fail("e5m3 scales are not emulated. Use scale=e4m3, e8m0, bf16, f16 or f32.");
    if (choice < 0 && setting == SETTING_BLOCK && strpbrk(value, "0123456789"))
        return emu_fail("A block is 1xN or NxN, with N a power of two from 2 to 256, not '%.32s'. "
                        "Did you mean '%s'?",
                        value, lookup.nearest);
    if (choice < 0)
        return lookup_fail(&lookup, settings[setting].name);

    choose(recipe, reach, setting, choice);
    return 0;
}

static bool read_whole(unsigned long long *out, const char *value)
{
    errno = 0;
    *out = strtoull(value, NULL, 10);
    return *value && !value[strspn(value, "0123456789")] && !errno;
}

/* `value` is NULL where the setting's name stands alone. */
static int set_choice(fp8emu_recipe *recipe, struct reach reach, int setting, const char *value)
{
    const struct setting *row = &settings[setting];
    unsigned long long number = 0;

    if (!value && !row->bare)
        return emu_fail("%s needs a value, as in %s=%s.", row->name, row->name,
                        row->words ? row->words->name : "1");
    if (row->words)
        return set_word(recipe, reach, setting, value ? value : row->words[row->bare].name);
    if (!value || !read_whole(&number, value) || number < (unsigned)row->least ||
        number > (unsigned)row->most)
        return emu_fail("%s= takes a whole number from %d to %d, not '%.32s'.", row->name,
                        row->least, row->most, value ? value : "");

    choose(recipe, reach, setting, (int)number);
    return 0;
}

static struct reach usual_reach(int setting)
{
    return settings[setting].is_for_weights ? (struct reach){OPERAND_B, OPERAND_B + 1}
                                            : every_operand;
}

static int set_smooth(fp8emu_recipe *recipe, const char *value)
{
    char *end = NULL;

    if (strcmp(value, "none") == 0) {
        recipe->smooth = NO_SMOOTHING;
        return 0;
    }

    recipe->smooth = strtod(value, &end) + 0.0; /* the sum has no negative zero */
    if (end == value || *end || !(recipe->smooth >= 0 && recipe->smooth <= 1))
        return emu_fail("smooth= takes a number from 0 to 1, such as 0.5, or none; not '%.32s'.",
                        value);
    return 0;
}

static int set_seed(fp8emu_recipe *recipe, const char *value)
{
    if (!read_whole(&recipe->seed, value))
        return emu_fail("seed= takes a whole number from 0 to 2^64 - 1, not '%.32s'.", value);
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

/* These are written into Python source, so they hold nothing that could end a string. */
static int add_globs(char globs[GLOBS_SIZE], const char *key, const char *value)
{
    size_t used = strcmp(value, "none") == 0 ? 0 : strlen(globs);

    if (!*value || value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789_.-*?[]!|")])
        return emu_fail("%s= takes a module path such as model.layers.0, in which * ? and [] are "
                        "wildcards; not '%.32s'.",
                        key, value);
    if (used + strlen(value) + 2 > GLOBS_SIZE)
        return emu_fail("%s= has too many paths. Join some with wildcards.", key);

    snprintf(globs + used, GLOBS_SIZE - used, "%s%s", used ? "|" : "",
             strcmp(value, "none") == 0 ? "" : value);
    return 0;
}

/* "a.block=row", or with no value, "a.daz". */
static int read_for_operand(fp8emu_recipe *recipe, const char *name, const char *key,
                            const char *value)
{
    struct lookup operand_lookup = {.word = name};
    struct lookup key_lookup = {.word = key};
    int operand = find_word(&operand_lookup, operand_words);
    int setting = find_setting(&key_lookup, SETTING_COUNT);

    if (operand < 0) {
        find_product(&operand_lookup);
        return lookup_fail(&operand_lookup, "operand");
    }
    if (setting >= OPERAND_SETTINGS || find_word(&(struct lookup){.word = key}, open_settings) >= 0)
        return emu_fail("%s is for the whole recipe. Leave out '%s.'.", key, name);
    if (setting < 0)
        return lookup_fail(&key_lookup, "operand setting");

    return set_choice(recipe, (struct reach){operand, operand + 1}, setting, value);
}

static int read_setting(struct reader *reader, const char *key, const char *value)
{
    struct lookup lookup = {.word = key};
    int found = find_setting(&lookup, SETTING_COUNT);

    if (found >= 0)
        return set_choice(reader->recipe, usual_reach(found), found, value);
    if (lookup_offer(&lookup, "seed"))
        return set_seed(reader->recipe, value);
    if (lookup_offer(&lookup, "mask"))
        return set_mask(reader->recipe, value);
    if (lookup_offer(&lookup, "smooth"))
        return set_smooth(reader->recipe, value);
    if (lookup_offer(&lookup, "skip"))
        return add_globs(reader->recipe->skip, key, value);
    if (lookup_offer(&lookup, "only"))
        return add_globs(reader->recipe->only, key, value);

    found = find_word(&lookup, operand_words);
    if (found < 0) {
        find_product(&lookup); /* for the nearest word */
        return lookup_fail(&lookup, "setting");
    }
    return set_format(reader, (struct reach){found, found + 1}, &(struct lookup){.word = value});
}

/* What follows "wgrad": "=none", ".icp", ".a=none" or ".a.block=row". */
static int read_for_product(struct reader *reader, int product, char *key, const char *value)
{
    const struct backward_product *row = &backward_products[product];
    struct reach reach = {backward_place(product, 0), backward_place(product, 2)};

    reader->recipe->names_products = true;
    for (int i = 0; key && i < 2; i++) {
        const char *operand = operand_words[row->factors[i]].name;

        if (strcspn(key, ".") == strlen(operand) && strncmp(key, operand, strlen(operand)) == 0) {
            reach = (struct reach){backward_place(product, i), backward_place(product, i + 1)};
            strsep(&key, ".");
            break;
        }
    }
    if (!key && !value)
        return emu_fail("%s needs a format or a setting, as in %s=none or %s.round=stochastic.",
                        row->word.name, row->word.name, row->word.name);
    if (!key)
        return set_format(reader, reach, &(struct lookup){.word = value});

    int setting = find_setting(&(struct lookup){.word = key}, SETTING_SMOOTH_AT);
    if (setting < 0 || setting == SETTING_FIT)
        return emu_fail("%s multiplies grad and %s. After '%s.' name one of those, a setting of "
                        "their casts, icp or accum; not '%.32s'.",
                        row->word.name, operand_words[row->factors[0]].name, row->word.name, key);
    if (setting >= OPERAND_SETTINGS && reach.end - reach.first < 2)
        return emu_fail("%s is for both factors. Write %s.%s.", key, row->word.name, key);
    return set_choice(reader->recipe, reach, setting, value);
}

static int read_parts(struct reader *reader, char *text);

/* A format, a preset, or a setting that needs no value. */
/* NOLINTNEXTLINE(misc-no-recursion): no preset names another */
static int read_word(struct reader *reader, const char *word)
{
    struct lookup lookup = {.word = word};
    char copy[256];

    for (const struct preset *preset = presets; preset->name; preset++) {
        if (lookup_offer(&lookup, preset->name)) {
            snprintf(copy, sizeof copy, "%s", preset->text);
            return read_parts(reader, copy);
        }
    }

    if (lookup_offer(&lookup, "smooth"))
        return emu_fail("smooth needs a value, as in smooth=0.5.");

    int found = find_setting(&lookup, SETTING_COUNT);
    if (found < 0)
        return set_format(reader, (struct reach){0, FORWARD_OPERANDS}, &lookup);
    return set_choice(reader->recipe, usual_reach(found), found, NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion): see read_word */
static int read_parts(struct reader *reader, char *text)
{
    char *rest = NULL;

    for (char *part = strtok_r(text, ",", &rest); part; part = strtok_r(NULL, ",", &rest)) {
        if (strncmp(part, "torch.", strlen("torch.")) == 0)
            part += strlen("torch.");

        /* In "name.key=value", the key and the value are NULL where they are left out. */
        char *value = part;
        char *key = strsep(&value, "=");
        const char *name = strsep(&key, ".");
        int product = find_product(&(struct lookup){.word = name});
        int status = product >= 0 ? read_for_product(reader, product, key, value)
                     : key        ? read_for_operand(reader->recipe, name, key, value)
                     : value      ? read_setting(reader, name, value)
                                  : read_word(reader, name);
        if (status < 0)
            return -1;
    }
    return 0;
}

static int read_tensorcast(struct reader *reader, const char *key, const char *word)
{
    struct fp8emu_tc config = {0};
    char text[FP8EMU_TC_TEXT_SIZE];

    if (fp8emu_tc_set(&config, key, word) < 0)
        return -1;

    fp8emu_tc_recipe(text, &config);
    return read_parts(reader, text);
}

int recipe_read(fp8emu_recipe *recipe, char *text)
{
    struct reader reader = {recipe, false};

    *recipe = (fp8emu_recipe){.mask = DEFAULT_MASK, .smooth = NO_SMOOTHING};
    for (int i = 0; i < SETTING_COUNT; i++)
        choose(recipe, (struct reach){0, TREATMENT_COUNT}, i, UNSET);
    for (int i = OPERAND_COUNT; i < TREATMENT_COUNT; i++)
        recipe->operands[i].format = UNSET;

    if (!text[strspn(text, ",")])
        return emu_fail("The recipe is empty. Name a format, such as e4m3.");

    /* TensorCast's code or shortcut can only come first, so that a stray number is an error. */
    const char *key = fp8emu_tc_key_of(text);
    if ((key && read_tensorcast(&reader, key, strsep(&text, ",")) < 0) ||
        (text && read_parts(&reader, text) < 0) || recipe_settle(recipe) < 0)
        return -1;
    if (!reader.has_format && !recipe->operands->choices[SETTING_ICP])
        return emu_fail("The recipe names no format. Begin it with one, as in e4m3,block=row.");
    return 0;
}
