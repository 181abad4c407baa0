/* The messages that the runner sends to a worker. */
#ifndef CORE_REQUESTS_H
#define CORE_REQUESTS_H

#include "core/plan/plan.h"
#include "core/system/json.h"
#include "trace.h"

/* `recipes` has one for each site, or is NULL for none. */
json_t *load_request(const struct workspace *workspace, const char *device, const char *scratch,
                     const char *const *recipes);

json_t *evaluate_request(const struct selection *selection, const struct trace *baseline);
json_t *verify_request(void);

#endif
