/* A model under a selection, reduced to what its memory and speed depend on. */
#ifndef CORE_OUTLINE_H
#define CORE_OUTLINE_H

#include "trace.h"

/* Layers that differ only in the numbers in their paths. Attention has no weights and no sizes. */
struct outline_row {
    char *path;   /* "model.layers.*.mlp.down_proj" */
    char *recipe; /* NULL where they are off */
    double count;

    /* Of each layer. */
    double outputs;
    double inputs;
    double weights; /* of all its experts */
    double uses;    /* the rows that it multiplies for each token */
    double calls;   /* in the evaluation */
    bool is_tied;   /* to an embedding */
    bool is_convolution;
    bool is_fused;
};

/* Zeroed, it says nothing of the model. */
struct outline {
    LIST(struct outline_row) rows;
    double parameters;  /* in rows or not */
    double tokens;      /* in the evaluation */
    double other_flops; /* for each token, in attention and all else that is in no row */
    bool generates;
};

void outline_make(struct outline *out, const struct selection *selection,
                  const struct trace *baseline);
void outline_free(struct outline *outline);

json_t *outline_to_json(const struct outline *outline);
void outline_from_json(struct outline *out, const json_t *object);

#endif
