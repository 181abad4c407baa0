/* fp8swap recipe */
#include "commands.h"
#include "console.h"

#include "base/text.h"
#include "core/plan/tensorcast.h"

#include <inttypes.h>

static const char *const tensor_settings[] = {"format",  "block",    "scale",    "scalemode",
                                              "round",   "overflow", "daz",      "amax",
                                              "history", "margin",   "quotient", "fit"};

/* These are explained only where they differ from a plain recipe's. */
static const char *const rare_settings[] = {"daz", "amax", "quotient", "fit"};

struct help_search {
    const char *word;
    const char *help;
};

static void offer_help(void *context, const char *word, const char *help)
{
    struct help_search *search = context;

    if (same_text(word, search->word))
        search->help = help;
}

static void explain_setting(const fp8emu_recipe *recipe, enum fp8emu_role role, const char *setting)
{
    struct help_search search = {fp8emu_recipe_get(recipe, role, setting), ""};

    fp8emu_recipe_words(same_text(setting, "format") ? "a" : setting, offer_help, &search);
    print("    %-12s %s\n", search.word, search.help);
}

static void explain_number(const fp8emu_recipe *recipe, enum fp8emu_role role, const char *setting)
{
    char *key = format_text("%s=", setting);
    struct help_search search = {key, ""};

    fp8emu_recipe_words(NULL, offer_help, &search);
    print("    %s%-*s %s\n", key, 12 - (int)strlen(key), fp8emu_recipe_get(recipe, role, setting),
          search.help);
    free(key);
}

static bool is_plain(const fp8emu_recipe *recipe, enum fp8emu_role role, const char *setting)
{
    fp8emu_recipe *plain = recipe_open(DEFAULT_RECIPE);
    bool is_same = same_text(fp8emu_recipe_get(recipe, role, setting),
                             fp8emu_recipe_get(plain, FP8EMU_FACTOR_B, setting));

    fp8emu_recipe_free(plain);
    return is_same;
}

static bool are_alike(const fp8emu_recipe *recipe, enum fp8emu_role a, enum fp8emu_role b)
{
    bool is_rounded = cast_of(recipe, a).format.bits;

    for (size_t i = 0; i < (is_rounded ? COUNT(tensor_settings) : 1); i++)
        if (!same_text(fp8emu_recipe_get(recipe, a, tensor_settings[i]),
                       fp8emu_recipe_get(recipe, b, tensor_settings[i])))
            return false;
    return true;
}

static void explain_tensor(const fp8emu_recipe *recipe, enum fp8emu_role role)
{
    struct fp8emu_description cast = cast_of(recipe, role);

    explain_setting(recipe, role, "format");
    if (!cast.format.bits)
        return;

    explain_setting(recipe, role, "block");
    if (cast.block != FP8EMU_BLOCK_NONE)
        explain_setting(recipe, role, "scale");
    if (cast.scale == FP8EMU_SCALE_E8M0)
        explain_setting(recipe, role, "scalemode");
    explain_setting(recipe, role, "round");
    explain_setting(recipe, role, "overflow");

    each_row (setting, rare_settings)
        if (!is_plain(recipe, role, *setting))
            explain_setting(recipe, role, *setting);
    if (cast.amax == FP8EMU_AMAX_DELAYED)
        explain_number(recipe, role, "history");
    if (!is_plain(recipe, role, "margin"))
        explain_number(recipe, role, "margin");
}

/* Tensors that are treated alike are explained together. */
static void explain_tensors(const fp8emu_recipe *recipe)
{
    LIST(struct site_tensor) tensors = {0};

    for (int i = 0; i < 2; i++)
        for (const struct site_tensor *tensor = tensors_of_kind(i ? KIND_ATTENTION : KIND_MATMUL);
             tensor->key; tensor++)
            list_push(&tensors, *tensor);

    each_item (first, &tensors) {
        if (!first->key)
            continue;

        print("\n  %s", first->label);
        each_item (other, &tensors) {
            if (other > first && other->key && are_alike(recipe, first->role, other->role)) {
                print(", %s", other->label);
                other->key = NULL;
            }
        }
        print("\n");
        explain_tensor(recipe, first->role);
    }
    free(tensors.items);
}

static void explain_backward(const char *text)
{
    for (enum product product = PRODUCT_DGRAD; product < PRODUCT_COUNT; product++) {
        fp8emu_recipe *own = recipe_open_product(text, product);

        if (!same_text(fp8emu_recipe_text(own), text))
            print("    %-12s %s has its own recipe: %s\n", products[product].name,
                  products[product].result, fp8emu_recipe_text(own));
        fp8emu_recipe_free(own);
    }
}

static void explain_the_rest(const fp8emu_recipe *recipe)
{
    print("\n  Products\n");
    explain_setting(recipe, FP8EMU_FACTOR_A, "accum");
    explain_setting(recipe, FP8EMU_FACTOR_A, "icp");
    if (!same_text(fp8emu_recipe_get(recipe, FP8EMU_FACTOR_A, "icp"), "none")) {
        explain_setting(recipe, FP8EMU_FACTOR_A, "icp_dtype");
        explain_setting(recipe, FP8EMU_FACTOR_A, "icp_math");
        explain_setting(recipe, FP8EMU_FACTOR_A, "icp_signs");
    }
    explain_backward(fp8emu_recipe_text(recipe));
    if (cast_of(recipe, FP8EMU_FACTOR_A).smooth >= 0) {
        explain_number(recipe, FP8EMU_FACTOR_A, "smooth");
        explain_setting(recipe, FP8EMU_FACTOR_A, "smooth_at");
    }

    const char *mask = fp8emu_recipe_get(recipe, FP8EMU_ADDEND_A, "mask");
    const char *only = fp8emu_recipe_get(recipe, FP8EMU_ADDEND_A, "only");
    const char *skip = fp8emu_recipe_get(recipe, FP8EMU_ADDEND_A, "skip");

    print(same_text(mask, "none") ? "\nNo addend counts as a mask.\n"
                                  : "\nAn addend at or below %s is a mask, and is not rounded.\n",
          mask);
    print(*only ? "It applies only in the modules %s.\n" : "%s", only);
    print(*skip ? "It does not apply in the modules %s.\n" : "%s", skip);
    print(
        "A site ignores what is not for its kind. Products and layers use a, b and the gradient;\n"
        "attention uses Q, K, V, P, dO and dS; adds use a and b, with no icp or accum.\n");
}

enum exit_code recipe_command(const struct options *options)
{
    fp8emu_recipe *recipe = recipe_open(options->recipe);
    struct fp8emu_tc config;
    char name[FP8EMU_TC_TEXT_SIZE];
    uint64_t number = 0;
    bool has_config = fp8emu_tc_from_recipe(&config, recipe);
    char *code =
        has_config && fp8emu_tc_code(&number, &config) ? format_text("0x%08" PRIx64, number) : NULL;
    const char *shortcut = code && fp8emu_tc_shortcut(name, &config) ? name : NULL;

    if (options->json) {
        print_json(json_pack("{s:s, s:s, s:s?, s:s?, s:o?}", "recipe", options->recipe, "note",
                             fp8emu_recipe_note(recipe), "tensorcast_code", code,
                             "tensorcast_shortcut", shortcut, "tensorcast",
                             has_config ? tensorcast_keys(&config) : NULL));
    } else {
        print("%s\n", options->recipe);
        explain_tensors(recipe);
        explain_the_rest(recipe);
        if (*fp8emu_recipe_note(recipe))
            print("\n%s\n", fp8emu_recipe_note(recipe));
        if (code)
            print("\nTensorCast's code is %s%s%s.\n", code, shortcut ? ", and its shortcut " : "",
                  shortcut ? shortcut : "");
        else
            print("\nTensorCast has no code for it%s.\n",
                  has_config ? ", but --json gives its JSON keys" : "");
    }

    fp8emu_recipe_free(recipe);
    free(code);
    return EXIT_DONE;
}
