/* Estimates with their explanations, and with the harm that each fix would leave. */
#ifndef CORE_EXPLAIN_H
#define CORE_EXPLAIN_H

#include "core/worker/runner.h"
#include "fixes.h"

enum {
    WORST_LAYERS = 8 /* whose fixes are tried without being asked for */
};

/* Every layer that takes part (see candidates.h), under its own recipe and any `others`. */
int explain_selection(struct estimates **out, struct runner *runner,
                      const struct selection *selection, const text_list *others, struct job *job);

/* Appends the most harmful layers that are on and have no fixes yet, of the first `most`. */
void list_worst_layers(layer_list *out, const struct estimates *estimates,
                       const struct selection *selection, size_t most);

/* Looks closer at some layers that are on, and at those that would change with them. */
int try_fixes(struct estimates **out, struct runner *runner, const struct selection *selection,
              const layer_list *layers, struct job *job);

/* Both in turn, for the worst layers. */
int explain_worst(struct estimates **out, struct runner *runner, const struct selection *selection,
                  size_t most, struct job *job);

#endif
