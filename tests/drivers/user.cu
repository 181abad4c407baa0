/* A user's kernel, built with nvcc's usual options, that rounds with the installed header. */
#include <fp8emu/rounding.h>

#include <stdio.h>

constexpr int COUNT = 1024;

__device__ float rounded[COUNT];

__global__ void round_a_ramp()
{
    fp8emu_rule rule = {FP8EMU_E4M3, FP8EMU_ROUND_EVEN, 0, 0};

    rounded[threadIdx.x] = fp8emu_round(threadIdx.x * 0.515625F, rule, 0);
}

int main()
{
    float results[COUNT];

    round_a_ramp<<<1, COUNT>>>();
    if (cudaMemcpyFromSymbol(results, rounded, sizeof results) != cudaSuccess)
        return 1;

    for (float result : results)
        printf("%.9g\n", result);
    return 0;
}
