/* Turns a row of attention's scores into P. The second sweep finds the row in the cache. */
#include "cuda/kernels/team.cuh"

extern "C" __global__ void __launch_bounds__(SCORE_THREADS)
    exponentiate(float *scores, float *peaks, float *totals, long long width, float factor)
{
    float lowest = -fp8emu_float(FP8EMU_INFINITY);
    float *row = scores + blockIdx.x * width;
    float peak = lowest;
    float total = 0.0F;

#pragma unroll 8
    for (long long i = threadIdx.x; i < width; i += SCORE_THREADS)
        peak = fmaxf(peak, row[i] * factor);
    peak = greatest_across<SCORE_THREADS, SCORE_THREADS - 1>(peak);
    peak = peak == lowest ? 0.0F : peak;

#pragma unroll 8
    for (long long i = threadIdx.x; i < width; i += SCORE_THREADS) {
        float probability = expf(row[i] * factor - peak);

        row[i] = probability;
        total += probability;
    }
    total = sum_across<SCORE_THREADS, SCORE_THREADS - 1>(total);

    if (threadIdx.x == 0) {
        peaks[blockIdx.x] = peak;
        totals[blockIdx.x] = total;
    }
}
