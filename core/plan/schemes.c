#include "schemes.h"

#include "base/table.h"
#include "base/text.h"

#include <pthread.h>

/* As compressed-tensors does, scales are held in the model's dtype, and values divided in it. */
#define AS_STORED ",scale=match,quotient=match"

/* Takes away what a linear layer ignores, and what its checkpoint does not record. */
#define IN_CHECKPOINT                                                                              \
    "q=none,k=none,v=none,p=none,grad=none,do=none,ds=none,"                                       \
    "fit=nearest,smooth=none,margin=0,accum=fp32"

/* clang-format off */
const struct scheme schemes[] = {
    {"fp8-dynamic", "e4m3, with a scale for each output channel and each token",
     "e4m3,block=row" AS_STORED, {"rowwise"}, .weight_bits = 8},
    {"fp8-static", "e4m3, with one scale for each weight, and a calibrated one for each input",
     "e4m3,a.amax=static" AS_STORED, {"e4m3,a.amax=static"},
     .weight_bits = 8, .safer = "fp8-dynamic"},
    {"fp8-block",
     "e4m3, with weights in blocks of 128x128 and inputs in runs of 128, under powers of two",
     "deepseek,scale=e8m0,scalemode=rceil", {"deepseek", "deepseek" AS_STORED},
     .weight_bits = 8, .input_multiple = 128, .fused_multiple = 128},
    {"mxfp8", "e4m3, with a power-of-two scale for every 32 values",
     "mxfp8,scalemode=compressed,a.scalemode=rceil",
     {"mxfp8,scalemode=compressed", "mxfp8,scalemode=rceil"},
     .weight_bits = 8.25, .input_multiple = 32},
    {"mxfp4", "e2m1, with a power-of-two scale for every 32 values",
     "mxfp4,scalemode=midmax", {"mxfp4,scalemode=compressed", "mxfp4,scalemode=rceil"},
     .weight_bits = 4.25, .input_multiple = 32, .safer = "mxfp8"},
    {"nvfp4", "e2m1, with an e4m3 scale for every 16 values, under a calibrated one",
     "nvfp4,a.amax=static,quotient=divide", {"nvfp4,a.amax=static"},
     .weight_bits = 4.5, .input_multiple = 16, .safer = "fp8-dynamic"},
    {"int8", "int8, with a scale for each output channel and each token",
     "int8,block=row" AS_STORED ",a=int8sym,a.scale=f32,a.quotient=divide",
     {"int8,block=row", "int8,block=row" AS_STORED}, .weight_bits = 8},
    {"w4a16", "int4 weights, with a scale for every 128; inputs are not rounded",
     "b=int4,block=1x128" AS_STORED, {"b=int4,block=1x128"},
     .weight_bits = 4.125, .input_multiple = 128, .safer = "fp8-dynamic"},
    {0},
};
/* clang-format on */

const struct scheme *scheme_find(const char *name)
{
    for (const struct scheme *scheme = schemes; scheme->name; scheme++)
        if (same_text(scheme->name, name))
            return scheme;

    set_error("There is no scheme '%s'. The schemes are", name);
    for (const struct scheme *scheme = schemes; scheme->name; scheme++)
        add_to_error(scheme->name, !scheme[1].name);
    return NULL;
}

static const struct scheme *look_up(const char *recipe)
{
    if (cast_in(recipe, FP8EMU_FACTOR_A).smooths_all)
        return NULL;

    for (const struct scheme *scheme = schemes; scheme->name; scheme++) {
        if (same_recipe_with(recipe, scheme->recipe, IN_CHECKPOINT))
            return scheme;
        each_row (other, scheme->also_runs)
            if (*other && same_recipe_with(recipe, *other, IN_CHECKPOINT))
                return scheme;
    }
    return NULL;
}

/* Reading recipes is slow, and a program meets few, so each is looked up once. */
const struct scheme *scheme_of_recipe(const char *recipe)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table recipes;
    static LIST(const struct scheme *) found;

    if (!recipe)
        return NULL;

    pthread_mutex_lock(&lock);
    uint32_t number = table_add(&recipes, recipe, strlen(recipe));
    if (number == found.count)
        list_push(&found, look_up(recipe));
    const struct scheme *scheme = found.items[number];
    pthread_mutex_unlock(&lock);
    return scheme;
}

char *scheme_recipe_like(const struct scheme *scheme, const char *other)
{
    fp8emu_recipe *like = recipe_open(other);
    char *settings =
        format_text("fit=%s,smooth=%s", fp8emu_recipe_get(like, FP8EMU_FACTOR_B, "fit"),
                    fp8emu_recipe_get(like, FP8EMU_FACTOR_B, "smooth"));
    char *recipe = recipe_with(scheme->recipe, settings);

    free(settings);
    fp8emu_recipe_free(like);
    return recipe;
}

char *recipe_of_name(const struct scheme *named, bool is_under_scheme, const char *plan_recipe)
{
    char *plain = NULL;

    if (!is_under_scheme && canonical_recipe(&plain, named->name) == 0)
        return plain;
    return scheme_recipe_like(named, is_under_scheme ? plan_recipe : DEFAULT_RECIPE);
}
