/* What could be done about one layer's harm, within the plan's scheme. */
#ifndef CORE_FIXES_H
#define CORE_FIXES_H

#include "core/results/estimates.h"
#include "core/selection/layers.h"

struct fix {
    const char *word; /* that chooses it */
    const char *label;
    char *recipe; /* NO_RECIPE takes the layer out */
    double harm;  /* that the layer is left with; NaN until it has been tried */

    /* These are of all the layers that must change together. */
    double bytes; /* that their weights grow by */
    double flops; /* the share of the model's that is no longer rounded */
};

typedef LIST(struct fix) fix_list;

/* A layer of the baseline, with the recipe that is to be improved on. */
struct patient {
    const struct selection *selection;
    const struct trace *baseline;
    struct layer_ref layer;
    const char *recipe;
};

/* The layer, and under a scheme the others of its fused group or its block's experts. */
void list_fixed_together(layer_list *out, struct patient patient);

/* All that apply. Those that `estimates` knows to help come alone, the cheapest first. */
void list_fixes(fix_list *out, struct patient patient);
void list_tried_fixes(fix_list *out, struct patient patient, const struct estimates *estimates);
void fixes_free(fix_list *fixes);

#endif
