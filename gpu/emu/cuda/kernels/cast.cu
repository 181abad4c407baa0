/* Every cast: each value is read once, kept in a register through all stages, and written once. */
#include "cuda/kernels/packet.cuh"
#include "cuda/kernels/rotation.cuh"
#include "cuda/kernels/tally.cuh"

constexpr bool DECODES = spec.input >= STORAGE_CODE4;
constexpr bool ENCODES = spec.output >= STORAGE_CODE4;
constexpr bool MEASURES = spec.needs_tensor_amax || shaping.spills;
constexpr int RESIDENT_BLOCKS =
    ((shaping.counts ? COUNTING_THREADS : RESIDENT_THREADS) - 1) / THREADS + 1;

/* Of the registers that share a block, the first stands for all. */
__device__ constexpr int leader_of(int held)
{
    return held & ~BLOCK_REGISTERS;
}

/* Leaves `values` ordinary and rotated, and gives whether any result will need mending. */
FP8EMU_INLINE bool prepare(float (&values)[HELD], const cast_shape &shape, const cast_call &call,
                           const part &part)
{
    packet<spec.input> packets[PACKETS];
    float squares = 0.0F; /* a bound on each value that, unlike a max, keeps NaNs */

#pragma unroll
    for (int i = 0; i < PACKETS; i++)
        packets[i] = load(call.input, shape.layout, part, i * LANES);
#pragma unroll
    for (int i = 0; i < HELD; i++) {
        values[i] = widen<spec.input>(packets[i / LANES].get(i % LANES));
        squares = fmaf(values[i], values[i], squares);
    }

    bool needs_mending = !(squares < shape.alarm * shape.alarm);
    if (needs_mending) {
#pragma unroll
        for (int i = 0; i < HELD; i++)
            values[i] = is_ordinary(values[i], shape.floor, shape.ceiling) ? values[i] : 0.0F;
    }

    if constexpr (spec.rotates_in) {
        apply_signs(values, shape, part);
        apply_hadamard(values);
#pragma unroll
        for (int i = 0; i < HELD; i++)
            values[i] = storage_round(values[i], spec.rotated_storage);
    }
    return needs_mending;
}

/* The greatest magnitude that the tile has in the block of a leading register. */
FP8EMU_INLINE float tile_peak(const float (&values)[HELD], int leader)
{
    float peak = 0.0F;

#pragma unroll
    for (int i = 0; i < HELD; i++)
        if (leader_of(i) == leader)
            peak = fmaxf(peak, fabsf(values[i]));
    return greatest_across<THREADS, BLOCK_THREADS>(peak);
}

FP8EMU_INLINE bool speaks_for_block(const part &part, int leader)
{
    return !(threadIdx.x & BLOCK_THREADS) && is_inside(part, leader);
}

#if HAS_FIRST_PASS
/* The first pass, where a scale depends on more than a tile. */
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_THREADS / THREADS)
    measure(const cast_shape shape, const cast_call call, const tiling tiling)
{
    float amax = 0.0F;

    for (unsigned group = blockIdx.x; group < tiling.groups; group += gridDim.x) {
        part part = find_part(shape.layout, tiling, group);
        float values[HELD];

        prepare(values, shape, call, part);
#pragma unroll
        for (int i = 0; i < HELD; i++) {
            amax = fmaxf(amax, fabsf(values[i]));
            if (shaping.spills && leader_of(i) == i) {
                float peak = tile_peak(values, i);

                if (speaks_for_block(part, i))
                    atomicMax(&tiling.peaks[scale_slot(shape.layout, part, i)], fp8emu_bits(peak));
            }
        }
    }

    amax = greatest_across<THREADS, THREADS - 1>(amax);
    if (spec.needs_tensor_amax && threadIdx.x == 0)
        tiling.partials[blockIdx.x] = amax;
}
#endif

FP8EMU_INLINE float gather_tensor_amax(const tiling &tiling)
{
    float amax = 0.0F;

#pragma unroll
    for (unsigned first = 0; first < MOST_PARTIALS; first += THREADS)
        if (first + threadIdx.x < tiling.partial_count)
            amax = fmaxf(amax, tiling.partials[first + threadIdx.x]);
    return greatest_across<THREADS, THREADS - 1>(amax);
}

FP8EMU_INLINE fp8emu_scale settle_scale(const float (&values)[HELD], int leader, float tensor_amax,
                                        const cast_shape &shape, const cast_call &call,
                                        const tiling &tiling, const part &part)
{
    long long slot = spec.has_blocks ? scale_slot(shape.layout, part, leader) : 0;
    fp8emu_scale scale = {1.0F, 1.0F};
    float amax = tensor_amax;

    if constexpr (DECODES) {
        scale.step = is_inside(part, leader) ? call.scales[slot] : 1.0F;
        return scale;
    } else if constexpr (shaping.spills) {
        amax = is_inside(part, leader) ? fp8emu_float(tiling.peaks[slot]) : 0.0F;
    } else if constexpr (spec.has_blocks) {
        amax = tile_peak(values, leader);
    }

    if constexpr (spec.has_blocks || spec.needs_tensor_amax)
        scale = fp8emu_scale_for(amax, tensor_amax, spec.rule.grid, spec.scaling);
    if (ENCODES && (spec.has_blocks ? speaks_for_block(part, leader) : !blockIdx.x && !threadIdx.x))
        call.scales[slot] = scale.step;
    return scale;
}

__device__ constexpr bool is_plainly(fp8emu_grid grid)
{
    return spec.rule.grid.exponent_bits == grid.exponent_bits &&
           spec.rule.grid.mantissa_bits == grid.mantissa_bits && spec.rule.grid.bias == grid.bias &&
           spec.rule.grid.specials == grid.specials && spec.rule.rounding == FP8EMU_ROUND_EVEN &&
           !spec.rule.overflows && !spec.rule.flushes;
}

#define THROUGH(format)                                                                            \
    asm("{ .reg .b16 codes, low, high; .reg .b32 halves;"                                          \
        "cvt.rn.satfinite." format "x2.f32 codes, %1, %0;"                                         \
        "cvt.rn.f16x2." format "x2 halves, codes; mov.b32 {low, high}, halves;"                    \
        "cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"                                             \
        : "+f"(pair[0]), "+f"(pair[1]))

/* The two common formats have an instruction, which gives the same bits. */
constexpr bool HAS_FP8 =
    __CUDA_ARCH__ >= 900 ||
    (__CUDA_ARCH__ == 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201);

FP8EMU_INLINE void round_pair(float (&pair)[2], unsigned long long key, unsigned index,
                              unsigned step)
{
    if constexpr (HAS_FP8 && is_plainly(FP8EMU_E4M3)) {
        THROUGH("e4m3");
    } else if constexpr (HAS_FP8 && is_plainly(FP8EMU_E5M2)) {
        THROUGH("e5m2");
    } else if constexpr (spec.rounds) {
        constexpr bool is_noisy = spec.rule.rounding == FP8EMU_ROUND_STOCHASTIC;

        pair[0] = fp8emu_round(pair[0], spec.rule, is_noisy ? fp8emu_noise(key, index) : 0);
        pair[1] = fp8emu_round(pair[1], spec.rule, is_noisy ? fp8emu_noise(key, index + step) : 0);
    }
}

FP8EMU_INLINE void round_all(float (&values)[HELD], const fp8emu_scale (&scales)[HELD],
                             tally &tally, const cast_shape &shape, const cast_call &call,
                             const part &part)
{
    unsigned long long key =
        spec.rule.rounding == FP8EMU_ROUND_STOCHASTIC ? cast_noise_key(&shape, &call) : 0;
    unsigned down = shape.layout.rows.stride.index;
    unsigned across = shape.layout.columns.stride.index;
    unsigned first = call.first_index + part.sheet.index + part.row * down + part.column * across;

    if constexpr (shaping.counts)
        tally_begin_part(tally, values);
#pragma unroll
    for (int i = 0; i < HELD; i += 2) {
        float codes[2] = {values[i] * scales[leader_of(i)].inverse,
                          values[i + 1] * scales[leader_of(i + 1)].inverse};

        round_pair(codes, key, first + row_of(i) * down + column_of(i) * across, across);
#pragma unroll
        for (int j = 0; j < 2; j++) {
            if constexpr (shaping.counts)
                tally_value(tally, values[i + j], codes[j], scales[leader_of(i + j)]);
            values[i + j] = ENCODES ? codes[j] : codes[j] * scales[leader_of(i + j)].step;
        }
    }
    if constexpr (shaping.counts)
        tally_end_part(tally);
}

/* Seldom needed, so it reads the originals again rather than have them kept. */
FP8EMU_INLINE packet<spec.output> mend(float *results, const packet<spec.input> &in, tally &tally,
                                       const cast_shape &shape)
{
    bool is_special[LANES];

#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        float original = widen<spec.input>(in.get(lane));

        is_special[lane] = !is_ordinary(original, shape.floor, shape.ceiling);
        results[lane] = spec.input != spec.output && is_special[lane]
                            ? mend_special(original, &spec)
                            : mend_ordinary(results[lane], result_limit(&spec));
        if constexpr (shaping.counts)
            tally_special(tally, original, shape.mask);
    }

    packet<spec.output> out = narrow(results);
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        if (spec.input == spec.output && is_special[lane])
            out.set(lane, in.get(lane));
    return out;
}

FP8EMU_INLINE void cast_group(unsigned group, tally &tally, const cast_shape &shape,
                              const cast_call &call, const tiling &tiling)
{
    part part = find_part(shape.layout, tiling, group);
    float values[HELD];
    fp8emu_scale scales[HELD];
    bool needs_mending = prepare(values, shape, call, part);

    /* Few large blocks fit at once, too few to keep memory busy while they compute. */
    if constexpr (THREADS > 256 && spec.input != STORAGE_F32 && shaping.is_aligned && !MEASURES)
        prefetch(call.input, shape.layout,
                 find_part(shape.layout, tiling, group + tiling.resident));

    float tensor_amax = spec.needs_tensor_amax ? gather_tensor_amax(tiling) : 0.0F;

#pragma unroll
    for (int i = 0; i < HELD; i++)
        if (leader_of(i) == i)
            scales[i] = settle_scale(values, i, tensor_amax, shape, call, tiling, part);
    round_all(values, scales, tally, shape, call, part);

    if constexpr (spec.rotates_out) {
        apply_hadamard(values);
        apply_signs(values, shape, part);
    }

    if (needs_mending) {
        /* One packet's code, with the values shifted past it, is far quicker to compile. */
#pragma unroll 1
        for (int first = 0; first < HELD; first += LANES) {
            store(call.output, shape.layout, part, first,
                  mend(values, load(call.input, shape.layout, part, first), tally, shape));
#pragma unroll
            for (int i = LANES; i < HELD; i++)
                values[i - LANES] = values[i];
        }
    } else {
#pragma unroll
        for (int i = 0; i < HELD; i += LANES)
            store(call.output, shape.layout, part, i, narrow(values + i));
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    cast(const cast_shape shape, const cast_call call, const tiling tiling)
{
    tally tally = {};

    /* A second pass runs backward, to begin with what the first has left in the cache. */
    auto in_order = [&](unsigned group) { return MEASURES ? tiling.groups - 1 - group : group; };

    /* Handing counts in is slow, so a block that counts takes many groups of tiles. */
    if constexpr (shaping.counts) {
        tally_start();
        for (unsigned group = blockIdx.x; group < tiling.groups; group += gridDim.x)
            cast_group(in_order(group), tally, shape, call, tiling);
        tally_hand_in(tally, call.statistics, layout_count(&shape.layout));
    } else {
        cast_group(in_order(blockIdx.x), tally, shape, call, tiling);
    }
}
