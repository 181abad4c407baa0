#include "vocabulary.h"

#include "accumulators.h"

#include <stdio.h>
#include <string.h>

const struct word operand_words[] = {
    {"a", "the format of the first factor or addend, or of a layer's input"},
    {"b", "the format of the second factor or addend, or of a layer's weight"},
    {"q", "the format of attention's queries"},
    {"k", "the format of attention's keys"},
    {"v", "the format of attention's values"},
    {"p", "the format of attention's probabilities"},
    {"grad", "the format of the gradient that reaches a matmul or a layer"},
    {"do", "the format of the gradient that reaches attention's output"},
    {"ds", "the format of the gradient of attention's scores"},
    {0},
};

const struct backward_product backward_products[FP8EMU_BACKWARD_COUNT] = {
    {{"dgrad", "the format of both factors of the input's gradient; dgrad.SETTING is for it alone"},
     {OPERAND_B, OPERAND_GRAD}},
    {{"wgrad",
      "the format of both factors of the weight's gradient; wgrad.SETTING is for it alone"},
     {OPERAND_A, OPERAND_GRAD}},
};

const struct word open_settings[] = {
    {"seed", "a whole number that picks the noise of stochastic rounding and the signs of icp"},
    {"mask", "an addend at or below this number is a mask, and is not rounded; or none"},
    {"smooth", "SmoothQuant's alpha, from 0 to 1: moves outliers from the inputs to the weights"},
    {"skip", "a glob of module paths in which nothing is emulated"},
    {"only", "a glob of module paths outside which nothing is emulated"},
    {0},
};

/* clang-format off */
#define STRIP(n) {"1x" #n, "one scale for every " #n " values along the summed dimension"}
#define TILE(n) {#n "x" #n, "one scale for each tile of " #n " by " #n " values"}
/* clang-format on */

static const struct word blocks[] = {
    {"tensor", "one scale for the whole tensor"},
    {"none", "no scale: values are rounded as they are"},
    {"row", "one scale for each row along the summed dimension"},
    {"head", "one scale for each attention head: each matrix of the last two dimensions"},
    STRIP(2),
    STRIP(4),
    STRIP(8),
    STRIP(16),
    STRIP(32),
    STRIP(64),
    STRIP(128),
    STRIP(256),
    TILE(2),
    TILE(4),
    TILE(8),
    TILE(16),
    TILE(32),
    TILE(64),
    TILE(128),
    TILE(256),
    {0},
};

static const struct word scales[] = {
    {"f32", "scales are f32"},
    {"f16", "scales are rounded to fp16"},
    {"bf16", "scales are rounded to bf16"},
    {"e8m0", "scales are powers of two, as in the MX formats"},
    {"e4m3", "scales are e4m3, under one f32 scale for the tensor, as in NVFP4"},
    {"match", "scales have the tensor's own dtype"},
    {0},
};

static const struct word scale_modes[] = {
    {"floor", "the OCP MX rule: the greatest values may be clipped"},
    {"ceil", "the scale doubles unless amax is a power of two"},
    {"midmax", "the scale doubles once amax is nearer the next power of two than the max"},
    {"option3", "the scale doubles when amax itself would round up to a power of two"},
    {"topbinade", "the least scale that clips nothing; also called rceil"},
    {"compressed", "compressed-tensors' rule: the scale doubles once amax's mantissa is 1.75"},
    {0},
};

static const struct word roundings[] = {
    {"even", "round to nearest, with ties to the even code"},
    {"away", "round to nearest, with ties away from zero"},
    {"zero", "round to nearest, with ties toward zero"},
    {"up", "round to nearest, with ties toward +infinity"},
    {"down", "round to nearest, with ties toward -infinity"},
    {"trunc", "always round toward zero"},
    {"stochastic", "round up or down at random, so as to be right on average"},
    {0},
};

static const struct word overflows[] = {
    {"saturate", "values beyond the format's max become the max"},
    {"ieee", "values beyond the max become infinity, or NaN where there is none"},
    {0},
};

static const struct word flushes[] = {
    {"off", "subnormals are kept"},
    {"on", "subnormals are flushed to zero"},
    {0},
};

static const struct word amax_sources[] = {
    {"dynamic", "scales are measured on each tensor as it comes"},
    {"static", "the scale is fixed, from the greatest magnitude in the calibration data"},
    {"delayed", "the scale comes from earlier steps, as in TransformerEngine"},
    {0},
};

static const struct word quotients[] = {
    {"reciprocal", "values are multiplied by 1 / scale"},
    {"divide", "values are divided by the scale, in f32"},
    {"match", "values are divided by the scale in the tensor's dtype, as in compressed-tensors"},
    {"multiply", "values are multiplied by max / amax, as in TransformerEngine"},
    {0},
};

static const struct word fits[] = {
    {"nearest", "scales follow amax, and each value is rounded on its own"},
    {"search", "each block takes the scale with the least squared error"},
    {"gptq", "GPTQ: later columns of a weight make up for the error of earlier ones"},
    {"weighted", "each block of a weight takes the scale with the least error on its inputs"},
    {0},
};

static const struct word rotations[] = {
    {"none", "no incoherence processing"},
    {"qk", "rotate Q, K and dS, and the factors of plain products, to spread outliers"},
    {"pv", "rotate P, V and dO, to spread outliers"},
    {"all", "rotate the factors of every product, to spread outliers"},
    {0},
};

static const struct word rotation_types[] = {
    {"f32", "the rotation's matrix is f32"},
    {"bf16", "the rotation's matrix is rounded to bf16"},
    {"f16", "the rotation's matrix is rounded to fp16"},
    {0},
};

static const struct word rotation_sums[] = {
    {"f32", "rotated values stay f32 until they are cast"},
    {"match", "rotated values are first rounded to the tensor's dtype"},
    {0},
};

static const struct word rotation_signs[] = {
    {"seeded", "the rotation's signs are random, and follow seed="},
    {"te", "the rotation has TransformerEngine's 16 fixed signs"},
    {0},
};

static const struct word smoothed_layers[] = {
    {"norms", "only layers after a norm are smoothed, as a checkpoint can hold"},
    {"all", "every layer is smoothed"},
    {0},
};

const struct setting settings[SETTING_COUNT] = {
    {"block", blocks, .help = "which values share a scale"},
    {"scale", scales, .help = "the type of the scales"},
    {"scalemode", scale_modes, .help = "how an e8m0 scale is chosen"},
    {"round", roundings, .help = "how a value between two codes is rounded"},
    {"overflow", overflows, .help = "what a value beyond the format's max becomes"},
    {"daz", flushes, .help = "flush subnormals to zero", .bare = 1},
    {"amax", amax_sources, .help = "where the scale of a whole tensor or head comes from"},
    {"history", .help = "how many earlier steps a delayed scale looks at", .usual = 1024,
     .least = 1, .most = 1 << 20},
    {"margin", .help = "a static or delayed amax is multiplied by 2 to this power", .most = 32},
    {"quotient", quotients, .help = "how a value is divided by its scale"},
    {"fit", fits, .help = "how a weight's scales and codes are chosen", .is_for_weights = true},
    {"icp", rotations, .help = "incoherence processing: rotate factors to spread outliers",
     .bare = ICP_QK | ICP_PV},
    {"icp_dtype", rotation_types, .help = "the type of the rotation's matrix"},
    {"icp_math", rotation_sums, .help = "the precision of the rotation's result"},
    {"icp_signs", rotation_signs, .help = "the signs that the rotation begins with"},
    {"accum", accumulator_words, .help = "how products are summed"},
    {"smooth_at", smoothed_layers, .help = "which layers smooth= acts on"},
};

static void visit_key(const char *name, const char *help, fp8emu_visitor *visit, void *context)
{
    char key[32];

    snprintf(key, sizeof key, "%s=", name);
    visit(context, key, help);
}

static void visit_formats(fp8emu_visitor *visit, void *context)
{
    for (const struct format *format = formats + 1; format->names[0]; format++)
        visit(context, format->names[0], format->help);
    visit(context, formats[FORMAT_NONE].names[0], formats[FORMAT_NONE].help);
}

static void visit_openers(fp8emu_visitor *visit, void *context)
{
    visit_formats(visit, context);
    for (const struct preset *preset = presets; preset->name; preset++)
        visit(context, preset->name, preset->help);

    for (int i = 0; i < SETTING_COUNT; i++) {
        if (settings[i].bare)
            visit(context, settings[i].name, settings[i].help);
        else
            visit_key(settings[i].name, settings[i].help, visit, context);
    }
    for (const struct word *word = open_settings; word->name; word++)
        visit_key(word->name, word->help, visit, context);
    for (const struct word *word = operand_words; word->name; word++)
        visit_key(word->name, word->help, visit, context);
    for (int i = 0; i < FP8EMU_BACKWARD_COUNT; i++)
        visit_key(backward_products[i].word.name, backward_products[i].word.help, visit, context);
}

void fp8emu_recipe_words(const char *setting, fp8emu_visitor *visit, void *context)
{
    if (!setting) {
        visit_openers(visit, context);
        return;
    }

    const char *dot = strrchr(setting, '.');
    const char *name = dot ? dot + 1 : setting;

    for (const struct word *word = operand_words; word->name; word++)
        if (strcmp(word->name, name) == 0)
            visit_formats(visit, context);
    for (int i = 0; i < FP8EMU_BACKWARD_COUNT; i++)
        if (strcmp(backward_products[i].word.name, name) == 0)
            visit_formats(visit, context);

    for (int i = 0; i < SETTING_COUNT; i++)
        if (settings[i].words && strcmp(settings[i].name, name) == 0)
            for (const struct word *word = settings[i].words; word->name; word++)
                visit(context, word->name, word->help);
}
