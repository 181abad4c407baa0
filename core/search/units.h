/*
 * What tuning decides on: whole sites, single layers, or the layers that an engine runs as one.
 * A choice gives each unit a level: 0 for off, and else a rung of its ladder.
 */
#ifndef CORE_UNITS_H
#define CORE_UNITS_H

#include "core/deploy/roles.h"
#include "ladder.h"

struct saving {
    double worth; /* what is maximised, as a share of the model's */
    double flops; /* a share too */
    double bytes;
};

struct unit {
    member_list members;
    const char *recipes[MOST_RUNGS + 1]; /* by level; NULL at 0, and where it has no such rung */
    struct saving savings[MOST_RUNGS + 1];
};

struct unit_options {
    bool by_layer;
    bool saves_memory;
    const text_list *ladder; /* as ladder_read gives it */
};

/* It borrows the selection and the baseline. */
struct units {
    const struct selection *selection;
    const struct trace *baseline;
    bool by_layer;
    LIST(struct unit) all;
    size_t level_count;
    text_list recipes; /* of all rungs */
};

/* Under a scheme, the KV cache is no unit, and stays as it is in every choice. */
void list_units(struct units *out, const struct selection *selection, const struct trace *baseline,
                const struct unit_options *options);
void units_free(struct units *units);

/* The caller frees `out`. */
void select_choice(struct selection *out, const struct units *units, const uint8_t *choice);

struct saving saving_of(const struct units *units, const uint8_t *choice);

#endif
