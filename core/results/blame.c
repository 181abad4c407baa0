#include "blame.h"

#include "base/text.h"

#include <math.h>

#define LEAST_LAG 2.0      /* amaxes grow by less than this in any healthy run */
#define LEAST_FLUSHED 0.25 /* of a tensor that has no scale */
#define LEAST_BIAS 0.03    /* e5m2 gradients stay below it */
#define REACH_WEIGHT 4.0   /* dgrad's error reaches the earlier layers, and wgrad's one weight */
#define FORWARD_SHARE 0.33 /* of the harm, before any update */

static long step_of(const json_t *sample)
{
    return (long)json_member_count(sample, "step");
}

const json_t *sample_near(const struct layer *layer, long step)
{
    const json_t *nearest = NULL;
    const json_t *sample = NULL;
    size_t i = 0;

    json_array_foreach (layer->products, i, sample)
        if (!nearest || labs(step_of(sample) - step) < labs(step_of(nearest) - step))
            nearest = sample;
    return nearest;
}

static double share_in(const json_t *figures, const char *key)
{
    const json_t *value = json_object_get(figures, key);

    return json_is_number(value) ? json_number_value(value) : NAN;
}

struct product_figures figures_of(const json_t *sample, enum product product)
{
    const json_t *figures = json_object_get(sample, products[product].name);

    return (struct product_figures){share_in(figures, "error"), share_in(figures, "bias"),
                                    share_in(figures, "flushed"), share_in(figures, "clipped")};
}

double gradient_error(const struct layer *layer, long step)
{
    const json_t *sample = sample_near(layer, step);

    return fmax(figures_of(sample, PRODUCT_DGRAD).error, figures_of(sample, PRODUCT_WGRAD).error);
}

long telling_step(const json_t *training)
{
    uint64_t step = json_member_count(training, "spike_at");

    step = step ? step : json_member_count(training, "parts_at");
    return (long)(step ? step : json_member_count(training, "steps"));
}

struct blame worse_blame(struct blame a, struct blame b)
{
    return b.fault > a.fault || (b.fault == a.fault && b.weight > a.weight) ? b : a;
}

static const struct site_tensor *tensor_of_role(enum fp8emu_role role)
{
    const struct site_tensor *tensor = tensors_of_kind(KIND_LINEAR);

    while (tensor->role != role)
        tensor++;
    return tensor;
}

static struct blame blame_sample(const struct layer *layer, const json_t *sample,
                                 enum product product, const fp8emu_recipe *recipe)
{
    const enum fp8emu_role *factors = products[product].factors;
    struct blame blame = {.fault = FAULT_NOISE,
                          .layer = layer,
                          .product = product,
                          .tensor = tensor_of_role(factors[0]),
                          .step = step_of(sample),
                          .figures = figures_of(sample, product)};
    struct fp8emu_description first = cast_of(recipe, factors[0]);

    if (!(blame.figures.error > 0))
        return (struct blame){0};

    if (product != PRODUCT_FPROP && first.format.bits &&
        first.rounding != FP8EMU_ROUND_STOCHASTIC && blame.figures.bias >= LEAST_BIAS)
        blame.fault = FAULT_BIAS;
    for (int i = 1; i >= 0; i--) {
        struct fp8emu_description cast = cast_of(recipe, factors[i]);

        if (cast.format.bits && cast.block == FP8EMU_BLOCK_NONE &&
            blame.figures.flushed >= LEAST_FLUSHED) {
            blame.fault = FAULT_UNDERFLOW;
            blame.tensor = tensor_of_role(factors[i]);
        }
    }

    double reach = json_member_number(json_object_get(sample, products[product].name), "reach");
    blame.weight = (blame.fault == FAULT_NOISE ? blame.figures.error : blame.figures.bias) *
                   (1 + REACH_WEIGHT * reach);
    return blame;
}

/* A forward tensor goes first, since what it clips upsets the gradients too. */
static struct blame blame_lag(const struct layer *layer)
{
    struct blame worst = {0};

    for (const struct site_tensor *tensor = tensors_of_kind(KIND_LINEAR); tensor->key; tensor++) {
        double lag = json_member_number(layer->lags, tensor->key);
        bool has_dgrad = json_object_get(json_array_get(layer->products, 0), "dgrad");
        enum product backward = has_dgrad ? PRODUCT_DGRAD : PRODUCT_WGRAD;

        if (lag >= LEAST_LAG)
            worst = worse_blame(
                worst,
                (struct blame){FAULT_LAG, layer, tensor->is_gradient ? backward : PRODUCT_FPROP,
                               tensor, .lag = lag, .weight = tensor->is_gradient ? -1 / lag : lag});
    }
    return worst;
}

struct blame blame_layer(const struct layer *layer, const json_t *training)
{
    bool is_forward = json_member_number(training, "first_share") >= FORWARD_SHARE;
    long until = telling_step(training);
    struct blame worst = blame_lag(layer);

    for (enum product product = 0; layer->products && product < PRODUCT_COUNT; product++) {
        fp8emu_recipe *recipe =
            recipe_open_product(layer->recipe ? layer->recipe : NO_RECIPE, product);
        const json_t *sample = NULL;
        size_t i = 0;

        json_array_foreach (layer->products, i, sample) {
            struct blame blame = blame_sample(layer, sample, product, recipe);

            if (is_forward && blame.fault == FAULT_NOISE && product != PRODUCT_FPROP)
                blame.weight = 0;
            worst = worse_blame(worst, blame);
            if (step_of(sample) >= until)
                break;
        }
        fp8emu_recipe_free(recipe);
    }
    return worst;
}

struct blame blame_run(const struct result *result, const struct result_site **site)
{
    struct blame worst = {0};

    if (!same_text(json_member_text(result->training, "verdict"), "worse") &&
        !json_member_count(result->training, "spike_at"))
        return worst;

    each_item (each, &result->sites) {
        each_item (layer, &each->activity.layers) {
            worst = worse_blame(worst, blame_layer(layer, result->training));
            if (site && worst.layer == layer)
                *site = each;
        }
    }
    return worst;
}

/* It takes over the settings. */
static void offer_cure(cure_list *out, const struct blame *blame, struct cure cure)
{
    char *text = format_text("%s,%s", blame->layer->recipe, cure.settings);
    char *cured = NULL;

    if (canonical_recipe(&cured, text) == 0 && !same_text(cured, blame->layer->recipe))
        list_push(out, cure);
    else
        free(cure.settings);
    free(cured);
    free(text);
}

void list_cures(cure_list *out, const struct blame *blame)
{
    const char *product = products[blame->product].name;

    if (blame->fault == FAULT_NONE || !blame->layer->recipe)
        return;

    if (blame->fault == FAULT_UNDERFLOW)
        offer_cure(out, blame,
                   (struct cure){"scale", format_text("%s.block=tensor", blame->tensor->key),
                                 "give the tensor a scale"});
    if (blame->fault == FAULT_LAG) {
        offer_cure(out, blame,
                   (struct cure){"dynamic", copy_text("amax=dynamic"),
                                 "take each scale from the tensor itself"});

        fp8emu_recipe *recipe = recipe_open(blame->layer->recipe);
        long margin = strtol(
            fp8emu_recipe_get(recipe, products[blame->product].factors[0], "margin"), NULL, 10);
        offer_cure(
            out, blame,
            (struct cure){"margin",
                          format_text("margin=%.0f", (double)margin + ceil(log2(blame->lag))),
                          "leave room for a jump of that size"});
        fp8emu_recipe_free(recipe);
    }
    if (blame->fault == FAULT_BIAS)
        offer_cure(out, blame,
                   (struct cure){"stochastic", copy_text("grad.round=stochastic"),
                                 "round gradients at random, to be right on average"});
    if (blame->product != PRODUCT_FPROP)
        offer_cure(out, blame,
                   (struct cure){product, format_text("%s=none", product),
                                 "leave this product in high precision"});
    if (blame->fault <= FAULT_BIAS)
        offer_cure(out, blame,
                   (struct cure){"fp8", copy_text("a=e4m3,b=e4m3,grad=e4m3,block=1x128,scale=f32"),
                                 "use e4m3, with a scale for every 128 values"});
}

void cures_free(cure_list *cures)
{
    each_item (cure, cures)
        free(cure->settings);
    free(cures->items);
}
