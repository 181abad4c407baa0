/* The numerical experiment of FlashAttention-3 (Shah et al. 2024, table 3), on one head. */
#include "lab.h"
#include "matrix.h"

#include "base/text.h"
#include "core/parallel.h"

#include <math.h>

#define OUTLIER_CHANCE 0.001
#define OUTLIER_DEVIATION 10
#define MOST_PRODUCTS 0x1p33

enum {
    PERCENTILE_STEP = 5
};

static const struct parameter parameters[] = {
    {"recipe", "fa3",
     "e5m2 e4m3 rowwise e4m3,block=128x128 e4m3,icp=qk fa3 fa3,icp mxfp8 mxfp4 bf16 fp16",
     "any recipe"},
    {"length", "4096", "256 512 1024 2048 4096", "the number of tokens"},
    {"head_size", "128", "32 64 128 256", "the width of Q, K and V"},
    {"seed", "0", "0 1 2 3 4", "the seed of the random inputs"},
    {0},
};

static const struct {
    const char *recipe;
    double rmse;
} paper[] = {{"e4m3", 2.4e-2}, {"fa3", 9.1e-3}};

struct head {
    struct matrix q;
    struct matrix k;
    struct matrix v; /* transposed, so that its lines run along the sum too */
    struct matrix exact;
};

static struct matrix make_input(struct random *random, long length, long size)
{
    struct matrix input = matrix_new(length, size);

    for (size_t i = 0; i < matrix_size(input); i++) {
        double value = draw_normal(random);

        if (draw_uniform(random) < OUTLIER_CHANCE)
            value += OUTLIER_DEVIATION * draw_normal(random);
        input.values[i] = (float)value;
    }
    return input;
}

struct softmax {
    struct matrix scores;
    float factor;
    double *totals;
};

static void exponentiate_row(void *context, size_t row)
{
    struct softmax *softmax = context;
    float *scores = softmax->scores.values + row * (size_t)softmax->scores.columns;
    float peak = -INFINITY;

    for (long j = 0; j < softmax->scores.columns; j++)
        peak = MAX(peak, scores[j]);
    for (long j = 0; j < softmax->scores.columns; j++) {
        scores[j] = expf((scores[j] - peak) * softmax->factor);
        softmax->totals[row] += scores[j];
    }
}

/* P is cast before the division by its rows' totals. */
static int attend(struct matrix *out, const struct head *head, const char *text, struct job *job)
{
    fp8emu_recipe *recipe = recipe_open(text);
    struct softmax softmax = {.factor = 1 / sqrtf((float)head->q.columns),
                              .totals = allocate((size_t)head->q.rows, sizeof(double))};
    int status = emulated_product(&softmax.scores, head->q, head->k, recipe,
                                  (enum fp8emu_role[]){FP8EMU_QUERY, FP8EMU_KEY}, job);

    if (status == 0) {
        for_each_in_parallel((size_t)head->q.rows, exponentiate_row, &softmax, job, NULL);
        status = emulated_product(out, softmax.scores, head->v, recipe,
                                  (enum fp8emu_role[]){FP8EMU_PROBABILITY, FP8EMU_VALUE}, job);
    }
    for (size_t i = 0; status == 0 && i < matrix_size(*out); i++)
        out->values[i] /= (float)softmax.totals[i / (size_t)out->columns];

    matrix_free(&softmax.scores);
    free(softmax.totals);
    fp8emu_recipe_free(recipe);
    return status;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void plot_rows(struct series *series, struct matrix got, struct matrix exact)
{
    double *errors = allocate((size_t)got.rows, sizeof *errors);

    for (long i = 0; i < got.rows; i++)
        errors[i] =
            matrix_distance((struct matrix){1, got.columns, got.values + i * got.columns},
                            (struct matrix){1, got.columns, exact.values + i * got.columns});

    qsort(errors, (size_t)got.rows, sizeof *errors, compare_doubles);
    for (long percent = 0; percent <= 100; percent += PERCENTILE_STEP)
        add_point(series, (double)percent, errors[(got.rows - 1) * percent / 100]);
    free(errors);
}

static int add_recipe(struct findings *out, const struct head *head, const char *recipe,
                      bool is_chosen, double papers, struct job *job)
{
    struct panel *panel = out->panels.items;
    struct matrix got = {0};

    job_progress(job, (panel->series_count + 1) / 4.0, "Attention in %s", recipe);
    int status = attend(&got, head, recipe, job);

    if (status == 0) {
        double rmse = matrix_distance(got, head->exact);
        char *name = in_plain_words(recipe);

        add_row(panel, papers > 0 ? "%s\t%.1e\t%.1e" : "%s\t%.1e\t", name, rmse, papers);
        plot_rows(add_series(panel, name, true), got, head->exact);
        free(name);
        add_record(out, "rows",
                   json_pack("{s:s, s:o, s:o}", "recipe", recipe, "rmse", json_finite(rmse),
                             "paper_rmse", json_finite(papers > 0 ? papers : NAN)));
        if (is_chosen)
            json_object_update_new(
                out->json, json_pack("{s:s, s:o}", "recipe", recipe, "rmse", json_finite(rmse)));
    }
    matrix_free(&got);
    return status;
}

static int compare(struct findings *out, struct head *head, const char *chosen, struct job *job)
{
    bool is_in_paper = false;

    job_progress(job, 0, "Attention with no rounding");
    if (attend(&head->exact, head, "none", job) < 0)
        return -1;

    add_row(add_panel(out, (struct axis){"rows of the output, by their error (percentile)", false},
                      (struct axis){"error of a row", true}),
            "recipe\tour error (RMSE)\tthe paper's");
    for (size_t i = 0; i < COUNT(paper); i++) {
        is_in_paper |= same_text(chosen, paper[i].recipe);
        if (add_recipe(out, head, paper[i].recipe, same_text(chosen, paper[i].recipe),
                       paper[i].rmse, job) < 0)
            return -1;
    }
    return is_in_paper ? 0 : add_recipe(out, head, chosen, true, 0, job);
}

static int run(struct findings *out, const json_t *values, struct job *job)
{
    long length = 0;
    long size = 0;
    double seed = 0;
    char *recipe = NULL;

    if (read_sizes(&length, 1, values, "length", 8192) < 0 ||
        read_sizes(&size, 1, values, "head_size", 1024) < 0 ||
        read_number(&seed, values, "seed", 0, 1e9) < 0)
        return -1;
    if ((double)length * (double)length * (double)size > MOST_PRODUCTS)
        return fail("That length and head_size would take minutes. Make one of them smaller.");
    if (canonical_recipe(&recipe, json_member_text(values, "recipe")) < 0)
        return -1;

    struct random random = {(unsigned long long)seed, 0};
    struct head head = {.q = make_input(&random, length, size)};
    head.k = make_input(&random, length, size);
    head.v = make_input(&random, size, length);

    int status = compare(out, &head, recipe, job);
    matrix_free(&head.q);
    matrix_free(&head.k);
    matrix_free(&head.v);
    matrix_free(&head.exact);
    free(recipe);
    return status;
}

const struct experiment attention_experiment = {
    "attention",
    "FlashAttention-3's experiment (Shah et al. 2024, table 3) under any recipe",
    "One entry in a thousand is an outlier. Most rows hardly notice, but where two outliers "
    "meet, a few percent of a huge score moves the softmax. Rotating Q and K averages that error "
    "out.",
    parameters,
    run,
    NULL,
};
