/* Cuts casts and products into items of work for the CPU's threads. */
#include "path.h"

#include "product/product.h"

static struct cast_job plan_job(const fp8emu_cast *cast, const struct cast_call *call)
{
    const struct cast_spec *spec = &cast->spec;
    const struct layout *layout = &cast->shape.layout;
    int band_rows = spec->rotation_is_vertical ? spec->rotation : 1;
    int run_width = band_rows > 1 ? LARGEST_BAND : WIDEST_RUN;

    /* Tall blocks are read twice, so a narrow region stays in the cache. */
    run_width = spec->block_rows == WHOLE ? LARGEST_BAND : run_width;

    long long rows = spec->block_rows == WHOLE ? layout->rows.size : spec->block_rows;
    long long columns = spec->block_columns == WHOLE ? layout->columns.size : run_width;

    rows = larger(rows, band_rows);
    return (struct cast_job){
        .cast = cast,
        .call = *call,
        .rounder = fp8emu_rounder_for(spec->rule),
        .noise_key = cast_noise_key(&cast->shape, call),
        .band_rows = band_rows,
        .run_width = run_width,
        .region_rows = rows,
        .region_columns = columns,
        .regions_down = divide_up(layout->rows.size, rows),
        .regions_across = divide_up(layout->columns.size, columns),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

void cpu_cast(const fp8emu_cast *cast, const struct cast_call *call, const float *amax)
{
    struct cast_job job = plan_job(cast, call);
    long long regions = cast->shape.layout.sheets * job.regions_down * job.regions_across;
    long long count = layout_count(&cast->shape.layout);

    if (amax)
        job.tensor_amax = *amax;
    else if (cast->spec.needs_tensor_amax)
        parallel_run(cpu_path()->measure, &job, regions, count);

    parallel_run(cpu_path()->cast, &job, regions, count);
    if (call->statistics)
        call->statistics->count += count;
}

void cpu_multiply(struct product_plan *plan)
{
    long long panels =
        divide_up(plan->a.lines, PANEL_ROWS) * divide_up(plan->b.lines, PANEL_COLUMNS);
    long long products = plan->batches * plan->a.lines * plan->b.lines * plan->depth;

    parallel_run(cpu_path()->multiply, plan, plan->batches * panels, products / 2);
}
