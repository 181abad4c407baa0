#include "scheme.h"

#include "base/text.h"

#define CACHE "k=e4m3,v=e4m3,k.amax=static,v.amax=static"
#define QUERIES ",q=e4m3,q.block=none"

/* Takes away what attention's forward pass ignores, and what a checkpoint does not record. */
#define IN_CHECKPOINT "a=none,b=none,grad=none,do=none,ds=none,smooth=none,margin=0"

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
        if (same_recipe_with(recipe, *cache, IN_CHECKPOINT))
            return true;
    return false;
}
