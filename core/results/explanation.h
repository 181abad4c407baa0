/*
 * Why a layer hurts. The worker measures, and this names the cause. An explanation is JSON, as
 * `fp8swap explain --json` prints it; docs/commands.md lists its members.
 */
#ifndef CORE_EXPLANATION_H
#define CORE_EXPLANATION_H

#include "core/system/json.h"

enum cause {
    CAUSE_NONE,
    CAUSE_CLIPPING,
    CAUSE_FLUSHING,
    CAUSE_SPIKE,
    CAUSE_OUTLIERS,          /* the harm is in those channels */
    CAUSE_SCALE_OF_OUTLIERS, /* it is in the others, for which their scale is too coarse */
    CAUSE_COUNT,
};

extern const char *const cause_names[CAUSE_COUNT];

struct diagnosis {
    enum cause cause;
    const json_t *operand; /* that has most of the harm, or that is clipped or flushed */
    size_t channels;       /* the few that have most of the harm; 0 if it is spread out */
};

struct diagnosis diagnose(const json_t *explanation);

/* A number inside a member, such as the "share" of "spikes". */
double inner_number(const json_t *object, const char *member, const char *key);

#endif
