/* Chooses the geometry of cast.cu for a cast, and queues it. */
#include "cast/cast.h"
#include "error.h"
#include "geometry.h"
#include "module.h"

#include <limits.h>

enum {
    USUAL_THREADS = 256,
    MOST_STRIP_THREADS = 1024,
    LARGEST_TILE = 512 * HELD,
    LINE_PACKETS = 8, /* 128 bytes: one whole cache line */
};

enum {
    KERNEL_CAST,
    KERNEL_MEASURE,
};

/* The least power of two that is at least `count`. */
static long long cover(long long count)
{
    return count <= 1 ? 1 : 2LL << (63 - __builtin_clzll((unsigned long long)count - 1));
}

/* How much of a dimension a tile must span to hold a side of a block. */
static long long span_of(int block, long long size)
{
    return block == WHOLE ? cover(size) : block;
}

static void shape_strip(struct geometry *geometry, const fp8emu_cast *cast, long long block_columns)
{
    /* A rotation shuffles less among fewer threads. */
    int usual = cast->spec.rotation > 1 ? LINE_PACKETS / 2 : LINE_PACKETS;
    long long across = smaller(usual, cover(divide_up(cast->shape.layout.columns.size, HELD)));

    across = larger(across, larger(block_columns, cast->spec.rotation) / HELD);
    geometry->is_strip = true;
    geometry->spills = across > MOST_STRIP_THREADS;
    geometry->across = geometry->spills ? USUAL_THREADS : (int)across;
    geometry->down = 1;
}

static void shape_stack(struct geometry *geometry, const fp8emu_cast *cast, long long block_rows,
                        long long block_columns)
{
    const struct cast_spec *spec = &cast->spec;
    int packets = HELD / geometry->lanes;
    long long rows = larger(packets, spec->rotation_is_vertical ? spec->rotation : 1);
    long long columns =
        larger(LINE_PACKETS * geometry->lanes, spec->rotation_is_vertical ? 1 : spec->rotation);

    geometry->spills = larger(rows, block_rows) * larger(columns, block_columns) > LARGEST_TILE;
    rows = larger(rows, geometry->spills ? USUAL_THREADS * HELD / columns : block_rows);
    columns = larger(columns, geometry->spills ? 1 : block_columns);

    geometry->across = (int)columns / geometry->lanes;
    geometry->down = (int)rows / packets;
}

static bool allows_packets(const fp8emu_cast *cast, int lanes)
{
    const struct layout *layout = &cast->shape.layout;
    long long counts = layout->columns.size;

    if (layout->rows.size > 1)
        counts |= layout->rows.stride.input | layout->rows.stride.output;
    for (int i = 0; i < layout->rank; i++)
        counts |= layout->stack[i].stride.input | layout->stack[i].stride.output;

    return layout->columns.stride.input == 1 && layout->columns.stride.output == 1 &&
           counts % lanes == 0 && cast->spec.input != STORAGE_CODE4 &&
           cast->spec.output != STORAGE_CODE4;
}

static struct geometry choose_geometry(const fp8emu_cast *cast)
{
    const struct cast_spec *spec = &cast->spec;
    const struct layout *layout = &cast->shape.layout;
    struct geometry geometry = {
        .lanes = PACKET_BYTES / (int)larger(storage_size(spec->input), storage_size(spec->output)),
        .has_stack = layout->rank > 0,
    };
    long long block_rows = span_of(spec->block_rows, layout->rows.size);
    long long block_columns = span_of(spec->block_columns, layout->columns.size);

    if (spec->block_rows == 1 && !spec->rotation_is_vertical)
        shape_strip(&geometry, cast, block_columns);
    else
        shape_stack(&geometry, cast, block_rows, block_columns);

    geometry.spills &= spec->rounds;
    geometry.threads = (int)larger(USUAL_THREADS, geometry.across * geometry.down);
    geometry.is_aligned = allows_packets(cast, geometry.lanes);
    return geometry;
}

static struct source source_for(const fp8emu_cast *cast, const struct geometry *geometry)
{
    int has_first_pass = cast->spec.needs_tensor_amax || geometry->spills;
    struct source source = {
        .file = "cuda/kernels/cast.cu",
        .kernels = {[KERNEL_CAST] = "cast", [KERNEL_MEASURE] = has_first_pass ? "measure" : NULL},
    };

    source_define(&source, "SPEC", &cast->spec, sizeof cast->spec);
    source_define(&source, "GEOMETRY", geometry, sizeof *geometry);
    source_define(&source, "HAS_FIRST_PASS", &has_first_pass, sizeof has_first_pass);
    return source;
}

static const struct module *module_for(const fp8emu_cast *cast, const struct geometry *geometry)
{
    /* The slot is only a cache, so to its users the cast is still constant. */
    _Atomic(const struct module *) *slot =
        &((fp8emu_cast *)cast)->modules[geometry->is_aligned][geometry->counts];

    if (!*slot) {
        struct source source = source_for(cast, geometry);
        *slot = module_get(&source, cast->device);
    }
    return *slot;
}

static int count_tiles(struct tiling *tiling, const struct layout *layout,
                       const struct geometry *geometry)
{
    int rows = geometry->is_strip ? 1 : geometry->down * HELD / geometry->lanes;
    long long across =
        divide_up(layout->columns.size, geometry->across * geometry->down * HELD / rows);
    long long down = divide_up(layout->rows.size, rows);

    if (across * down * layout->sheets > INT_MAX)
        return emu_fail("The tensor has too many rows for one cast. Split it.");

    tiling->across = (unsigned)across;
    tiling->down = (unsigned)down;
    tiling->count = (unsigned)(across * down * layout->sheets);
    tiling->groups =
        (unsigned)divide_up(tiling->count, geometry->threads / (geometry->across * geometry->down));
    return 0;
}

static size_t count_peaks(const fp8emu_cast *cast)
{
    const struct layout *layout = &cast->shape.layout;

    return (size_t)(layout->sheets * count_blocks(layout->rows.size, cast->spec.block_rows) *
                    count_blocks(layout->columns.size, cast->spec.block_columns));
}

/* The partial maxima come first, and then the peaks. */
size_t cuda_cast_scratch(const fp8emu_cast *cast)
{
    if (choose_geometry(cast).spills)
        return (MOST_PARTIALS + count_peaks(cast)) * sizeof(float);
    return cast->spec.needs_tensor_amax ? MOST_PARTIALS * sizeof(float) : 0;
}

int cuda_cast(const fp8emu_cast *cast, const struct cast_call *call, const float *amax,
              void *scratch, void *stream)
{
    struct geometry geometry = choose_geometry(cast);
    struct tiling tiling = {.partials = scratch};
    void *arguments[] = {(void *)&cast->shape, (void *)call, &tiling};

    geometry.is_aligned &= ((uintptr_t)call->input | (uintptr_t)call->output) % PACKET_BYTES == 0;
    geometry.counts = call->statistics != NULL;

    const struct module *module = module_for(cast, &geometry);
    if (!module || count_tiles(&tiling, &cast->shape.layout, &geometry) < 0)
        return -1;

    long long blocks = tiling.groups;
    tiling.resident = module->multiprocessors * RESIDENT_THREADS / geometry.threads;

    if (geometry.spills || (cast->spec.needs_tensor_amax && !amax)) {
        if (!scratch)
            return emu_fail("This cast needs scratch memory. See fp8emu_cast_scratch().");

        tiling.peaks = (unsigned *)scratch + MOST_PARTIALS;
        tiling.partial_count = (unsigned)smaller(smaller(blocks, tiling.resident), MOST_PARTIALS);
        if ((geometry.spills &&
             module_clear(module, tiling.peaks, count_peaks(cast), stream) < 0) ||
            module_launch(module, KERNEL_MEASURE, tiling.partial_count, geometry.threads, arguments,
                          stream) < 0)
            return -1;
    }

    if (amax) {
        tiling.partials = (float *)amax;
        tiling.partial_count = 1;
    }
    if (geometry.counts)
        blocks = smaller(blocks,
                         module->multiprocessors * divide_up(COUNTING_THREADS, geometry.threads));
    return module_launch(module, KERNEL_CAST, blocks, geometry.threads, arguments, stream);
}

int fp8emu_cast_compile(const fp8emu_cast *cast, int architecture)
{
    struct geometry geometry = choose_geometry(cast);
    struct source source = source_for(cast, &geometry);

    return source_check(&source, architecture);
}
