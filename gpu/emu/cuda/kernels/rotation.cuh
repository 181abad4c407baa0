/* Random signs and the fast Hadamard transform, on values in registers. */
#pragma once

#include "cuda/kernels/team.cuh"
#include "cuda/kernels/tile.cuh"

FP8EMU_INLINE void apply_signs(float (&values)[HELD], const cast_shape &shape, const part &part)
{
    constexpr bool is_vertical = spec.rotation_is_vertical;
    constexpr unsigned within = spec.rotation - 1;
    unsigned origin = is_vertical ? part.row : part.column;

    /* A packet, or a stack of them, never straddles two words of signs. */
#pragma unroll
    for (int first = 0; first < HELD; first += LANES) {
        unsigned start = (origin + (is_vertical ? 0 : column_of(first))) & within;
        unsigned signs = rotation_signs(&shape, start) >> start % 32;

#pragma unroll
        for (int lane = 0; lane < LANES; lane++)
            values[first + lane] *=
                with_sign_bit(shape.norm, signs, (is_vertical ? row_of(first) : lane) & within);
    }
}

/* Sums and differences of the values whose positions differ in BIT, and then in each higher bit. */
template <int BIT = 1> FP8EMU_INLINE void apply_hadamard(float (&values)[HELD])
{
    if constexpr (BIT < spec.rotation) {
        constexpr int place = spec.rotation_is_vertical ? row_place(BIT) : column_place(BIT);
        float own_sign = threadIdx.x & place / HELD ? -1.0F : 1.0F;

#pragma unroll
        for (int i = 0; i < HELD; i++) {
            if constexpr (place >= HELD) {
                values[i] = fmaf(values[i], own_sign, exchange<THREADS, place / HELD>(values[i]));
            } else if (!(i & place)) {
                float sum = values[i] + values[i | place];

                values[i | place] = values[i] - values[i | place];
                values[i] = sum;
            }
        }
        apply_hadamard<2 * BIT>(values);
    }
}
