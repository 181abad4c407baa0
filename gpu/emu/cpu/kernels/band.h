/* A band is the piece of a region that is in hand: one run, or the runs that a rotation ties. */
#ifndef FP8EMU_BAND_H
#define FP8EMU_BAND_H

#include "cpu/path.h"
#include "stages.h"
#include "transfer.h"

struct band {
    struct offset sheet;
    long long row;
    long long column;
    int width;
    bool needs_mending;
    float peak;          /* of `values` */
    const float *values; /* ordinary and rotated; rows are `width` apart */
};

/* One thread's memory. It is left as it comes, so that only what is used is touched. */
struct workspace {
    float buffer[LARGEST_BAND * LARGEST_BAND];
    float factors[WIDEST_RUN]; /* the rotation's signed norm, by position */
};

static void prepare_rotation(struct workspace *workspace, const fp8emu_cast *cast)
{
    unsigned order = (unsigned)cast->spec.rotation;

    for (unsigned i = 0; order > 1 && i < WIDEST_RUN; i++)
        workspace->factors[i] = with_sign_bit(
            cast->shape.norm, rotation_signs(&cast->shape, i % order), i % order % 32);
}

static struct run input_run(const struct cast_job *job, const struct band *band, int row)
{
    const struct layout *layout = &job->cast->shape.layout;
    long long column = job->cast->spec.input == STORAGE_CODE4 ? band->column / 2 : band->column;
    long long stride = layout->columns.stride.input;

    return (struct run){band->sheet.input + (band->row + row) * layout->rows.stride.input +
                            column * stride,
                        stride, band->width};
}

static struct run output_run(const struct cast_job *job, const struct band *band, int row)
{
    const struct layout *layout = &job->cast->shape.layout;
    long long column = job->cast->spec.output == STORAGE_CODE4 ? band->column / 2 : band->column;
    long long stride = layout->columns.stride.output;

    return (struct run){band->sheet.output + (band->row + row) * layout->rows.stride.output +
                            column * stride,
                        stride, band->width};
}

static void apply_signs(struct workspace *workspace, const struct cast_job *job, int width)
{
    float *restrict values = workspace->buffer;
    const float *restrict factors = workspace->factors;

    if (!job->cast->spec.rotation_is_vertical) {
        for (int i = 0; i < width; i++)
            values[i] *= factors[i];
        return;
    }

    for (int row = 0; row < job->band_rows; row++)
        for (int i = 0; i < width; i++)
            values[row * width + i] *= factors[row];
}

static void apply_hadamard(struct workspace *workspace, const struct cast_job *job, int width)
{
    int span = job->cast->spec.rotation_is_vertical ? width : 1;

    transform(workspace->buffer, job->band_rows * width, span, span * job->cast->spec.rotation);
}

/* Dense f32 with nothing special in it is used where it lies. */
static void load_band(struct band *band, struct workspace *workspace, const struct cast_job *job)
{
    const struct cast_spec *spec = &job->cast->spec;
    const struct cast_shape *shape = &job->cast->shape;
    struct run first = input_run(job, band, 0);
    int count = job->band_rows * band->width;

    if (spec->input == STORAGE_F32 && first.stride == 1 && spec->rotation == 1) {
        band->values = (const float *)job->call.input + first.start;
        band->peak = find_peak(band->values, count);
        band->needs_mending = false;
        if (band->peak < shape->alarm)
            return;
    }

    for (int row = 0; row < job->band_rows; row++)
        load_run(workspace->buffer + row * band->width, job->call.input, input_run(job, band, row),
                 spec);

    band->values = workspace->buffer;
    band->peak = find_peak(band->values, count);
    band->needs_mending = !(band->peak < shape->alarm);
    if (band->needs_mending)
        zero_specials(workspace->buffer, count, shape->floor, shape->ceiling);

    if (spec->rotates_in) {
        apply_signs(workspace, job, band->width);
        apply_hadamard(workspace, job, band->width);
    }
    if (spec->rotates_in || band->needs_mending)
        band->peak = find_peak(band->values, count);
}

#endif
