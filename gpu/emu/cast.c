/* Plans a cast: reduces any shape and strides to a layout, and picks the back end. */
#include "cast.h"

#include "error.h"
#include "recipe.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_DIMENSIONS = 64 /* PyTorch's own limit */
};

struct dimensions {
    struct dimension items[MOST_DIMENSIONS];
    int count;
};

static const struct dimension unit = {1, {1, 1}};

static struct dimension dimension_at(const struct fp8emu_tensor *tensor, int i)
{
    return (struct dimension){tensor->shape[i],
                              {tensor->input_strides[i], tensor->output_strides[i]}};
}

/* All dimensions but `skipped` and those of size 1, the closest in the output first. */
static void sort_dimensions(struct dimensions *out, const struct fp8emu_tensor *tensor, int skipped)
{
    out->count = 0;

    for (int i = 0; i < tensor->rank; i++) {
        struct dimension next = dimension_at(tensor, i);
        if (i == skipped || next.size == 1)
            continue;

        int place = out->count++;
        for (; place > 0 && out->items[place - 1].stride.output > next.stride.output; place--)
            out->items[place] = out->items[place - 1];
        out->items[place] = next;
    }
}

/* Joins neighbours where one carries on exactly where the other ends. */
static void merge_dimensions(struct dimensions *dimensions)
{
    int kept = 0;

    for (int i = 0; i < dimensions->count; i++) {
        struct dimension next = dimensions->items[i];
        struct dimension *last = kept ? &dimensions->items[kept - 1] : NULL;

        if (last && next.stride.input == last->stride.input * last->size &&
            next.stride.output == last->stride.output * last->size)
            last->size *= next.size;
        else
            dimensions->items[kept++] = next;
    }
    dimensions->count = kept;
}

static int plan_layout(fp8emu_cast *cast, const struct fp8emu_tensor *tensor, enum block block)
{
    struct layout *layout = &cast->layout;
    struct dimensions others;
    bool by_row = block == BLOCK_ROW && tensor->rank > 0;
    struct dimension row = by_row ? dimension_at(tensor, tensor->axis) : unit;
    int used = 0;

    sort_dimensions(&others, tensor, by_row ? tensor->axis : -1);
    merge_dimensions(&others);

    if (!by_row) {
        cast->sharing = block == BLOCK_NONE ? SHARE_NOTHING : SHARE_TENSOR;
        layout->line = others.count ? others.items[used++] : unit;
    } else if (!others.count ||
               (row.size > 1 && row.stride.output < others.items[0].stride.output)) {
        cast->sharing = SHARE_LINE;
        layout->line = row;
    } else {
        cast->sharing = SHARE_COLUMN;
        layout->line = others.items[used++];
        layout->outer[layout->rank++] = row;
    }

    if (layout->rank + others.count - used >= FP8EMU_MAX_RANK)
        return emu_fail("The tensor's strides are too irregular. Make it contiguous first.");

    while (used < others.count)
        layout->outer[layout->rank++] = others.items[used++];
    if (layout->rank == 0)
        layout->outer[layout->rank++] = (struct dimension){1, {0, 0}};

    layout->lines = 1;
    for (int i = 0; i < layout->rank; i++)
        layout->lines *= layout->outer[i].size;
    return 0;
}

static int check_tensor(const struct fp8emu_tensor *tensor)
{
    if ((unsigned)tensor->dtype > FP8EMU_F16)
        return emu_fail("Only f32, bf16 and f16 tensors can be cast.");
    if (tensor->rank < 0 || tensor->rank > MOST_DIMENSIONS)
        return emu_fail("A tensor has 0 to %d dimensions, not %d.", MOST_DIMENSIONS, tensor->rank);
    if (tensor->rank > 0 && (tensor->axis < 0 || tensor->axis >= tensor->rank))
        return emu_fail("Axis %d is not one of %d dimensions.", tensor->axis, tensor->rank);

    for (int i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] < 0)
            return emu_fail("Dimension %d has a negative size.", i);
    return 0;
}

int fp8emu_cast_new(fp8emu_cast **out, const fp8emu_recipe *recipe, enum fp8emu_role role,
                    const struct fp8emu_tensor *tensor)
{
    struct treatment treatment = recipe_treatment(recipe, role);

    if (!treatment.format)
        return emu_fail("The recipe '%s' gives this operand no format.", recipe->text);

    fp8emu_cast cast = {
        .grid = format_grid(treatment.format, recipe->overflow == OVERFLOW_SATURATE),
        .dtype = tensor->dtype,
        .mask = role == FP8EMU_ADDEND_A || role == FP8EMU_ADDEND_B ? recipe->mask : -INFINITY,
        .device = tensor->device,
    };
    if (check_tensor(tensor) < 0 || plan_layout(&cast, tensor, treatment.block) < 0)
        return -1;

    *out = malloc(sizeof cast);
    if (!*out)
        return emu_fail("Out of memory.");
    **out = cast;
    return 0;
}

void fp8emu_cast_free(fp8emu_cast *cast)
{
    free(cast);
}

size_t fp8emu_cast_scratch(const fp8emu_cast *cast)
{
    return cast->device == FP8EMU_CPU ? 0 : cuda_cast_scratch(cast);
}

int fp8emu_cast_run(const fp8emu_cast *cast, const void *input, void *output, void *scratch,
                    void *stream)
{
    if (cast->layout.lines == 0 || cast->layout.line.size == 0)
        return 0;
    if (cast->device != FP8EMU_CPU)
        return cuda_cast(cast, input, output, scratch, stream);

    cpu_cast(cast, input, output);
    return 0;
}
