/* A training plan as torchao's Float8LinearConfig, with its filter of layers. */
#include "torchao.h"

#include "base/text.h"
#include "core/results/notes.h"
#include "layers.h"
#include "rewrite/syntax/literals.h"

enum {
    SIZE_MULTIPLE = 16 /* that FP8 tensor cores need of both sides of a weight */
};

/* What Float8LinearConfig calls the casts of each product's two factors. */
static const char *const cast_names[PRODUCT_COUNT][2] = {
    {"input", "weight"},
    {"grad_output", "weight_for_grad_input"},
    {"grad_output_for_grad_weight", "input_for_grad_weight"},
};

static const struct {
    const char *recipe;
    const char *name;
} named[] = {
    {TRAINING_RECIPE, "tensorwise"},
    {"ao-rowwise", "rowwise"},
    {"ao-rowwise-hp", "rowwise_with_gw_hp"},
};

/* Both factors of a product are FP8 with dynamic scales, or neither is rounded. */
static bool has_counterpart(const fp8emu_recipe *recipe, enum fp8emu_role role,
                            enum fp8emu_role other)
{
    struct fp8emu_description cast = cast_of(recipe, role);
    const char *partner = cast_of(recipe, other).format.name;
    bool is_fp8 = same_text(cast.format.name, "e4m3") ||
                  (same_text(cast.format.name, "e5m2") && same_text(partner, "e4m3"));
    bool has_plain_scale = cast.scale == FP8EMU_SCALE_F32 ||
                           same_text(fp8emu_recipe_get(recipe, role, "scalemode"), "topbinade");

    if (!cast.format.bits)
        return !fp8emu_recipe_casts(recipe, other);
    return is_fp8 && has_plain_scale && cast.amax == FP8EMU_AMAX_DYNAMIC &&
           (cast.block == FP8EMU_BLOCK_TENSOR || cast.block == FP8EMU_BLOCK_ROW) &&
           cast.rounding == FP8EMU_ROUND_EVEN && cast.fit == FP8EMU_FIT_NEAREST &&
           !fp8emu_recipe_rotates(recipe, role);
}

/* torchao has one format for each tensor, and one kind of scale for all, in every product. */
static bool add_cast(struct buffer *out, const char *text, enum product product, int factor)
{
    const enum fp8emu_role *roles = products[product].factors;
    fp8emu_recipe *recipe = recipe_open_product(text, product);
    struct fp8emu_description cast = cast_of(recipe, roles[factor]);
    struct fp8emu_description usual = cast_in(text, roles[factor]);
    bool fits = has_counterpart(recipe, roles[factor], roles[!factor]) &&
                (!cast.format.bits || (same_text(cast.format.name, usual.format.name) &&
                                       cast.scale == cast_in(text, FP8EMU_FACTOR_A).scale));

    buffer_format(out,
                  "    cast_config_%s=CastConfig(\n        %s,\n        "
                  "target_dtype=torch.float8_%s,\n    ),\n",
                  cast_names[product][factor],
                  !cast.format.bits ? "scaling_type=ScalingType.DISABLED"
                  : cast.block == FP8EMU_BLOCK_ROW
                      ? "scaling_granularity=ScalingGranularity.AXISWISE"
                      : "scaling_granularity=ScalingGranularity.TENSORWISE",
                  same_text(usual.format.name, "e5m2") ? "e5m2" : "e4m3fn");
    fp8emu_recipe_free(recipe);
    return fits;
}

/* Python for a recipe's configuration, or NULL if torchao has none. */
static char *spell_configuration(const char *recipe)
{
    struct buffer text = {0};
    bool fits = true;

    each_row (row, named)
        if (same_text(row->recipe, recipe))
            return format_text("Float8LinearConfig.from_recipe_name(\"%s\")", row->name);

    buffer_add_text(&text, "Float8LinearConfig(\n");
    for (int i = 0; i < 2 * PRODUCT_COUNT; i++)
        fits &= add_cast(&text, recipe, i / 2, i % 2);
    buffer_format(&text, "    round_scales_to_power_of_2=%s,\n)",
                  cast_in(recipe, FP8EMU_FACTOR_A).scale == FP8EMU_SCALE_E8M0 ? "True" : "False");

    if (!fits)
        buffer_free(&text);
    return fits ? buffer_take(&text) : NULL;
}

static bool is_convertible(const struct quantised_layer *layer)
{
    const struct weight *weight = &layer->layer->weight;

    return weight->kind == WEIGHT_LINEAR && weight->inputs && !weight->experts &&
           weight->inputs % SIZE_MULTIPLE == 0 && weight->outputs % SIZE_MULTIPLE == 0;
}

/* The first has the plain names: config, layers and module_filter_fn. */
static void add_group(struct buffer *out, struct buffer *calls, const quantised_list *layers,
                      const char *recipe, size_t number)
{
    char *configuration = spell_configuration(recipe);
    char *suffix = number ? format_text("%zu", number + 1) : copy_text("");

    buffer_format(out, "\n# %s\nconfig%s = %s\nlayers%s = {\n", recipe, suffix, configuration,
                  suffix);
    each_item (layer, layers) {
        if (is_convertible(layer) && same_text(layer->recipe, recipe)) {
            buffer_add_text(out, "    ");
            add_string_literal(out, layer->layer->path);
            buffer_add_text(out, ",\n");
        }
    }
    buffer_format(out,
                  "}\n\n\ndef module_filter_fn%s(module, name):\n    return name in layers%s\n\n",
                  suffix, suffix);
    buffer_format(calls,
                  "    model = convert_to_float8_training(\n        model, config=config%s, "
                  "module_filter_fn=module_filter_fn%s\n    )\n",
                  suffix, suffix);
    free(suffix);
    free(configuration);
}

static void add_source(struct buffer *out, const quantised_list *layers, const text_list *recipes)
{
    struct buffer groups = {0};
    struct buffer calls = {0};

    for (size_t i = 0; i < recipes->count; i++)
        add_group(&groups, &calls, layers, recipes->items[i], i);

    bool is_spelled_out = strstr(buffer_text(&groups), "=CastConfig(\n");
    buffer_format(
        out,
        "%sfrom torchao.float8 import Float8LinearConfig, convert_to_float8_training\n%s%s\n"
        "def convert(model):\n    \"\"\"Call it before DDP, FSDP and torch.compile. It is quick "
        "only when compiled.\"\"\"\n%s    return model\n",
        is_spelled_out ? "import torch\n" : "",
        is_spelled_out
            ? "from torchao.float8.config import CastConfig, ScalingGranularity, ScalingType\n"
            : "",
        buffer_text(&groups), buffer_text(&calls));
    buffer_free(&calls);
    buffer_free(&groups);
}

int write_float8_training(struct buffer *out, text_list *notes, const struct selection *selection,
                          const struct trace *baseline)
{
    quantised_list layers = {0};
    text_list recipes = {0};
    text_list left_out = {0};
    struct buffer note = {0};
    int status = 0;

    list_quantised(&layers, selection, baseline);
    each_item (layer, &layers) {
        char *configuration = is_convertible(layer) ? spell_configuration(layer->recipe) : NULL;

        keep_once(configuration ? &recipes : &left_out,
                  configuration ? layer->recipe : layer->layer->path);
        free(configuration);
    }

    if (recipes.count)
        add_source(out, &layers, &recipes);
    else
        status = fail(
            "torchao can train no layer of this plan. It takes nn.Linear layers whose sizes are "
            "multiples of 16, in FP8 with a dynamic scale for each tensor or row: try "
            "--recipe " TRAINING_RECIPE ", ao-rowwise or ao-rowwise-hp.");
    if (recipes.count && left_out.count) {
        buffer_add_text(&note, "torchao cannot train ");
        add_some_names(&note, &left_out);
        buffer_add_text(&note, " as the plan has them, so they stay in high precision.");
        list_push(notes, buffer_take(&note));
    }

    text_list_free(&left_out);
    text_list_free(&recipes);
    free(layers.items);
    return status;
}
