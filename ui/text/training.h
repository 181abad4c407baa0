/* A training run in words and charts. `training` is a result's, or that of a run under way. */
#ifndef UI_TRAINING_H
#define UI_TRAINING_H

#include "core/results/blame.h"
#include "page.h"

/* "worse from step 23" */
void describe_training_briefly(struct buffer *out, const json_t *training);

/* The verdict in sentences, and the cause of what went wrong. */
void describe_training(struct buffer *out, const struct result *result);
void describe_blame(struct buffer *out, const struct blame *blame);

/* A table of a layer's three products, in the sample that is nearest to a step. */
void describe_products(struct buffer *out, const struct layer *layer, long step);

/* The mean loss of "baseline" or "patched" at a step, or NaN. */
double loss_at(const json_t *training, const char *run, long step);

/* Both curves, and below them their difference. `cursor` is a step to mark, or 0. */
void page_add_curves(struct page *page, const json_t *training, long cursor, int rows);

#endif
