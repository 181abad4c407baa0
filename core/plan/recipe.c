#include "recipe.h"

#include "base/text.h"
#include "tensorcast.h"

#include <strings.h>

static bool is_json_path(const char *text)
{
    size_t length = strlen(text);

    return (length >= strlen(".json") &&
            strcasecmp(text + length - strlen(".json"), ".json") == 0) ||
           strchr(text, '/');
}

int canonical_recipe(char **out, const char *recipe)
{
    fp8emu_recipe *parsed = NULL;
    char *text = NULL;

    if (!is_json_path(recipe))
        text = copy_text(recipe);
    else if (tensorcast_recipe_of_file(&text, recipe + strspn(recipe, " ")) < 0)
        return -1;

    int status = fp8emu_recipe_parse(&parsed, text) < 0 ? fail("%s", fp8emu_error()) : 0;
    if (status == 0)
        *out = copy_text(fp8emu_recipe_text(parsed));

    fp8emu_recipe_free(parsed);
    free(text);
    return status;
}

const char *keep_once(text_list *list, const char *text)
{
    if (!text)
        return NULL;

    each_item (known, list)
        if (same_text(*known, text))
            return *known;

    list_push(list, copy_text(text));
    return *list_last(list);
}

fp8emu_recipe *recipe_open(const char *text)
{
    fp8emu_recipe *recipe = NULL;

    if (fp8emu_recipe_parse(&recipe, text) < 0 && fp8emu_recipe_parse(&recipe, "none") < 0)
        abort();
    return recipe;
}

char *recipe_with(const char *text, const char *settings)
{
    char *joined = format_text("%s,%s", text, settings);
    fp8emu_recipe *recipe = recipe_open(joined);
    char *canonical = format_text("%s", fp8emu_recipe_numerics(recipe));

    fp8emu_recipe_free(recipe);
    free(joined);
    return canonical;
}

bool same_recipe_with(const char *a, const char *b, const char *settings)
{
    char *left = recipe_with(a, settings);
    char *right = recipe_with(b, settings);
    bool is_same = same_text(left, right);

    free(right);
    free(left);
    return is_same;
}

struct fp8emu_description cast_of(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    struct fp8emu_description cast;

    fp8emu_recipe_describe(&cast, recipe, role);
    return cast;
}

struct fp8emu_description cast_in(const char *text, enum fp8emu_role role)
{
    fp8emu_recipe *recipe = recipe_open(text);
    struct fp8emu_description cast = cast_of(recipe, role);

    fp8emu_recipe_free(recipe);
    return cast;
}

const struct product_of_training products[PRODUCT_COUNT] = {
    {"fprop", "the layer's output", {FP8EMU_FACTOR_A, FP8EMU_FACTOR_B}},
    {"dgrad", "the input's gradient", {FP8EMU_GRADIENT, FP8EMU_FACTOR_B}},
    {"wgrad", "the weight's gradient", {FP8EMU_GRADIENT, FP8EMU_FACTOR_A}},
};

fp8emu_recipe *recipe_open_product(const char *text, enum product product)
{
    fp8emu_recipe *whole = recipe_open(text);
    const char *own =
        fp8emu_recipe_backward(whole, product == PRODUCT_DGRAD ? FP8EMU_DGRAD : FP8EMU_WGRAD);

    if (product == PRODUCT_FPROP || !*own)
        return whole;

    fp8emu_recipe *recipe = recipe_open(own);
    fp8emu_recipe_free(whole);
    return recipe;
}

int count_rounded_backward(const char *text)
{
    int count = 0;

    for (enum product product = PRODUCT_DGRAD; product < PRODUCT_COUNT; product++) {
        fp8emu_recipe *recipe = recipe_open_product(text, product);

        count += cast_of(recipe, FP8EMU_GRADIENT).format.bits > 0;
        fp8emu_recipe_free(recipe);
    }
    return count;
}

const struct site_tensor *tensors_of_kind(enum site_kind kind)
{
    static const struct site_tensor factors[] = {{"a", "a", FP8EMU_FACTOR_A, false},
                                                 {"b", "b", FP8EMU_FACTOR_B, false},
                                                 {"grad", "gradient", FP8EMU_GRADIENT, true},
                                                 {0}};
    static const struct site_tensor layer[] = {{"a", "input", FP8EMU_FACTOR_A, false},
                                               {"b", "weight", FP8EMU_FACTOR_B, false},
                                               {"grad", "gradient", FP8EMU_GRADIENT, true},
                                               {0}};
    static const struct site_tensor addends[] = {
        {"a", "a", FP8EMU_ADDEND_A, false}, {"b", "b", FP8EMU_ADDEND_B, false}, {0}};
    static const struct site_tensor attention[] = {{"q", "Q", FP8EMU_QUERY, false},
                                                   {"k", "K", FP8EMU_KEY, false},
                                                   {"v", "V", FP8EMU_VALUE, false},
                                                   {"p", "P", FP8EMU_PROBABILITY, false},
                                                   {"do", "dO", FP8EMU_OUTPUT_GRADIENT, true},
                                                   {"ds", "dS", FP8EMU_SCORE_GRADIENT, true},
                                                   {0}};

    if (kind == KIND_ATTENTION)
        return attention;
    return kind == KIND_ADD ? addends : kind == KIND_LINEAR ? layer : factors;
}

bool recipe_rounds(const fp8emu_recipe *recipe, enum site_kind kind)
{
    for (const struct site_tensor *tensor = tensors_of_kind(kind); tensor->key; tensor++)
        if (!tensor->is_gradient && cast_of(recipe, tensor->role).format.bits)
            return true;
    return false;
}

static bool any_amax_is(const char *text, enum fp8emu_amax amax)
{
    fp8emu_recipe *recipe = recipe_open(text);
    bool is_found = false;

    for (enum fp8emu_role role = FP8EMU_FACTOR_A; role <= FP8EMU_SCORE_GRADIENT; role++)
        is_found |= cast_of(recipe, role).amax == amax;
    fp8emu_recipe_free(recipe);
    return is_found;
}

bool recipe_needs_calibration(const char *text)
{
    struct fp8emu_description weight = cast_in(text, FP8EMU_FACTOR_B);

    return weight.fit >= FP8EMU_FIT_GPTQ || weight.smooth >= 0 ||
           any_amax_is(text, FP8EMU_AMAX_STATIC);
}

bool recipe_has_state(const char *text)
{
    return any_amax_is(text, FP8EMU_AMAX_DELAYED) || recipe_needs_calibration(text);
}

bool recipe_rounds_kind(const char *text, enum site_kind kind)
{
    fp8emu_recipe *recipe = text ? recipe_open(text) : NULL;
    bool rounds = recipe && recipe_rounds(recipe, kind);

    fp8emu_recipe_free(recipe);
    return rounds;
}
