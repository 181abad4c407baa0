/* What went wrong in a training run: in which layer and product, why, and what would cure it. */
#ifndef CORE_BLAME_H
#define CORE_BLAME_H

#include "result.h"

/* Of one product in one step, as shares. Each is NaN if it was not measured. */
struct product_figures {
    double error; /* these two are against the unrounded product */
    double bias;
    double flushed; /* these two are of the factor that lost more */
    double clipped;
};

/* Of a layer's `products`, the sample that is nearest to a step; or NULL if it has none. */
const json_t *sample_near(const struct layer *layer, long step);
struct product_figures figures_of(const json_t *sample, enum product product);

/* The greater error of the two backward products, or NaN. */
double gradient_error(const struct layer *layer, long step);

/* The least specific first. */
enum fault {
    FAULT_NONE, /* nothing was measured */
    FAULT_NOISE,
    FAULT_BIAS,
    FAULT_UNDERFLOW,
    FAULT_LAG,
};

/* It borrows the layer. */
struct blame {
    enum fault fault;
    const struct layer *layer;
    enum product product;
    const struct site_tensor *tensor;
    long step;
    struct product_figures figures;
    double lag;
    double weight; /* among blames of one fault */
};

/* The step at which a run's curves spike or part, or else its last. What comes later shows only
 * effects. */
long telling_step(const json_t *training);

struct blame blame_layer(const struct layer *layer, const json_t *training);
struct blame worse_blame(struct blame a, struct blame b);

/* FAULT_NONE unless the verdict is "worse", or the loss spiked. `site` may be NULL. */
struct blame blame_run(const struct result *result, const struct result_site **site);

struct cure {
    const char *word; /* by which the user picks it */
    char *settings;   /* to add to the layer's recipe */
    const char *help;
};

typedef LIST(struct cure) cure_list;

/* The likeliest first. Each changes the recipe, and leaves it valid. */
void list_cures(cure_list *out, const struct blame *blame);
void cures_free(cure_list *cures);

#endif
