/*
 * The GPU back end. NVRTC compiles this after rounding.h and layout.h, once for each choice of:
 *
 *   GRID     the members of a struct fp8emu_grid
 *   DTYPE    an enum fp8emu_dtype
 *   SHARING  an enum sharing
 *   LANES    elements that a thread moves at once: 16 bytes' worth where strides allow, else 1
 *
 * launch.c chooses the block shapes that the kernels rely on.
 */
enum {
    WARP = 32
};

static __device__ __forceinline__ fp8emu_grid grid()
{
    return fp8emu_grid{GRID};
}

#if DTYPE == 0
typedef float element;

FP8EMU_INLINE float widen(element stored)
{
    return stored;
}

FP8EMU_INLINE element narrow(float value)
{
    return value;
}
#elif DTYPE == 1
typedef unsigned short element;

FP8EMU_INLINE float widen(element stored)
{
    return fp8emu_float((unsigned)stored << 16);
}

FP8EMU_INLINE element narrow(float value)
{
#if __CUDA_ARCH__ >= 800
    element stored;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(stored) : "f"(value));
    return stored;
#else
    return value != value ? 0x7FFF : fp8emu_drop_bits(fp8emu_bits(value), 16) >> 16;
#endif
}
#else
typedef unsigned short element;

FP8EMU_INLINE float widen(element stored)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(stored));
    return value;
}

FP8EMU_INLINE element narrow(float value)
{
    element stored;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(stored) : "f"(value));
    return stored;
}
#endif

struct alignas(sizeof(element) * LANES) packet {
    element lanes[LANES];
};

FP8EMU_INLINE packet load(const element *input, offset at)
{
    return *reinterpret_cast<const packet *>(input + at.input);
}

FP8EMU_INLINE void store(element *output, offset at, packet values)
{
    *reinterpret_cast<packet *>(output + at.output) = values;
}

FP8EMU_INLINE offset advance(offset at, offset stride, long long count)
{
    return offset{at.input + stride.input * count, at.output + stride.output * count};
}

FP8EMU_INLINE float measure(packet values, float mask)
{
    float amax = 0.0F;

    for (int i = 0; i < LANES; i++)
        amax = fmaxf(amax, fp8emu_measure(widen(values.lanes[i]), mask));
    return amax;
}

FP8EMU_INLINE element cast_element(element stored, fp8emu_scale scale, float mask)
{
    float value = widen(stored);
    element rounded = narrow(fp8emu_quantize(value, scale, grid()));

    return fp8emu_is_ordinary(value, mask) ? rounded : stored;
}

FP8EMU_INLINE packet cast_packet(packet values, fp8emu_scale scale, float mask)
{
    for (int i = 0; i < LANES; i++)
        values.lanes[i] = cast_element(values.lanes[i], scale, mask);
    return values;
}

/* The greatest value among the threads that share threadIdx.y: a warp, or else the whole block. */
FP8EMU_INLINE float greatest_along_x(float value)
{
    __shared__ float of_warp[WARP];

    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0U, value, distance));
    if (blockDim.x == WARP)
        return value;

    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();

    for (int warp = 0; warp < blockDim.x / WARP; warp++)
        value = fmaxf(value, of_warp[warp]);
    return value;
}

#if SHARING <= 1 /* SHARE_NOTHING and SHARE_TENSOR */

/* Calls `visit` with the place of each packet that falls to this thread. */
template <typename Visit> FP8EMU_INLINE void each_packet(const layout &shape, Visit visit)
{
    long long first = ((long long)blockIdx.x * blockDim.x + threadIdx.x) * LANES;
    long long step = (long long)gridDim.x * blockDim.x * LANES;
    long long width = shape.line.size;

    if (shape.lines == 1) {
#pragma unroll 4
        for (long long i = first; i < width; i += step)
            visit(advance(offset{0, 0}, shape.line.stride, i));
    } else {
        for (long long i = first; i < shape.lines * width; i += step)
            visit(layout_locate(&shape, i / width, i % width));
    }
}

/* Leaves one maximum for each block, so that the scratch memory needs no clearing. */
extern "C" __global__ void measure_tensor(const element *input, element *, float *partial,
                                          layout shape, float mask)
{
    float amax = 0.0F;

    each_packet(shape, [&](offset at) { amax = fmaxf(amax, measure(load(input, at), mask)); });

    amax = greatest_along_x(amax);
    if (threadIdx.x == 0)
        partial[blockIdx.x] = amax;
}

/* Launched with the same grid as measure_tensor. */
extern "C" __global__ void cast(const element *input, element *output, const float *partial,
                                layout shape, float mask)
{
    fp8emu_scale scale = {1.0F, 1.0F};

    if (SHARING == SHARE_TENSOR) {
        float amax = 0.0F;

        for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x)
            amax = fmaxf(amax, partial[i]);
        scale = fp8emu_scale_for(greatest_along_x(amax), grid());
    }

    each_packet(shape,
                [&](offset at) { store(output, at, cast_packet(load(input, at), scale, mask)); });
}

#elif SHARING == 2 /* SHARE_LINE */

/* The threads along x take one line, and read it twice; the second time it is in the cache. */
extern "C" __global__ void cast(const element *input, element *output, const float *, layout shape,
                                float mask)
{
    long long first = (long long)blockIdx.x * blockDim.y + threadIdx.y;

    for (long long line = first; line < shape.lines; line += (long long)gridDim.x * blockDim.y) {
        offset start = layout_locate(&shape, line, 0);
        float amax = 0.0F;

#pragma unroll 4
        for (long long i = threadIdx.x * LANES; i < shape.line.size; i += blockDim.x * LANES)
            amax = fmaxf(amax, measure(load(input, advance(start, shape.line.stride, i)), mask));

        fp8emu_scale scale = fp8emu_scale_for(greatest_along_x(amax), grid());

        for (long long i = threadIdx.x * LANES; i < shape.line.size; i += blockDim.x * LANES) {
            offset at = advance(start, shape.line.stride, i);
            store(output, at, cast_packet(load(input, at), scale, mask));
        }
    }
}

#else /* SHARE_COLUMN */

/* A block takes a strip of columns: x runs across it, and y down the lines of the sheet. */
FP8EMU_INLINE void cast_strip(const element *input, element *output, const layout &shape,
                              float mask, long long sheet, long long column)
{
    __shared__ unsigned shared_amax[WARP][LANES];
    dimension down = shape.outer[0];
    long long depth = column < shape.line.size ? down.size : 0;
    offset top = layout_locate(&shape, sheet * down.size, column);
    fp8emu_scale scales[LANES];
    float amax[LANES] = {};

    __syncthreads();
    for (int i = threadIdx.y; i < LANES; i += blockDim.y)
        shared_amax[threadIdx.x][i] = 0;
    __syncthreads();

#pragma unroll 4
    for (long long line = threadIdx.y; line < depth; line += blockDim.y) {
        packet values = load(input, advance(top, down.stride, line));
        for (int i = 0; i < LANES; i++)
            amax[i] = fmaxf(amax[i], fp8emu_measure(widen(values.lanes[i]), mask));
    }

    /* Magnitudes are ordered as their bits are. */
    for (int i = 0; i < LANES; i++)
        atomicMax(&shared_amax[threadIdx.x][i], fp8emu_bits(amax[i]));
    __syncthreads();
    for (int i = 0; i < LANES; i++)
        scales[i] = fp8emu_scale_for(fp8emu_float(shared_amax[threadIdx.x][i]), grid());

    for (long long line = threadIdx.y; line < depth; line += blockDim.y) {
        offset at = advance(top, down.stride, line);
        packet values = load(input, at);

        for (int i = 0; i < LANES; i++)
            values.lanes[i] = cast_element(values.lanes[i], scales[i], mask);
        store(output, at, values);
    }
}

extern "C" __global__ void __launch_bounds__(1024)
    cast(const element *input, element *output, const float *, layout shape, float mask)
{
    long long width = blockDim.x * LANES;
    long long strips = (shape.line.size + width - 1) / width;
    long long sheets = shape.lines / shape.outer[0].size;

    for (long long i = blockIdx.x; i < sheets * strips; i += gridDim.x)
        cast_strip(input, output, shape, mask, i / strips,
                   i % strips * width + threadIdx.x * LANES);
}

#endif
