/* Q times K transposed, with outliers put in as TensorCast's low-precision example does. */
#include "lab.h"
#include "matrix.h"
#include "sums.h"

#include "base/text.h"

#include <math.h>

#define MOST_PRODUCTS 0x1p27
#define WORTHWHILE 0.98 /* an error must fall to this share for the fall to count */

enum {
    SWEPT_RANGES = 13,
    MOST_RANGE = 24,
};

static const struct parameter parameters[] = {
    {"show", "all", "outliers blocks depth sum", "which sweep to show"},
    {"recipe", "e2m3,block=32x32",
     "e2m1,block=32x32 e2m3,block=32x32 e3m2,block=32x32 e4m3,block=32x32 e4m3 e5m2 mxfp4 nvfp4 "
     "mxfp8",
     "any recipe"},
    {"input_size", "128,256", "32,64 64,128 128,256 256,512",
     "the rows and the columns of Q and K"},
    {"input_dtype", "float32", "float32 bfloat16 float16", "what Q and K are rounded to first"},
    {"im_dtype", "float32", "float32 bfloat16 float16", "the type of the rotation matrix"},
    {"outlier_prob", "0.005", "0 0.0005 0.005 0.02 0.1", "the chance that an entry is an outlier"},
    {"outlier_scale", "3", "0 1 3 10",
     "each column is scaled by a draw from 0 to this; 0 for none"},
    {"outlier_range", "5", "0 1 2 3 4 5 6 8 10 12",
     "an outlier is multiplied by 2^k, for k from 1 to this"},
    {"seed", "0", "0 1 2 3 4", "the seed of the random inputs"},
    {0},
};

static const char *const sweeps[] = {"all", "outliers", "blocks", "depth", "sum"};
static const char *const blocks[] = {"tensor", "128x128", "32x32", "1x32"};

struct setup {
    char *recipe; /* with the incoherence matrix's type */
    long size[2];
    const char *dtype;
    double chance;
    double scale;
    double range;
    double seed;
    struct job *job;
};

/* Relative errors, without incoherence processing and with it. */
struct errors {
    double plain;
    double rotated;
};

static const char *read_dtype(const json_t *values, const char *name)
{
    static const char *const spellings[] = {"f32",      "fp32", "float32", "bf16",   "bf16",
                                            "bfloat16", "f16",  "fp16",    "float16"};
    const char *text = json_member_text(values, name);
    int found = find_name(text + (starts_with(text, "torch.") ? strlen("torch.") : 0), spellings,
                          COUNT(spellings));

    if (found < 0)
        set_error("%s is float32, bfloat16 or float16, not '%s'.", name, text);
    return found < 0 ? NULL : spellings[found - found % 3];
}

static int read_setup(struct setup *out, const json_t *values)
{
    const char *matrix_dtype = read_dtype(values, "im_dtype");

    out->dtype = read_dtype(values, "input_dtype");
    if (!matrix_dtype || !out->dtype ||
        read_sizes(out->size, 2, values, "input_size", 1 << 16) < 0 ||
        read_number(&out->chance, values, "outlier_prob", 0, 1) < 0 ||
        read_number(&out->scale, values, "outlier_scale", 0, 1000) < 0 ||
        read_number(&out->range, values, "outlier_range", 0, MOST_RANGE) < 0 ||
        read_number(&out->seed, values, "seed", 0, 1e9) < 0)
        return -1;
    if ((double)out->size[0] * (double)out->size[0] * (double)out->size[1] > MOST_PRODUCTS)
        return fail("The sweeps would take minutes at that input_size. Try 512,512 or less.");
    if (canonical_recipe(&out->recipe, json_member_text(values, "recipe")) < 0)
        return -1;

    if (!same_text(matrix_dtype, "f32"))
        replace_text(&out->recipe, format_text("%s,icp_dtype=%s", out->recipe, matrix_dtype));
    return 0;
}

/* The same entries are outliers at any range, so that a sweep changes nothing else. */
static struct matrix make_input(const struct setup *setup, struct random *random, int range)
{
    struct matrix input = matrix_new(setup->size[0], setup->size[1]);
    struct fp8emu_format format;
    bool is_narrow = fp8emu_format_find(&format, setup->dtype) == 0;

    for (long column = 0; column < input.columns; column++) {
        double scale = setup->scale > 0 ? setup->scale * draw_uniform(random) : 1;

        for (long row = 0; row < input.rows; row++) {
            double value = scale * draw_normal(random);
            bool is_outlier = draw_uniform(random) < setup->chance;
            int power = 1 + (int)(draw_uniform(random) * range);
            float entry = (float)ldexp(value, is_outlier && range ? power : 0);

            input.values[row * input.columns + column] =
                is_narrow ? fp8emu_round(entry, (struct fp8emu_rule){.grid = format.grid}, 0)
                          : entry;
        }
    }
    return input;
}

struct inputs {
    struct matrix q;
    struct matrix k;
    struct matrix exact;
};

static struct inputs make_inputs(const struct setup *setup, int range)
{
    struct random random = {(unsigned long long)setup->seed, 0};
    struct inputs inputs = {.q = make_input(setup, &random, range)};

    inputs.k = make_input(setup, &random, range);
    inputs.exact = exact_product(inputs.q, inputs.k, setup->job);
    return inputs;
}

static void inputs_free(struct inputs *inputs)
{
    matrix_free(&inputs->q);
    matrix_free(&inputs->k);
    matrix_free(&inputs->exact);
}

/* `settings` follow the recipe. A recipe that is for attention alone casts Q and K as such. */
static int measure(double *out, const struct setup *setup, const struct inputs *inputs,
                   const char *settings)
{
    static const enum fp8emu_role roles[2][2] = {{FP8EMU_QUERY, FP8EMU_KEY},
                                                 {FP8EMU_FACTOR_A, FP8EMU_FACTOR_B}};
    char *text = format_text("%s,%s", setup->recipe, settings);
    fp8emu_recipe *recipe = NULL;
    struct matrix product = {0};
    int status = fp8emu_recipe_parse(&recipe, text) < 0
                     ? fail("%s", fp8emu_error())
                     : emulated_product(&product, inputs->q, inputs->k, recipe,
                                        roles[recipe_rounds(recipe, KIND_MATMUL)], setup->job);

    if (status == 0)
        *out = matrix_distance(product, inputs->exact) /
               matrix_distance(inputs->exact, (struct matrix){0});
    matrix_free(&product);
    fp8emu_recipe_free(recipe);
    free(text);
    return status;
}

/* `block` is NULL for the recipe's own. */
static int sweep(struct errors errors[SWEPT_RANGES], const struct setup *setup, const char *block)
{
    char *start = block ? format_text("accum=fp32,block=%s,", block) : copy_text("");
    char *plain = format_text("%sicp=none", start);
    char *rotated = format_text("%sicp", start);
    int status = 0;

    for (int range = 0; status == 0 && range < SWEPT_RANGES; range++) {
        struct inputs inputs = make_inputs(setup, range);

        job_progress(setup->job, (double)range / SWEPT_RANGES, "Sweeping the outliers");
        status = measure(&errors[range].plain, setup, &inputs, plain) < 0
                     ? -1
                     : measure(&errors[range].rotated, setup, &inputs, rotated);
        inputs_free(&inputs);
    }

    free(rotated);
    free(plain);
    free(start);
    return status;
}

/* The least size of outliers at which rotation lowers the error, or 0. */
static int pays_from(const struct errors errors[SWEPT_RANGES])
{
    for (int range = 0; range < SWEPT_RANGES; range++)
        if (errors[range].rotated < WORTHWHILE * errors[range].plain)
            return 1 << range;
    return 0;
}

/* The greatest size up to which it then goes on doing so. */
static int pays_until(const struct errors errors[SWEPT_RANGES])
{
    int range = pays_from(errors) ? __builtin_ctz((unsigned)pays_from(errors)) : 0;

    while (range + 1 < SWEPT_RANGES && errors[range + 1].rotated < errors[range + 1].plain)
        range++;
    return 1 << range;
}

static struct panel *add_sweep_panel(struct findings *out)
{
    return add_panel(out, (struct axis){"greatest outlier (times its value)", true},
                     (struct axis){"error of the product (%)", false});
}

static json_t *sweep_to_json(const struct errors errors[SWEPT_RANGES])
{
    json_t *points = json_array();

    for (int range = 0; range < SWEPT_RANGES; range++)
        json_array_append_new(points,
                              json_pack("{s:i, s:o, s:o}", "outlier_size", 1 << range, "error",
                                        json_finite(errors[range].plain), "error_with_icp",
                                        json_finite(errors[range].rotated)));
    return json_pack("{s:o, s:o}", "icp_pays_from",
                     pays_from(errors) ? json_integer(pays_from(errors)) : json_null(), "sweep",
                     points);
}

static int show_outliers(struct findings *out, const struct setup *setup, double error)
{
    struct errors errors[SWEPT_RANGES] = {0};

    if (sweep(errors, setup, NULL) < 0)
        return -1;

    struct panel *panel = add_sweep_panel(out);
    struct series *plain = add_series(panel, "plain", true);
    struct series *rotated = add_series(panel, "with rotation", true);
    for (int range = 0; range < SWEPT_RANGES; range++) {
        add_point(plain, 1 << range, 100 * errors[range].plain);
        add_point(rotated, 1 << range, 100 * errors[range].rotated);
    }

    panel->conclusion = format_text("The recipe's error is %.3g%%. ", 100 * error);
    replace_text(
        &panel->conclusion,
        pays_from(errors)
            ? format_text("%sA rotation helps for outliers of %d to %d "
                          "times their value.",
                          panel->conclusion, pays_from(errors), pays_until(errors))
            : format_text("%sA rotation helps at none of these sizes.", panel->conclusion));
    json_object_update_new(out->json, sweep_to_json(errors));
    return 0;
}

static int show_blocks(struct findings *out, const struct setup *setup)
{
    struct panel *panel = add_sweep_panel(out);
    int range = MIN((int)setup->range, SWEPT_RANGES - 1);

    add_row(panel, "block\terror at %d times\twith rotation\trotation helps from", 1 << range);
    for (size_t i = 0; i < COUNT(blocks); i++) {
        struct errors errors[SWEPT_RANGES] = {0};

        if (sweep(errors, setup, blocks[i]) < 0)
            return -1;

        struct series *series = add_series(panel, blocks[i], true);
        for (int at = 0; at < SWEPT_RANGES; at++)
            add_point(series, 1 << at, 100 * errors[at].plain);
        add_row(
            panel, pays_from(errors) ? "%s\t%.3g%%\t%.3g%%\t%d times" : "%s\t%.3g%%\t%.3g%%\tnever",
            blocks[i], 100 * errors[range].plain, 100 * errors[range].rotated, pays_from(errors));

        json_t *record = sweep_to_json(errors);
        json_object_set_new(record, "block", json_string(blocks[i]));
        add_record(out, "blocks", record);
    }
    return 0;
}

static int show(struct findings *out, const struct setup *setup, const char *wanted)
{
    struct inputs inputs = make_inputs(setup, (int)setup->range);
    bool shows_all = same_text(wanted, "all");
    double error = 0;
    int status = measure(&error, setup, &inputs, "");

    inputs_free(&inputs);
    json_object_set_new(out->json, "recipe", json_string(setup->recipe));
    json_object_set_new(out->json, "error", json_finite(error));

    if (status == 0 && (shows_all || same_text(wanted, "outliers")))
        status = show_outliers(out, setup, error);
    if (status == 0 && (shows_all || same_text(wanted, "blocks")))
        status = show_blocks(out, setup);
    if (status == 0 && (shows_all || same_text(wanted, "depth")))
        status = show_accumulators(out, (unsigned long long)setup->seed, setup->job);
    if (status == 0 && (shows_all || same_text(wanted, "sum")))
        show_long_sum(out, setup->recipe, (unsigned long long)setup->seed);
    return status;
}

static int run(struct findings *out, const json_t *values, struct job *job)
{
    const char *wanted = json_member_text(values, "show");
    struct setup setup = {.job = job};

    if (find_name(wanted, sweeps, COUNT(sweeps)) < 0)
        return fail("show is outliers, blocks, depth, sum or all; not '%s'.", wanted);

    int status = read_setup(&setup, values) < 0 ? -1 : show(out, &setup, wanted);
    free(setup.recipe);
    return status;
}

const struct experiment gemm_experiment = {
    "gemm",
    "a product under any recipe: outliers, blocks, accumulators and long sums",
    "An outlier stretches its block's scale until small values round to zero. Smaller blocks "
    "contain that, and a random rotation spreads the outlier over its row. A format with a wide "
    "range, like e4m3, is hardly affected.",
    parameters,
    run,
    NULL,
};
