/* Moves a run of values between a tensor's memory and a dense array of f32. */
#ifndef FP8EMU_TRANSFER_H
#define FP8EMU_TRANSFER_H

#include "cast/cast.h"
#include "cast/half.h"

#include <stdint.h>

/* A run in a tensor. Both distances are in elements, or for packed codes, in bytes. */
struct run {
    long long start;
    long long stride;
    int count;
};

FP8EMU_INLINE void load_strided(float *restrict values, const void *restrict memory, struct run run,
                                int storage, struct fp8emu_grid grid)
{
    const uint8_t *bytes = (const uint8_t *)memory + run.start;
    const uint16_t *halves = (const uint16_t *)memory + run.start;
    const uint32_t *words = (const uint32_t *)memory + run.start;

    switch (storage) {
    case STORAGE_F32:
        for (int i = 0; i < run.count; i++)
            values[i] = ((const float *)memory)[run.start + i * run.stride];
        break;
    case STORAGE_BF16:
        for (int i = 0; i < run.count; i++)
            values[i] = bf16_widen(halves[i * run.stride]);
        break;
    case STORAGE_F16:
        for (int i = 0; i < run.count; i++)
            values[i] = f16_widen(halves[i * run.stride]);
        break;
    case STORAGE_CODE4:
        for (int i = 0; i < run.count; i++)
            values[i] = fp8emu_decode(bytes[i / 2 * run.stride] >> i % 2 * 4, grid);
        break;
    case STORAGE_CODE8:
        for (int i = 0; i < run.count; i++)
            values[i] = fp8emu_decode(bytes[i * run.stride], grid);
        break;
    default:
        for (int i = 0; i < run.count; i++)
            values[i] = fp8emu_decode(
                storage == STORAGE_CODE16 ? halves[i * run.stride] : words[i * run.stride], grid);
    }
}

FP8EMU_INLINE void store_strided(void *restrict memory, const float *restrict values,
                                 struct run run, int storage, struct fp8emu_grid grid)
{
    uint8_t *bytes = (uint8_t *)memory + run.start;
    uint16_t *halves = (uint16_t *)memory + run.start;
    uint32_t *words = (uint32_t *)memory + run.start;

    switch (storage) {
    case STORAGE_F32:
        for (int i = 0; i < run.count; i++)
            ((float *)memory)[run.start + i * run.stride] = values[i];
        break;
    case STORAGE_BF16:
        for (int i = 0; i < run.count; i++)
            halves[i * run.stride] = bf16_narrow(values[i]);
        break;
    case STORAGE_F16:
        for (int i = 0; i < run.count; i++)
            halves[i * run.stride] = f16_narrow(values[i]);
        break;
    case STORAGE_CODE4:
        for (int i = 0; i < run.count; i += 2) {
            unsigned high = i + 1 < run.count ? fp8emu_encode(values[i + 1], grid) : 0;
            bytes[i / 2 * run.stride] = (uint8_t)(fp8emu_encode(values[i], grid) | high << 4);
        }
        break;
    case STORAGE_CODE8:
        for (int i = 0; i < run.count; i++)
            bytes[i * run.stride] = (uint8_t)fp8emu_encode(values[i], grid);
        break;
    case STORAGE_CODE16:
        for (int i = 0; i < run.count; i++)
            halves[i * run.stride] = (uint16_t)fp8emu_encode(values[i], grid);
        break;
    default:
        for (int i = 0; i < run.count; i++)
            words[i * run.stride] = fp8emu_encode(values[i], grid);
    }
}

/* In both, the first call is the second with a constant, which is what lets it be vectorised. */
static void load_run(float *values, const void *memory, struct run run,
                     const struct cast_spec *spec)
{
    if (run.stride == 1)
        load_strided(values, memory, (struct run){run.start, 1, run.count}, spec->input,
                     spec->rule.grid);
    else
        load_strided(values, memory, run, spec->input, spec->rule.grid);
}

static void store_run(void *memory, const float *values, struct run run,
                      const struct cast_spec *spec)
{
    if (run.stride == 1)
        store_strided(memory, values, (struct run){run.start, 1, run.count}, spec->output,
                      spec->rule.grid);
    else
        store_strided(memory, values, run, spec->output, spec->rule.grid);
}

#endif
