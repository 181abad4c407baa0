/* Reduces any shape and strides to a layout with as few and as long dimensions as it can. */
#include "cast.h"

#include "error.h"

struct dimensions {
    struct dimension items[MOST_DIMENSIONS];
    int count;
};

/* A dimension that blocks or rotations run along. */
struct side {
    struct dimension dimension;
    int block;
    bool is_axis;
};

static const struct dimension unit = {1, {1, 1, 0, 0}};

/* Strides that the cast will not use are left at 0, where they cannot stand in a merge's way. */
static void describe(struct dimensions *out, fp8emu_cast *cast, const struct fp8emu_tensor *tensor,
                     struct grouping grouping, int mate)
{
    bool is_stochastic = cast->spec.rule.rounding == FP8EMU_ROUND_STOCHASTIC;
    long long scale = grouping.along != 0;
    long long index = is_stochastic;

    out->count = tensor->rank;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        long long size = tensor->shape[i];
        int block = i == tensor->axis ? grouping.along : i == mate ? grouping.across : 1;

        out->items[i] = (struct dimension){
            size, {tensor->input_strides[i], tensor->output_strides[i], scale, index}};
        cast->scales[i] = grouping.along ? count_blocks(size, block) : 1;
        scale *= cast->scales[i];
        index *= size;
    }
}

/* Whether `next` carries on exactly where `last`, which has `blocks` scales, ends. */
static bool continues(struct dimension last, long long blocks, struct dimension next)
{
    return next.stride.input == last.stride.input * last.size &&
           next.stride.output == last.stride.output * last.size &&
           next.stride.scale == last.stride.scale * blocks &&
           next.stride.index == last.stride.index * last.size;
}

/* All dimensions but the two skipped and those of size 1, the closest in the output first. */
static void sort_others(struct dimensions *out, const struct dimensions *all, int axis, int mate)
{
    out->count = 0;

    for (int i = 0; i < all->count; i++) {
        struct dimension next = all->items[i];
        if (i == axis || i == mate || next.size == 1)
            continue;

        int place = out->count++;
        for (; place > 0 && out->items[place - 1].stride.output > next.stride.output; place--)
            out->items[place] = out->items[place - 1];
        out->items[place] = next;
    }
}

static void merge(struct dimensions *dimensions)
{
    int kept = 0;

    for (int i = 0; i < dimensions->count; i++) {
        struct dimension next = dimensions->items[i];
        struct dimension *last = kept ? &dimensions->items[kept - 1] : NULL;

        if (last && continues(*last, last->size, next))
            last->size *= next.size;
        else
            dimensions->items[kept++] = next;
    }
    dimensions->count = kept;
}

static struct side take_first(struct dimensions *others)
{
    struct side side = {others->count ? others->items[0] : unit, 1, false};

    for (int i = 1; i < others->count; i++)
        others->items[i - 1] = others->items[i];
    others->count -= others->count > 0;
    return side;
}

/* Whole 1xN blocks can run on from one row into the next, if memory does. */
static void lengthen(struct side *axis, struct dimensions *others)
{
    struct dimension *line = &axis->dimension;

    if (others->count && axis->block != WHOLE && line->size % axis->block == 0 &&
        continues(*line, line->size / axis->block, others->items[0]))
        line->size *= take_first(others).dimension.size;
}

static bool is_closer(struct dimension first, struct dimension second)
{
    return first.size > 1 && (second.size == 1 || first.stride.output < second.stride.output);
}

static void place(fp8emu_cast *cast, struct side columns, struct side rows)
{
    cast->shape.layout.columns = columns.dimension;
    cast->shape.layout.rows = rows.dimension;
    cast->spec.block_columns = columns.block;
    cast->spec.block_rows = rows.block;
    cast->spec.rotation_is_vertical = rows.is_axis && cast->spec.rotation > 1;
}

int cast_arrange(fp8emu_cast *cast, const struct fp8emu_tensor *tensor, struct grouping grouping)
{
    struct layout *layout = &cast->shape.layout;
    struct dimensions all;
    struct dimensions others;

    int last = tensor->rank - 1;
    bool has_axis = last >= 0 && (grouping.along || grouping.rotation > 1 || tensor->packed);
    int mate = grouping.across > 1 && last > 0 ? last - (tensor->axis == last) : -1;

    describe(&all, cast, tensor, grouping, mate);
    sort_others(&others, &all, has_axis ? tensor->axis : -1, mate);
    merge(&others);

    struct side first = {unit, grouping.along ? grouping.along : 1, true};
    if (has_axis)
        first.dimension = all.items[tensor->axis];
    else
        first = take_first(&others);
    if (has_axis && mate < 0 && !tensor->packed)
        lengthen(&first, &others);

    struct side second =
        mate < 0 ? take_first(&others) : (struct side){all.items[mate], grouping.across, false};
    if (!tensor->packed && is_closer(second.dimension, first.dimension))
        place(cast, second, first);
    else
        place(cast, first, second);

    if (others.count > FP8EMU_MAX_RANK - 2)
        return emu_fail("The tensor's strides are too irregular. Make it contiguous first.");

    layout->sheets = 1;
    for (; layout->rank < others.count; layout->rank++) {
        layout->stack[layout->rank] = others.items[layout->rank];
        layout->sheets *= others.items[layout->rank].size;
    }
    return 0;
}
