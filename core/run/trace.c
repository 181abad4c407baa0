#include "trace.h"

#include "core/system/json.h"

static struct trace *trace_new(size_t site_count)
{
    struct trace *trace = allocate(1, sizeof *trace);

    trace->sites = allocate(site_count, sizeof *trace->sites);
    trace->site_count = site_count;
    return trace;
}

struct trace *trace_read(const json_t *report, size_t site_count)
{
    struct trace *trace = trace_new(site_count);
    const json_t *entry = NULL;
    size_t i = 0;

    trace->flops = json_number_value(json_object_get(report, "flops"));
    json_array_foreach (json_object_get(report, "sites"), i, entry) {
        size_t site = (size_t)json_integer_value(json_object_get(entry, "site"));
        if (site >= site_count)
            continue;

        struct activity *activity = &trace->sites[site];
        activity->calls = (uint64_t)json_integer_value(json_object_get(entry, "calls"));
        activity->flops = json_number_value(json_object_get(entry, "flops"));
        replace_text(&activity->operands, copy_text(json_member_text(entry, "operands")));
        trace->calls += activity->calls;
    }
    return trace;
}

struct trace *trace_copy(const struct trace *trace)
{
    struct trace *copy = trace_new(trace->site_count);

    copy->calls = trace->calls;
    copy->flops = trace->flops;
    for (size_t site = 0; site < trace->site_count; site++) {
        copy->sites[site] = trace->sites[site];
        copy->sites[site].operands = copy_text(trace->sites[site].operands);
    }
    return copy;
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;

    for (size_t site = 0; site < trace->site_count; site++)
        free(trace->sites[site].operands);
    free(trace->sites);
    free(trace);
}
