/* Changes a plan layer by layer, and switches groups on without their precise products. */
#ifndef CORE_SELECTION_LAYERS_H
#define CORE_SELECTION_LAYERS_H

#include "filter.h"

/* A site as one module runs it. The path is borrowed. */
struct layer_ref {
    size_t site;
    const char *path;
};

typedef LIST(struct layer_ref) layer_list;

/*
 * Gives layers a choice: SITE_OFF; SITE_ON for their site's recipe; or a recipe from plan_intern.
 * Every other layer in the baseline stays as it is. Each site's own rules are written anew, as few
 * as will do, and a site is on while any of its layers is. Nothing is committed.
 */
void plan_set_layers(struct plan *plan, const struct trace *baseline, const layer_list *layers,
                     const char *choice);

/*
 * Switches them all off if all that would go on are on already; else switches on those that are
 * off. Of several layers, precise ones go on only if all are precise. Returns whether they went on.
 */
bool plan_toggle_layers(struct plan *plan, const struct trace *baseline, const layer_list *layers);

/*
 * Switches on those of a group that are off, but for precise sites and the precise layers of a
 * shared line. Returns how many sites it left out for that. `baseline` may be NULL.
 */
size_t plan_switch_group_on(struct plan *plan, const struct trace *baseline,
                            const site_list *sites);

/* Adds rules that switch off the precise layers of a site that has others too. */
void plan_leave_precise_layers(struct plan *plan, const struct trace *baseline, size_t site);

/* Whether some are on, and plan_switch_group_on would add none: a toggle then switches them off. */
bool plan_group_is_on(const struct plan *plan, const struct trace *baseline,
                      const site_list *sites);

/* Lets the plan's files name module paths and fused groups, for fp8swap.apply. It is no change. */
void plan_learn_paths(struct plan *plan, const struct trace *baseline);

#endif
