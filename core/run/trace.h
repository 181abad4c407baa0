/* What the baseline run saw each site do. Only calls with floating tensors count. */
#ifndef CORE_TRACE_H
#define CORE_TRACE_H

#include "rewrite/base/memory.h"

struct activity {
    uint64_t calls;
    double flops;
    char *operands; /* "float32 [8,64] [64,64]" at the first call, or NULL */
};

struct trace {
    struct activity *sites; /* one for each site of the workspace */
    size_t site_count;
    uint64_t calls;
    double flops; /* of all the model's matrix products, at a site or not */
};

struct json_t;

/* `report` is the worker's answer to a baseline or an evaluation. */
NEVER_NULL struct trace *trace_read(const struct json_t *report, size_t site_count);
NEVER_NULL struct trace *trace_copy(const struct trace *trace);
void trace_free(struct trace *trace);

static inline uint64_t trace_calls(const struct trace *trace, size_t site)
{
    return trace ? trace->sites[site].calls : 0;
}

/* A site's share of the model's matrix FLOPs, from 0 to 1. */
static inline double trace_share(const struct trace *trace, size_t site)
{
    return trace && trace->flops > 0 ? trace->sites[site].flops / trace->flops : 0;
}

#endif
