/*
 * The CPU back end. A line is handled in spans: each is widened into an f32 buffer, worked on
 * by loops simple enough for the compiler to vectorise, and narrowed again.
 */
#include "cast.h"
#include "half.h"
#include "parallel.h"

enum {
    SPAN = 1024
};

struct work {
    const fp8emu_cast *cast;
    const void *input;
    void *output;
    long long spans_per_line;
    struct fp8emu_scale scale; /* where the whole tensor shares one */
};

struct span {
    struct offset at;
    int count;
    float values[SPAN];
};

FP8EMU_INLINE void widen(float *restrict values, const void *restrict input, long long stride,
                         int count, enum fp8emu_dtype dtype)
{
    const float *words = input;
    const uint16_t *halves = input;

    if (dtype == FP8EMU_F32)
        for (int i = 0; i < count; i++)
            values[i] = words[i * stride];
    else if (dtype == FP8EMU_BF16)
        for (int i = 0; i < count; i++)
            values[i] = bf16_widen(halves[i * stride]);
    else
        for (int i = 0; i < count; i++)
            values[i] = f16_widen(halves[i * stride]);
}

FP8EMU_INLINE void narrow(void *restrict output, const float *restrict values, long long stride,
                          int count, enum fp8emu_dtype dtype)
{
    float *words = output;
    uint16_t *halves = output;

    if (dtype == FP8EMU_F32)
        for (int i = 0; i < count; i++)
            words[i * stride] = values[i];
    else if (dtype == FP8EMU_BF16)
        for (int i = 0; i < count; i++)
            halves[i * stride] = bf16_narrow(values[i]);
    else
        for (int i = 0; i < count; i++)
            halves[i * stride] = f16_narrow(values[i]);
}

static void load(struct span *span, const struct work *work, long long line, long long index)
{
    const fp8emu_cast *cast = work->cast;
    long long left = cast->layout.line.size - index * SPAN;
    long long stride = cast->layout.line.stride.input;

    span->at = layout_locate(&cast->layout, line, index * SPAN);
    span->count = left < SPAN ? (int)left : SPAN;

    /* The literal 1 gives the usual case loops of its own, which vectorise. */
    const char *input =
        (const char *)work->input + span->at.input * (long long)cast_element_size(cast);
    if (stride == 1)
        widen(span->values, input, 1, span->count, cast->dtype);
    else
        widen(span->values, input, stride, span->count, cast->dtype);
}

static void store(const struct span *span, const struct work *work)
{
    const fp8emu_cast *cast = work->cast;
    long long stride = cast->layout.line.stride.output;
    char *output = (char *)work->output + span->at.output * (long long)cast_element_size(cast);

    if (stride == 1)
        narrow(output, span->values, 1, span->count, cast->dtype);
    else
        narrow(output, span->values, stride, span->count, cast->dtype);
}

FP8EMU_INLINE float cast_value(float value, struct fp8emu_scale scale, struct fp8emu_grid grid,
                               float mask)
{
    float rounded = fp8emu_quantize(value, scale, grid);

    return fp8emu_is_ordinary(value, mask) ? rounded : value;
}

static float measure_spans(const void *context, long long first, long long end)
{
    const struct work *work = context;
    float mask = work->cast->mask;
    struct span span;

    /* Magnitudes are ordered as their bits are, and an integer maximum vectorises. */
    int amax = 0;

    for (long long item = first; item < end; item++) {
        load(&span, work, item / work->spans_per_line, item % work->spans_per_line);
        for (int i = 0; i < span.count; i++) {
            int bits = (int)fp8emu_bits(fp8emu_measure(span.values[i], mask));
            amax = bits > amax ? bits : amax;
        }
    }
    return fp8emu_float((unsigned)amax);
}

static float cast_spans(const void *context, long long first, long long end)
{
    const struct work *work = context;
    struct fp8emu_grid grid = work->cast->grid;
    struct fp8emu_scale scale = work->scale;
    float mask = work->cast->mask;
    struct span span;

    for (long long item = first; item < end; item++) {
        load(&span, work, item / work->spans_per_line, item % work->spans_per_line);
        for (int i = 0; i < span.count; i++)
            span.values[i] = cast_value(span.values[i], scale, grid, mask);
        store(&span, work);
    }
    return 0.0F;
}

static float cast_lines(const void *context, long long first, long long end)
{
    struct work work = *(const struct work *)context;

    for (long long line = first; line < end; line++) {
        long long begin = line * work.spans_per_line;
        float amax = measure_spans(&work, begin, begin + work.spans_per_line);

        work.scale = fp8emu_scale_for(amax, work.cast->grid);
        cast_spans(&work, begin, begin + work.spans_per_line);
    }
    return 0.0F;
}

/* A strip is one span's columns, down all the lines of a sheet. */
static void cast_strip(const struct work *work, long long sheet, long long index)
{
    struct fp8emu_grid grid = work->cast->grid;
    float mask = work->cast->mask;
    long long depth = work->cast->layout.outer[0].size;
    struct fp8emu_scale scales[SPAN];
    float amax[SPAN] = {0};
    struct span span;

    for (long long line = sheet * depth; line < (sheet + 1) * depth; line++) {
        load(&span, work, line, index);
        for (int i = 0; i < span.count; i++) {
            float magnitude = fp8emu_measure(span.values[i], mask);
            amax[i] = magnitude > amax[i] ? magnitude : amax[i];
        }
    }

    for (int i = 0; i < SPAN; i++)
        scales[i] = fp8emu_scale_for(amax[i], grid);

    for (long long line = sheet * depth; line < (sheet + 1) * depth; line++) {
        load(&span, work, line, index);
        for (int i = 0; i < span.count; i++)
            span.values[i] = cast_value(span.values[i], scales[i], grid, mask);
        store(&span, work);
    }
}

static float cast_strips(const void *context, long long first, long long end)
{
    const struct work *work = context;

    for (long long item = first; item < end; item++)
        cast_strip(work, item / work->spans_per_line, item % work->spans_per_line);
    return 0.0F;
}

void cpu_cast(const fp8emu_cast *cast, const void *input, void *output)
{
    const struct layout *layout = &cast->layout;
    struct work work = {cast, input, output, (layout->line.size + SPAN - 1) / SPAN, {1.0F, 1.0F}};
    long long spans = layout->lines * work.spans_per_line;
    long long elements = layout->lines * layout->line.size;

    if (cast->sharing == SHARE_TENSOR)
        work.scale =
            fp8emu_scale_for(parallel_run(measure_spans, &work, spans, elements), cast->grid);

    if (cast->sharing == SHARE_LINE)
        parallel_run(cast_lines, &work, layout->lines, elements);
    else if (cast->sharing == SHARE_COLUMN)
        parallel_run(cast_strips, &work, spans / layout->outer[0].size, elements);
    else
        parallel_run(cast_spans, &work, spans, elements);
}
