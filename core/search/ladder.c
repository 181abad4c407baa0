#include "ladder.h"

#include "base/text.h"

static int read_rung(char **out, const char *word, const struct selection *selection)
{
    const struct scheme *named = scheme_find(word);

    if (named)
        *out = recipe_of_name(named, selection->scheme, selection->recipe);
    else if (rule_recipe(out, word) < 0)
        return -1;
    if (!selection->scheme || same_text(*out, NO_RECIPE) || scheme_of_recipe(*out))
        return 0;

    replace_text(out, NULL);
    return fail("Under a scheme, the ladder may hold only what engines run, and no scheme has a "
                "kernel for %s. Name schemes, as in --ladder 'nvfp4 fp8-dynamic'.",
                word);
}

int ladder_read(text_list *out, const text_list *words, const struct selection *selection)
{
    text_list rungs = {0};
    int status = 0;

    for (size_t i = 0; words && i < words->count; i++)
        split_text(&rungs, words->items[i], " ;");
    if (!words || !words->count)
        split_text(&rungs, RUNG_OWN " " RUNG_SAFER, " ");

    /* Every ladder ends with off. */
    each_item (rung, &rungs) {
        char *recipe = NULL;

        if (same_text(*rung, RUNG_OWN) || same_text(*rung, RUNG_SAFER))
            recipe = copy_text(*rung);
        else if (status == 0 && !same_text(*rung, "off"))
            status = read_rung(&recipe, *rung, selection);
        if (!same_text(recipe, NO_RECIPE))
            keep_once(out, recipe);
        free(recipe);
    }
    text_list_free(&rungs);

    if (status == 0 && (!out->count || out->count > MOST_RUNGS))
        return fail(
            "A ladder has 1 to %d recipes, the lowest precision first, such as 'nvfp4 e4m3'.",
            MOST_RUNGS);
    return status;
}

/* Outliers do most of the harm, and small blocks keep each to itself. */
static char *with_small_blocks(const char *text)
{
    fp8emu_recipe *recipe = recipe_open(text);
    struct fp8emu_description input = cast_of(recipe, FP8EMU_FACTOR_A);
    bool is_small = input.block_rows == 1 && input.block_columns == 32;
    const char *accum = fp8emu_recipe_get(recipe, FP8EMU_FACTOR_A, "accum");
    char *safer = input.sums == FP8EMU_SUMS_FP32
                      ? format_text("e4m3,block=1x32%s", is_small ? ",icp" : "")
                      : format_text("deepseek,accum=%.*s", (int)strcspn(accum, "-"), accum);
    char *canonical = NULL;

    if (rule_recipe(&canonical, safer) < 0)
        canonical = copy_text(text);
    free(safer);
    fp8emu_recipe_free(recipe);
    return canonical;
}

char *safer_recipe(const char *recipe, bool is_under_scheme)
{
    if (!is_under_scheme)
        return with_small_blocks(recipe);

    const struct scheme *scheme = scheme_of_recipe(recipe);
    return scheme && scheme->safer ? scheme_recipe_like(scheme_find(scheme->safer), recipe) : NULL;
}

int narrowest_bits(const char *text, enum site_kind kind)
{
    fp8emu_recipe *recipe = recipe_open(text);
    int least = 0;

    for (const struct site_tensor *tensor = tensors_of_kind(kind); tensor->key; tensor++) {
        int bits = cast_of(recipe, tensor->role).format.bits;

        if (bits && (!least || (bits < least && !tensor->is_gradient)))
            least = bits;
    }
    fp8emu_recipe_free(recipe);
    return least;
}
