/* Which sites one of mpemu's wrapper modules can stand in for, and where it would be made. */
#ifndef REWRITE_WRAPPERS_H
#define REWRITE_WRAPPERS_H

#include "module.h"

enum wrapper {
    WRAPPER_MATMUL,
    WRAPPER_BMM,
    WRAPPER_ADD,
    WRAPPER_COUNT,
};

extern const struct wrapper_names {
    const char *class_name;
    const char *attribute; /* a number follows it */
} wrapper_names[WRAPPER_COUNT];

/* A class that is to hold wrappers. */
struct host {
    uint32_t scope;
    node_id constructor; /* its __init__, or 0 */
    node_id super_call;  /* the statement of __init__ after which attributes may be set */
    node_id forward;
    bool has_plain_bases; /* none that could call a method while it is being constructed */
    enum obstacle obstacle;
};

struct placement {
    enum wrapper wrapper;
    node_id self; /* the parameter of the site's method */
    struct host host;
};

/* `placement` may hold the result for the site before, which saves looking at its class again. */
enum obstacle place_wrapper(struct placement *placement, const struct module *module,
                            const struct shape *shape);

/* One more than the highest number that a wrapper in this file has. */
uint32_t count_wrappers(const struct module *module);

#endif
