/*
 * Multiplies codes with an emulated accumulator, on ordinary f32 and integer units. A block of
 * threads computes a square tile of the output, and each thread EACH by EACH of that.
 */
#include "cuda/geometry.h"
#include "product/accumulator.h"

__device__ constexpr accumulator summing = {ACCUMULATOR};

constexpr int EACH = 4;
constexpr int GROUP = summing.group;
constexpr int SIDE = PRODUCT_TILE / EACH;

/* One group of terms for each of the tile's lines in a factor. */
struct slab {
    alignas(16) float values[GROUP][PRODUCT_TILE];
    alignas(16) float units[GROUP][PRODUCT_TILE];
    bool spoilt[PRODUCT_TILE];
};

struct alignas(16) quad {
    float of[EACH];
};

FP8EMU_INLINE void read_slab(slab &slab, const factor_plan &factor, long long depth,
                             long long batch, long long first_line, long long position)
{
    constexpr int share = GROUP * PRODUCT_TILE / PRODUCT_THREADS;
    int line = threadIdx.x % PRODUCT_TILE;
    int first = threadIdx.x / PRODUCT_TILE * share;
    const unsigned char *codes = factor.codes + batch * factor.batch_stride +
                                 smaller(first_line + line, factor.lines - 1) * depth + position;

#pragma unroll
    for (int k = first; k < first + share; k++) {
        term term = term_for(position + k < depth ? codes[k] : 0, factor.grid);

        slab.values[k][line] = term.value;
        slab.units[k][line] = term.unit;
        if (term.spoils)
            slab.spoilt[line] = true;
    }
}

#define FOR_EACH_OUTPUT                                                                            \
    _Pragma("unroll") for (int i = 0; i < EACH; i++)                                               \
        _Pragma("unroll") for (int j = 0; j < EACH; j++)

FP8EMU_INLINE void add_group(float (&sums)[EACH][EACH], const slab &a, const slab &b, int row,
                             int column)
{
    float tops[EACH][EACH];
    float alignments[EACH][EACH];
    int counts[EACH][EACH];

    FOR_EACH_OUTPUT
        tops[i][j] = group_start(sums[i][j]);
#pragma unroll 4
    for (int k = 0; k < GROUP; k++) {
        quad left = *(const quad *)&a.units[k][row];
        quad right = *(const quad *)&b.units[k][column];

        FOR_EACH_OUTPUT
            tops[i][j] = fmaxf(tops[i][j], left.of[i] * right.of[j]);
    }

    FOR_EACH_OUTPUT {
        alignments[i][j] = group_alignment(tops[i][j], summing.kept_bits);
        counts[i][j] = (int)(sums[i][j] * alignments[i][j]);
    }
#pragma unroll 4
    for (int k = 0; k < GROUP; k++) {
        quad left = *(const quad *)&a.values[k][row];
        quad right = *(const quad *)&b.values[k][column];

        FOR_EACH_OUTPUT
            counts[i][j] += (int)(left.of[i] * right.of[j] * alignments[i][j]);
    }

    FOR_EACH_OUTPUT
        sums[i][j] = group_sum(counts[i][j], alignments[i][j], summing.kept_bits);
}

FP8EMU_INLINE quad read_scales(const factor_plan &factor, long long batch, long long line,
                               long long position)
{
    quad scales;

#pragma unroll
    for (int i = 0; i < EACH; i++)
        scales.of[i] = factor_scale(&factor, batch, smaller(line + i, factor.lines - 1), position);
    return scales;
}

FP8EMU_INLINE void promote(float (&totals)[EACH][EACH], float (&sums)[EACH][EACH],
                           const product_plan &plan, long long batch, long long row,
                           long long column, long long position)
{
    if (has_block_scales(&plan)) {
        quad left = read_scales(plan.a, batch, row, position);
        quad right = read_scales(plan.b, batch, column, position);

        FOR_EACH_OUTPUT
            totals[i][j] = promote_block(totals[i][j], sums[i][j], left.of[i], right.of[j]);
    } else {
        FOR_EACH_OUTPUT
            totals[i][j] += sums[i][j];
    }

    FOR_EACH_OUTPUT
        sums[i][j] = 0.0F;
}

extern "C" __global__ void __launch_bounds__(PRODUCT_THREADS, 2) multiply(const product_plan plan)
{
    __shared__ slab a;
    __shared__ slab b;

    long long across = divide_up(plan.b.lines, PRODUCT_TILE);
    long long down = divide_up(plan.a.lines, PRODUCT_TILE);
    long long batch = blockIdx.x / across / down;
    long long top = blockIdx.x / across % down * PRODUCT_TILE;
    long long left = blockIdx.x % across * PRODUCT_TILE;
    int row = threadIdx.x / SIDE * EACH;
    int column = threadIdx.x % SIDE * EACH;
    float sums[EACH][EACH] = {};
    float totals[EACH][EACH] = {};

    if (threadIdx.x < PRODUCT_TILE)
        a.spoilt[threadIdx.x] = b.spoilt[threadIdx.x] = false;
    __syncthreads();

    for (long long start = 0; start < plan.depth; start += SCALE_DEPTH) {
        for (long long at = start; at < smaller(start + SCALE_DEPTH, plan.depth); at += GROUP) {
            read_slab(a, plan.a, plan.depth, batch, top, at);
            read_slab(b, plan.b, plan.depth, batch, left, at);
            __syncthreads();
            add_group(sums, a, b, row, column);
            __syncthreads();
        }
        if (promotes_after(&plan, start))
            promote(totals, sums, plan, batch, top + row, left + column, start);
    }

    if (!has_block_scales(&plan) && plan.depth > 0) {
        quad a_scales = read_scales(plan.a, batch, top + row, 0);
        quad b_scales = read_scales(plan.b, batch, left + column, 0);

        FOR_EACH_OUTPUT
            totals[i][j] = apply_scales(totals[i][j], a_scales.of[i], b_scales.of[j]);
    }

    float *out = plan.output + (batch * plan.a.lines + top + row) * plan.b.lines + left + column;
    FOR_EACH_OUTPUT
        if (top + row + i < plan.a.lines && left + column + j < plan.b.lines)
            out[i * plan.b.lines + j] =
                a.spoilt[row + i] || b.spoilt[column + j] ? fp8emu_float(FP8EMU_NAN) : totals[i][j];
}
