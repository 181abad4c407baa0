/* Casts a region in two sweeps over its bands: one finds the scales, and the other uses them. */
#ifndef FP8EMU_CAST_REGIONS_H
#define FP8EMU_CAST_REGIONS_H

#include "band.h"
#include "tally.h"

#include <string.h>

struct region {
    struct offset sheet;
    long long row;
    long long column;
    long long end_row;
    long long end_column;
};

/* The scales of a region, repeated for each column of a run. */
struct column_scales {
    float steps[WIDEST_RUN];
    float inverses[WIDEST_RUN];
};

static struct region find_region(const struct cast_job *job, long long number)
{
    const struct layout *layout = &job->cast->shape.layout;
    long long line = number / job->regions_across;
    long long column = (number - line * job->regions_across) * job->region_columns;
    long long sheet = layout->rank ? line / job->regions_down : 0;
    long long row = (line - sheet * job->regions_down) * job->region_rows;

    return (struct region){layout_sheet(layout, sheet), row, column,
                           smaller(row + job->region_rows, layout->rows.size),
                           smaller(column + job->region_columns, layout->columns.size)};
}

/* Loads the region's next band. A band of width 0 stands before the first. */
static bool next_band(struct band *band, const struct region *region, struct workspace *workspace,
                      const struct cast_job *job)
{
    bool is_first = band->width == 0;
    bool wraps = !is_first && band->column + band->width == region->end_column;
    long long row = is_first ? region->row : band->row + (wraps ? job->band_rows : 0);

    if (row >= region->end_row)
        return false;

    band->sheet = region->sheet;
    band->row = row;
    band->column = is_first || wraps ? region->column : band->column + band->width;
    band->width = (int)smaller(job->run_width, region->end_column - band->column);
    load_band(band, workspace, job);
    return true;
}

static void spread_scale(struct column_scales *scales, int first, int count,
                         struct fp8emu_scale scale)
{
    for (int i = first; i < first + count; i++) {
        scales->steps[i] = scale.step;
        scales->inverses[i] = scale.inverse;
    }
}

/* The scale of a block, which is read or written at `slot` if the cast has codes. */
static struct fp8emu_scale settle_scale(const struct cast_job *job, float amax, long long slot)
{
    const struct cast_spec *spec = &job->cast->spec;
    struct fp8emu_scale scale = {1.0F, 1.0F};

    if (storage_is_code(spec->input))
        scale.step = job->call.scales[slot];
    else if (spec->has_blocks || spec->needs_tensor_amax)
        scale = fp8emu_scale_for(amax, job->tensor_amax, spec->rule.grid, spec->scaling);

    if (storage_is_code(spec->output) && slot >= 0)
        job->call.scales[slot] = scale.step;
    return scale;
}

/* The first sweep. It leaves the region's last band loaded. */
static void scale_region(struct column_scales *scales, struct band *band,
                         const struct region *region, struct workspace *workspace,
                         const struct cast_job *job)
{
    const struct cast_spec *spec = &job->cast->spec;
    const struct layout *layout = &job->cast->shape.layout;
    int width = (int)smaller(job->run_width, region->end_column - region->column);
    int block = (int)smaller(spec->block_columns, width);
    int blocks = (int)divide_up(width, block);
    float peaks[WIDEST_RUN];

    memset(peaks, 0, (size_t)blocks * sizeof *peaks);
    while (spec->rounds && next_band(band, region, workspace, job)) {
        if (blocks == 1)
            peaks[0] = fp8emu_greatest(peaks[0], band->peak);
        for (int row = 0; blocks > 1 && row < job->band_rows; row++)
            raise_peaks(peaks, band->values + row * band->width, band->width, block);
    }

    long long slot = region->sheet.scale +
                     region->row / spec->block_rows * layout->rows.stride.scale +
                     region->column / spec->block_columns * layout->columns.stride.scale;
    for (int i = 0; i < blocks; i++, slot += layout->columns.stride.scale)
        spread_scale(scales, i * block, (int)smaller(block, width - i * block),
                     settle_scale(job, peaks[i], slot));
}

/* Rounds one row of a band, and scales it back into `results` unless codes are wanted. */
static void round_row(float *results, const struct band *band, int row,
                      const struct column_scales *scales, struct tally *tally,
                      const struct cast_job *job)
{
    const struct cast_spec *spec = &job->cast->spec;
    const struct layout *layout = &job->cast->shape.layout;
    const float *values = band->values + row * band->width;
    long long index = band->sheet.index + (band->row + row) * layout->rows.stride.index +
                      band->column * layout->columns.stride.index;
    struct noise noise = {job->noise_key, (unsigned)(job->call.first_index + index),
                          (unsigned)layout->columns.stride.index};
    float codes[WIDEST_RUN];

    if (spec->rounds)
        round_run(codes, values, scales->inverses, band->width, &job->rounder, noise);
    else
        memcpy(codes, values, (size_t)band->width * sizeof *codes);

    if (tally)
        tally_run(tally, values, codes, scales->steps, scales->inverses, band->width,
                  clipping_point(spec->rule.grid));

    if (storage_is_code(spec->output))
        memcpy(results, codes, (size_t)band->width * sizeof *codes);
    else
        multiply_each(results, codes, scales->steps, band->width);
}

static void cast_band(const struct band *band, const struct column_scales *scales,
                      struct workspace *workspace, struct tally *tally, const struct cast_job *job)
{
    const struct cast_spec *spec = &job->cast->spec;
    struct run first = output_run(job, band, 0);

    if (spec->output == STORAGE_F32 && first.stride == 1 && spec->rotation == 1 &&
        !band->needs_mending) {
        round_row((float *)job->call.output + first.start, band, 0, scales, tally, job);
        return;
    }

    for (int row = 0; row < job->band_rows; row++)
        round_row(workspace->buffer + row * band->width, band, row, scales, tally, job);
    if (spec->rotates_out) {
        apply_hadamard(workspace, job, band->width);
        apply_signs(workspace, job, band->width);
    }

    for (int row = 0; row < job->band_rows; row++) {
        float *results = workspace->buffer + row * band->width;
        float originals[WIDEST_RUN];

        if (band->needs_mending) {
            load_run(originals, job->call.input, input_run(job, band, row), spec);
            mend_run(results, originals, band->width, spec, &job->cast->shape);
            if (tally)
                tally_specials(tally, originals, band->width, job->cast->shape.mask);
        }
        store_run(job->call.output, results, output_run(job, band, row), spec);
    }
}

static void measure_regions(void *context, long long first, long long end)
{
    struct cast_job *job = context;
    struct workspace workspace;
    float amax = 0.0F;

    prepare_rotation(&workspace, job->cast);
    for (long long number = first; number < end; number++) {
        struct region region = find_region(job, number);

        for (struct band band = {0}; next_band(&band, &region, &workspace, job);)
            amax = fp8emu_greatest(amax, band.peak);
    }

    pthread_mutex_lock(&job->lock);
    job->tensor_amax = fp8emu_greatest(job->tensor_amax, amax);
    pthread_mutex_unlock(&job->lock);
}

static void cast_regions(void *context, long long first, long long end)
{
    struct cast_job *job = context;
    struct workspace workspace;
    struct column_scales scales;
    struct tally counted;
    struct tally *tally = job->call.statistics ? memset(&counted, 0, sizeof counted) : NULL;
    bool writes_scale = first == 0 || !storage_is_code(job->cast->spec.output);

    prepare_rotation(&workspace, job->cast);
    if (!job->cast->spec.has_blocks)
        spread_scale(&scales, 0, WIDEST_RUN,
                     settle_scale(job, job->tensor_amax, writes_scale ? 0 : -1));

    for (long long number = first; number < end; number++) {
        struct region region = find_region(job, number);
        struct band band = {0};

        if (job->cast->spec.has_blocks)
            scale_region(&scales, &band, &region, &workspace, job);

        if (band.width && band.row == region.row && band.column == region.column) {
            cast_band(&band, &scales, &workspace, tally, job);
            continue;
        }
        for (band.width = 0; next_band(&band, &region, &workspace, job);)
            cast_band(&band, &scales, &workspace, tally, job);
    }

    if (tally) {
        pthread_mutex_lock(&job->lock);
        tally_hand_in(tally, job->call.statistics);
        pthread_mutex_unlock(&job->lock);
    }
}

#endif
