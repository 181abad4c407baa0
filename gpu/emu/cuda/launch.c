/* Chooses the shape of each launch of kernels.cu, and queues it. */
#include "program.h"

enum {
    WARP = 32,
    THREADS = 256,
    MOST_THREADS = 1024,
    MOST_BLOCKS = 1 << 30,
    MOST_PARTIALS = 2048,
    BLOCKS_PER_MULTIPROCESSOR = 8,
    PACKETS_PER_THREAD = 4,
    STRIP_PACKETS = 8, /* 128 bytes: one whole cache line */
};

struct geometry {
    long long blocks;
    int x;
    int y;
};

static long long least(long long a, long long b)
{
    return a < b ? a : b;
}

static long long divide_up(long long count, long long size)
{
    return (count + size - 1) / size;
}

/* The least power of two from `low` to `high` that covers `count`. */
static int cover(long long count, int low, int high)
{
    while (low < count && low < high)
        low *= 2;
    return low;
}

/* Whole packets, if every one of them would be dense and aligned. */
static int choose_lanes(const fp8emu_cast *cast, const void *input, const void *output)
{
    const struct layout *layout = &cast->layout;
    int lanes = PACKET_BYTES / (int)cast_element_size(cast);
    long long counts = layout->line.size;

    for (int i = 0; i < layout->rank; i++)
        counts |= layout->outer[i].stride.input | layout->outer[i].stride.output;

    bool dense = layout->line.stride.input == 1 && layout->line.stride.output == 1;
    bool aligned = ((uintptr_t)input | (uintptr_t)output) % PACKET_BYTES == 0;
    return dense && aligned && counts % lanes == 0 ? lanes : 1;
}

static struct geometry choose_geometry(const fp8emu_cast *cast, int lanes, int multiprocessors)
{
    const struct layout *layout = &cast->layout;
    long long packets = layout->line.size / lanes;

    if (cast->sharing == SHARE_LINE) {
        int x = cover(packets / PACKETS_PER_THREAD, WARP, THREADS);
        int y = x == WARP ? THREADS / WARP : 1;
        return (struct geometry){divide_up(layout->lines, y), x, y};
    }

    if (cast->sharing == SHARE_COLUMN) {
        long long depth = layout->outer[0].size;
        int x = lanes > 1 ? STRIP_PACKETS : WARP;
        int y = cover(depth / PACKETS_PER_THREAD, WARP / x, MOST_THREADS / x);
        return (struct geometry){layout->lines / depth * divide_up(packets, x), x, y};
    }

    long long resident = (long long)multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
    long long blocks = least(divide_up(packets * layout->lines, THREADS), resident);
    return (struct geometry){least(blocks, MOST_PARTIALS), THREADS, 1};
}

static int launch(const struct program *program, void *kernel, struct geometry geometry,
                  void **arguments, void *stream)
{
    return program->driver->launch(kernel, (unsigned)least(geometry.blocks, MOST_BLOCKS), 1, 1,
                                   (unsigned)geometry.x, (unsigned)geometry.y, 1, 0, stream,
                                   arguments, NULL);
}

size_t cuda_cast_scratch(const fp8emu_cast *cast)
{
    return cast->sharing == SHARE_TENSOR ? MOST_PARTIALS * sizeof(float) : 0;
}

int cuda_cast(const fp8emu_cast *cast, const void *input, void *output, void *scratch, void *stream)
{
    int lanes = choose_lanes(cast, input, output);
    const struct program *program = NULL;
    void *popped = NULL;

    if (program_get(&program, cast, lanes) < 0)
        return -1;

    struct geometry geometry = choose_geometry(cast, lanes, program->multiprocessors);
    void *arguments[] = {&input, &output, &scratch, (void *)&cast->layout, (void *)&cast->mask};

    /* Autograd's threads may have no current context, or that of another GPU. */
    if (driver_check(program->driver->context_push(program->context), "choosing the GPU") < 0)
        return -1;

    int result = 0;
    if (program->measure)
        result = launch(program, program->measure, geometry, arguments, stream);
    if (result == 0)
        result = launch(program, program->cast, geometry, arguments, stream);

    program->driver->context_pop(&popped);
    return driver_check(result, "launching a cast");
}
