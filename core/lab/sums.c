#include "sums.h"

#include "matrix.h"

enum {
    SIDE = 16,
    LEAST_DEPTH = 32,
    MOST_DEPTH = 16384,
    TERMS = 2000,
    TOTALS = 64, /* stochastic sums that are averaged */
};

static struct matrix make_positive(struct random *random, long depth)
{
    struct matrix matrix = matrix_new(SIDE, depth);

    for (size_t i = 0; i < matrix_size(matrix); i++)
        matrix.values[i] = (float)draw_uniform(random);
    return matrix;
}

/* Against the exact sum of the same codes, so that only the accumulator's error is left. */
static int measure_depth(double errors[2], long depth, struct random *random, struct job *job)
{
    static const char *const recipes[] = {"e4m3", "e4m3,accum=hopper", "e4m3,accum=hopper-fast"};
    static const enum fp8emu_role roles[] = {FP8EMU_FACTOR_A, FP8EMU_FACTOR_B};
    struct matrix a = make_positive(random, depth);
    struct matrix b = make_positive(random, depth);
    struct matrix products[3] = {{0}};
    int status = 0;

    for (int i = 0; status == 0 && i < 3; i++) {
        fp8emu_recipe *recipe = recipe_open(recipes[i]);

        status = emulated_product(&products[i], a, b, recipe, roles, job);
        if (status == 0 && i > 0)
            errors[i - 1] = matrix_distance(products[i], products[0]) /
                            matrix_distance(products[0], (struct matrix){0});
        fp8emu_recipe_free(recipe);
    }

    for (int i = 0; i < 3; i++)
        matrix_free(&products[i]);
    matrix_free(&a);
    matrix_free(&b);
    return status;
}

int show_accumulators(struct findings *out, unsigned long long seed, struct job *job)
{
    struct panel *panel = add_panel(out, (struct axis){"K (products summed)", true},
                                    (struct axis){"error of the sum (%)", true});
    struct series *series[] = {add_series(panel, "hopper", true),
                               add_series(panel, "hopper-fast", true)};
    struct random random = {seed, 0};
    double errors[2] = {0};

    for (long depth = LEAST_DEPTH; depth <= MOST_DEPTH; depth *= 2) {
        if (measure_depth(errors, depth, &random, job) < 0)
            return -1;

        for (int i = 0; i < 2; i++)
            add_point(series[i], (double)depth, 100 * errors[i]);
        add_record(out, "accumulators",
                   json_pack("{s:i, s:f, s:f}", "k", (int)depth, "hopper", errors[0], "hopper_fast",
                             errors[1]));
    }

    panel->conclusion =
        format_text("Tensor cores keep 14 bits, so a large sum drops what is added to it. On "
                    "positive e4m3 at K = %d, fast mode is %.2g%% off, the usual mode %.2g%%.",
                    MOST_DEPTH, 100 * errors[1], 100 * errors[0]);
    return 0;
}

void show_long_sum(struct findings *out, const char *text, unsigned long long seed)
{
    struct panel *panel =
        add_panel(out, (struct axis){"terms added", false}, (struct axis){"running total", false});
    struct series *series[] = {add_series(panel, "exact", true), add_series(panel, "nearest", true),
                               add_series(panel, "stochastic", true)};
    struct fp8emu_format format = cast_in(text, FP8EMU_FACTOR_A).format;

    if (!format.bits)
        format = cast_in(DEFAULT_RECIPE, FP8EMU_FACTOR_A).format;

    /* The exact total ends well inside the format's range. */
    float term = MIN(format.max / 4, 100) / TERMS;
    float nearest = 0;
    float totals[TOTALS] = {0};
    double mean = 0;

    for (unsigned count = 1; count <= TERMS; count++) {
        unsigned long long key = fp8emu_noise_key(seed, count);

        nearest = fp8emu_round(nearest + term, (struct fp8emu_rule){.grid = format.grid}, 0);
        mean = 0;
        for (unsigned i = 0; i < TOTALS; i++) {
            totals[i] = fp8emu_round(
                totals[i] + term, (struct fp8emu_rule){format.grid, FP8EMU_ROUND_STOCHASTIC, 0, 0},
                fp8emu_noise(key, i));
            mean += totals[i] / TOTALS;
        }

        double values[] = {(double)count * term, nearest, mean};
        for (int i = 0; i < 3 && (count == 1 || count % (TERMS / 10) == 0); i++)
            add_point(series[i], count, values[i]);
    }

    panel->conclusion =
        format_text("In %s, %d terms of %.3g sum to %.3g when rounded to nearest, and to %.3g "
                    "stochastically (the mean of %d tries). The exact sum is %.3g.",
                    format.name, TERMS, term, nearest, mean, TOTALS, TERMS * term);
    json_object_set_new(out->json, "long_sum",
                        json_pack("{s:f, s:f, s:f}", "exact", (double)TERMS * term, "nearest",
                                  (double)nearest, "stochastic", mean));
}
