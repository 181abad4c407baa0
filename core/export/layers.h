/* The layers that a selection quantises, as engines and their checkpoints count them. */
#ifndef CORE_EXPORT_LAYERS_H
#define CORE_EXPORT_LAYERS_H

#include "core/deploy/roles.h"
#include "core/deploy/scheme.h"

/* It borrows from the selection and the baseline. */
struct quantised_layer {
    size_t site;
    const struct layer *layer;
    const char *recipe;
    const struct scheme *scheme; /* NULL in attention, and where no scheme runs the recipe */
    enum layer_role role;
};

typedef LIST(struct quantised_layer) quantised_list;

/* Those in which anything is rounded, in the order of their paths. */
void list_quantised(quantised_list *out, const struct selection *selection,
                    const struct trace *baseline);

/* "210 layers in fp8-dynamic and an FP8 KV cache", for layers with no objection; or "". */
NEVER_NULL char *summarise_quantised(const quantised_list *layers);

/* Whether a recipe chooses its weights' codes in another way than to nearest. */
bool fits_weights(const char *recipe);

#endif
