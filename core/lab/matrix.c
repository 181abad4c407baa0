#include "matrix.h"

#include "core/parallel.h"

#include <math.h>

/* The choice at load time that this makes comes before a sanitizer is ready for it. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

enum {
    TILE_ROWS = 4,
    TILE_COLUMNS = 8,
    STRIP_COLUMNS = 32, /* of the result, that are one task */
};

struct matrix matrix_new(long rows, long columns)
{
    return (struct matrix){rows, columns, allocate((size_t)(rows * columns), sizeof(float))};
}

void matrix_free(struct matrix *matrix)
{
    free(matrix->values);
    *matrix = (struct matrix){0};
}

double matrix_distance(struct matrix a, struct matrix b)
{
    double sum = 0;

    for (size_t i = 0; i < matrix_size(a); i++) {
        double difference = (double)a.values[i] - (b.values ? b.values[i] : 0);
        sum += difference * difference;
    }
    return sqrt(sum / (double)matrix_size(a));
}

struct multiplication {
    struct matrix a;
    struct matrix b;
    struct matrix out;
};

/* Columns of the result are side by side in `panel`, so that the inner loop is one vector. */
FOR_EACH_PROCESSOR static void multiply_tile(const struct multiplication *product,
                                             const double *panel, long row, long column)
{
    long depth = product->a.columns;
    double sums[TILE_ROWS][TILE_COLUMNS] = {{0}};
    const float *lines[TILE_ROWS];

    for (int i = 0; i < TILE_ROWS; i++)
        lines[i] = product->a.values + MIN(row + i, product->a.rows - 1) * depth;

    for (long k = 0; k < depth; k++)
        for (int i = 0; i < TILE_ROWS; i++)
            for (int j = 0; j < TILE_COLUMNS; j++)
                sums[i][j] += lines[i][k] * panel[k * TILE_COLUMNS + j];

    for (long i = 0; i < MIN(TILE_ROWS, product->out.rows - row); i++)
        for (long j = 0; j < MIN(TILE_COLUMNS, product->out.columns - column); j++)
            product->out.values[(row + i) * product->out.columns + column + j] = (float)sums[i][j];
}

static void multiply_strip(void *context, size_t index)
{
    const struct multiplication *product = context;
    struct matrix b = product->b;
    long first = (long)index * STRIP_COLUMNS;
    double *panel = allocate((size_t)b.columns * TILE_COLUMNS, sizeof *panel);

    for (long column = first; column < MIN(first + STRIP_COLUMNS, b.rows); column += TILE_COLUMNS) {
        for (long j = 0; j < MIN(TILE_COLUMNS, b.rows - column); j++)
            for (long k = 0; k < b.columns; k++)
                panel[k * TILE_COLUMNS + j] = b.values[(column + j) * b.columns + k];
        for (long row = 0; row < product->a.rows; row += TILE_ROWS)
            multiply_tile(product, panel, row, column);
    }
    free(panel);
}

struct matrix exact_product(struct matrix a, struct matrix b, struct job *job)
{
    struct multiplication product = {a, b, matrix_new(a.rows, b.rows)};

    for_each_in_parallel((size_t)(b.rows + STRIP_COLUMNS - 1) / STRIP_COLUMNS, multiply_strip,
                         &product, job, NULL);
    return product.out;
}

/* Rounded values, or codes and their scales. */
struct factor {
    void *data;
    float *scales;
};

static int cast_factor(struct factor *out, struct matrix matrix, const fp8emu_recipe *recipe,
                       enum fp8emu_role role, bool as_codes)
{
    const int64_t shape[] = {matrix.rows, matrix.columns};
    const int64_t strides[] = {matrix.columns, 1};
    struct fp8emu_tensor tensor = {FP8EMU_F32, FP8EMU_CPU, 2,     1,    shape,
                                   strides,    strides,    false, false};
    fp8emu_cast *cast = NULL;

    if (fp8emu_cast_new(&cast, recipe, role, as_codes ? FP8EMU_ENCODE : FP8EMU_OPERAND, &tensor) <
        0)
        return -1;

    size_t scale_count = (size_t)(fp8emu_cast_scales(cast, 0) * fp8emu_cast_scales(cast, 1));
    out->data = allocate(matrix_size(matrix), as_codes ? 1 : sizeof(float));
    out->scales = allocate(scale_count, sizeof(float));

    int status = fp8emu_cast_run(cast, matrix.values, out->data, NULL, NULL,
                                 &(struct fp8emu_extras){.scales = out->scales, .draw = role});
    fp8emu_cast_free(cast);
    return status;
}

int emulated_product(struct matrix *out, struct matrix a, struct matrix b,
                     const fp8emu_recipe *recipe, const enum fp8emu_role roles[2], struct job *job)
{
    struct fp8emu_description first = cast_of(recipe, roles[0]);
    bool as_codes = first.sums != FP8EMU_SUMS_FP32 && first.format.bits;
    struct factor left = {0};
    struct factor right = {0};
    int status = cast_factor(&left, a, recipe, roles[0], as_codes) < 0
                     ? -1
                     : cast_factor(&right, b, recipe, roles[1], as_codes);

    *out = (struct matrix){0};
    if (status == 0 && as_codes) {
        *out = matrix_new(a.rows, b.rows);
        status = fp8emu_multiply(
            recipe,
            &(struct fp8emu_product){FP8EMU_CPU,
                                     1,
                                     a.columns,
                                     {roles[0], left.data, left.scales, 1, a.rows},
                                     {roles[1], right.data, right.scales, 1, b.rows},
                                     out->values},
            NULL);
    } else if (status == 0) {
        *out = exact_product((struct matrix){a.rows, a.columns, left.data},
                             (struct matrix){b.rows, b.columns, right.data}, job);
    }

    free(left.data);
    free(left.scales);
    free(right.data);
    free(right.scales);
    return status < 0 ? fail("%s", fp8emu_error()) : job_check(job);
}

double draw_uniform(struct random *random)
{
    return (double)(fp8emu_noise_key(random->seed, random->count++) >> 11) * 0x1p-53;
}

/* Box and Muller's way. */
double draw_normal(struct random *random)
{
    double radius = sqrt(-2 * log(1 - draw_uniform(random)));

    return radius * cos(2 * M_PI * draw_uniform(random));
}
