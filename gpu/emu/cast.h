/* A planned cast, and the two back ends that run one. */
#ifndef FP8EMU_CAST_H
#define FP8EMU_CAST_H

#include "fp8emu.h"
#include "layout.h"

struct fp8emu_cast {
    struct fp8emu_grid grid;
    struct layout layout;
    enum sharing sharing;
    enum fp8emu_dtype dtype;
    float mask;
    int device;
};

static inline size_t cast_element_size(const fp8emu_cast *cast)
{
    return cast->dtype == FP8EMU_F32 ? 4 : 2;
}

void cpu_cast(const fp8emu_cast *cast, const void *input, void *output);

size_t cuda_cast_scratch(const fp8emu_cast *cast);
int cuda_cast(const fp8emu_cast *cast, const void *input, void *output, void *scratch,
              void *stream);

#endif
