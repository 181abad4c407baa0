/* kernels.cu, compiled for one kind of cast and loaded on one GPU. */
#ifndef FP8EMU_CUDA_PROGRAM_H
#define FP8EMU_CUDA_PROGRAM_H

#include "../cast.h"
#include "loader.h"

enum {
    PACKET_BYTES = 16
};

struct program {
    const struct driver *driver;
    void *context;
    void *measure; /* only where the whole tensor shares a scale */
    void *cast;
    int multiprocessors;
};

/* Compiles and loads on first use. The program lives as long as the process. */
int program_get(const struct program **out, const fp8emu_cast *cast, int lanes);

#endif
