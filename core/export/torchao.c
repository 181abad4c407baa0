#include "torchao.h"

#include "base/text.h"
#include "core/results/notes.h"
#include "layers.h"
#include "rewrite/syntax/literals.h"

#define FLOAT8 "ao.Float8DynamicActivationFloat8WeightConfig"
#define PER_TENSOR "per_tensor = " FLOAT8 "(granularity=ao.PerTensor())"

/* The first is for the default recipe, which is no scheme's. */
static const struct counterpart {
    const char *scheme;
    const char *assignment;
} counterparts[] = {
    {NULL, PER_TENSOR},
    {"fp8-static", PER_TENSOR},
    {"fp8-dynamic", "per_row = " FLOAT8 "(granularity=ao.PerRow())"},
    {"fp8-block", "per_block = " FLOAT8
                  "(\n    granularity=[ao.PerBlock([1, 128]), ao.PerBlock([128, 128])]\n)"},
    {"mxfp8", "mxfp8 = mx.MXDynamicActivationMXWeightConfig()"},
    {"mxfp4", "mxfp4 = mx.MXDynamicActivationMXWeightConfig(\n    activation_dtype="
              "torch.float4_e2m1fn_x2, weight_dtype=torch.float4_e2m1fn_x2\n)"},
    {"nvfp4", "nvfp4 = mx.NVFP4DynamicActivationNVFP4WeightConfig()"},
    {"int8", "int8 = ao.Int8DynamicActivationInt8WeightConfig()"},
    {"w4a16",
     "int4 = ao.IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=ao.PerGroup(128))"},
};

static const char *find_assignment(const struct quantised_layer *layer)
{
    bool is_linear = layer->layer->weight.kind == WEIGHT_LINEAR && layer->layer->weight.inputs &&
                     !layer->layer->weight.experts && layer->role != LAYER_PRECISE;

    if (is_linear && (layer->scheme || same_text(layer->recipe, DEFAULT_RECIPE)))
        each_row (row, counterparts)
            if (same_text(row->scheme, layer->scheme ? layer->scheme->name : NULL))
                return row->assignment;
    return NULL;
}

static void add_source(struct buffer *out, const text_list *assignments, const char *entries)
{
    bool uses_mx = false;

    each_item (assignment, assignments)
        uses_mx |= strstr(*assignment, "= mx.") != NULL;

    buffer_format(out, "import torch\nimport torchao.quantization as ao\n%s\n",
                  uses_mx ? "import torchao.prototype.mx_formats as mx\n" : "");
    each_item (assignment, assignments)
        buffer_format(out, "%s\n", *assignment);
    buffer_format(out,
                  "\n# For ao.quantize_(model, config, filter_fn=None), on a model in bfloat16.\n"
                  "config = ao.FqnToConfig({\n%s})\n",
                  entries);
}

static void add_notes(text_list *notes, const struct selection *selection,
                      const text_list *left_out)
{
    struct buffer note = {0};

    if (left_out->count) {
        buffer_add_text(&note, "torchao has no configuration for ");
        add_some_names(&note, left_out);
        buffer_add_text(&note, ", so it leaves them unquantised.");
        list_push(notes, buffer_take(&note));
    }
    if (selection_has(selection, recipe_needs_calibration) ||
        selection_has(selection, fits_weights))
        list_push(notes, copy_text("torchao uses no calibrated scale or fitted weight of the plan. "
                                   "It computes scales at run time, and rounds to nearest."));
}

int write_torchao(struct buffer *out, text_list *notes, const struct selection *selection,
                  const struct trace *baseline)
{
    quantised_list layers = {0};
    text_list assignments = {0};
    text_list left_out = {0};
    struct buffer entries = {0};
    bool smooths = false;
    int status = 0;

    if (baseline->trains)
        return write_float8_training(out, notes, selection, baseline);

    list_quantised(&layers, selection, baseline);
    each_item (layer, &layers) {
        const char *assignment = keep_once(&assignments, find_assignment(layer));

        if (!assignment) {
            keep_once(&left_out, layer->layer->path);
            continue;
        }
        buffer_add_text(&entries, "    ");
        smooths |= cast_in(layer->recipe, FP8EMU_FACTOR_B).smooth >= 0;
        add_string_literal(&entries, layer->layer->path);
        buffer_format(&entries, ": %.*s,\n", (int)strcspn(assignment, " "), assignment);
    }

    if (smooths) {
        status = fail("A torchao configuration cannot hold smoothing, so it would not give this "
                      "plan's result. Leave out --smooth, or export a checkpoint.");
    } else if (assignments.count) {
        add_source(out, &assignments, buffer_text(&entries));
        add_notes(notes, selection, &left_out);
    } else {
        status = fail("torchao has a configuration for no layer of this plan. It takes nn.Linear "
                      "layers, in a scheme or in the recipe " DEFAULT_RECIPE ".");
    }

    buffer_free(&entries);
    text_list_free(&left_out);
    text_list_free(&assignments);
    free(layers.items);
    return status;
}
