#include "scheme.h"

#include "base/text.h"

/* As compressed-tensors does, scales are held in the model's dtype, and values divided in it. */
#define AS_STORED ",scale=match,quotient=match"
#define CACHE "k=e4m3,v=e4m3,k.amax=static,v.amax=static"
#define QUERIES ",q=e4m3,q.block=none"

const struct scheme schemes[] = {
    {"fp8-dynamic", "e4m3, with a scale for each output channel and each token",
     "e4m3,block=row" AS_STORED, .weight_bits = 8},
    {"fp8-static", "e4m3, with one scale for each weight, and a calibrated one for each input",
     "e4m3,a.amax=static" AS_STORED, .weight_bits = 8, .shares_scales = true,
     .safer = "fp8-dynamic"},
    {"fp8-block",
     "e4m3, with weights in blocks of 128x128 and inputs in runs of 128, under powers of two",
     "e4m3,block=1x128,b.block=128x128,scale=e8m0,scalemode=rceil", .also_runs = "deepseek",
     .weight_bits = 8, .input_multiple = 128, .fused_multiple = 128},
    {"mxfp8", "e4m3, with a power-of-two scale for every 32 values",
     "mxfp8,scalemode=compressed,a.scalemode=rceil", .weight_bits = 8.25, .input_multiple = 32},
    {"mxfp4", "e2m1, with a power-of-two scale for every 32 values", "mxfp4,scalemode=midmax",
     .weight_bits = 4.25, .input_multiple = 32, .safer = "mxfp8"},
    {"nvfp4", "e2m1, with an e4m3 scale for every 16 values, under a calibrated one",
     "nvfp4,a.amax=static,quotient=divide", .weight_bits = 4.5, .input_multiple = 16,
     .shares_scales = true, .safer = "fp8-dynamic"},
    {"int8", "int8, with a scale for each output channel and each token",
     "int8,block=row" AS_STORED ",a=int8sym,a.scale=f32,a.quotient=divide", .weight_bits = 8},
    {"w4a16", "int4 weights, with a scale for every 128; inputs are not rounded",
     "b=int4,block=1x128" AS_STORED, .weight_bits = 4.125, .input_multiple = 128,
     .safer = "fp8-dynamic"},
    {0},
};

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

/* Values that differ only in how ties fall, or in what a checkpoint stores its scales as. */
static const char *usual_spelling(const char *value)
{
    static const char *const alike[][2] = {
        {"match", "f32"},        {"bf16", "f32"},     {"f16", "f32"}, {"compressed", "topbinade"},
        {"midmax", "topbinade"}, {"int8sym", "int8"},
    };

    for (size_t i = 0; i < COUNT(alike); i++)
        if (same_text(value, alike[i][0]))
            return alike[i][1];
    return value;
}

static bool casts_alike(const fp8emu_recipe *a, const fp8emu_recipe *b, enum fp8emu_role role)
{
    static const char *const settings[] = {"block", "scale", "scalemode", "amax", "round", "daz"};
    const char *format = fp8emu_recipe_get(a, role, "format");

    if (!same_text(usual_spelling(format), usual_spelling(fp8emu_recipe_get(b, role, "format"))))
        return false;
    if (same_text(format, "none"))
        return true;

    for (size_t i = 0; i < COUNT(settings); i++)
        if (!same_text(usual_spelling(fp8emu_recipe_get(a, role, settings[i])),
                       usual_spelling(fp8emu_recipe_get(b, role, settings[i]))))
            return false;
    return fp8emu_recipe_rotates(a, role) == fp8emu_recipe_rotates(b, role);
}

static bool runs_alike(const char *text, const char *other, enum site_kind kind)
{
    fp8emu_recipe *a = recipe_open(text);
    fp8emu_recipe *b = recipe_open(other);
    bool is_alike = true;

    for (const struct site_tensor *tensor = tensors_of_kind(kind); tensor->key; tensor++)
        is_alike &= tensor->is_gradient || casts_alike(a, b, tensor->role);
    fp8emu_recipe_free(a);
    fp8emu_recipe_free(b);
    return is_alike;
}

const struct scheme *scheme_of_recipe(const char *recipe)
{
    for (const struct scheme *scheme = schemes; recipe && scheme->name; scheme++)
        if (runs_alike(recipe, scheme->recipe, KIND_LINEAR) ||
            (scheme->also_runs && runs_alike(recipe, scheme->also_runs, KIND_LINEAR)))
            return scheme;
    return NULL;
}

static int add_setting(struct buffer *text, const char *flag, const char *key, const char *value)
{
    if (value && (!*value || strpbrk(value, ",=")))
        return fail("%s takes one value, not '%s'.", flag, value);
    if (value)
        buffer_format(text, ",%s=%s", key, value);
    return 0;
}

int recipe_with_options(char **out, const char *recipe, const struct scheme_options *options)
{
    struct buffer text = {0};
    int status = -1;

    buffer_add_text(&text, recipe);
    if (add_setting(&text, "--fit", "fit", options->fit) == 0 &&
        add_setting(&text, "--smooth", "smooth", options->smooth) == 0)
        status = canonical_recipe(out, text.data);
    buffer_free(&text);
    return status;
}

int recipe_with_kv_cache(char **out, const char *recipe, const char *scales)
{
    struct buffer text = {0};

    if (!same_text(scales, "tensor") && !same_text(scales, "head"))
        return fail("The KV cache has a scale for each tensor or head, not '%s'.", scales);

    /* With an FP8 cache, engines round Q too, under a scale of 1. */
    buffer_add_text(&text, recipe ? recipe : NO_RECIPE QUERIES);
    for (const char *key = "kv"; *key; key++)
        buffer_format(&text, ",%c=e4m3,%c.block=%s,%c.scale=f32,%c.amax=static", *key, *key, scales,
                      *key, *key);

    int status = canonical_recipe(out, text.data);
    buffer_free(&text);
    return status;
}

int check_scheme_options(const struct scheme_options *options)
{
    char *texts[2] = {0};
    int status = recipe_with_options(&texts[0], DEFAULT_RECIPE, options);

    if (status == 0 && options->kv_cache)
        status = recipe_with_kv_cache(&texts[1], NULL, options->kv_cache);
    free(texts[0]);
    free(texts[1]);
    return status;
}

bool is_kv_cache(const char *recipe)
{
    static const char *const caches[] = {CACHE, CACHE ",block=head", CACHE QUERIES,
                                         CACHE ",block=head" QUERIES};

    each_row (cache, caches)
        if (runs_alike(recipe, *cache, KIND_ATTENTION))
            return true;
    return false;
}
