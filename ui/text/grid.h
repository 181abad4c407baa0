/* A model's layers laid out as tables: a row for each block, and a column for each product. */
#ifndef UI_GRID_H
#define UI_GRID_H

#include "core/selection/layers.h"

struct grid_column {
    char *group; /* "self_attn", or "" */
    char *name;  /* "q_proj"; or "matmul2" for one of several products in a module */
    bool is_module;
};

/* Blocks that are built alike, such as an encoder's. */
struct stack {
    text_list rows;     /* the blocks' paths */
    size_t label_start; /* after what those paths share */
    LIST(struct grid_column) columns;
    layer_list *cells; /* row by row. A cell has several layers where they are experts. */
    bool is_rest;      /* it has one column, and a row for each layer that is in no block */
};

/* The rest comes last, if there is any. */
typedef LIST(struct stack) stack_list;

/* Adds and fusions would crowd out the products, so they are there only while they are on. */
static inline bool is_on_map(enum site_kind kind, bool is_on)
{
    return is_on || (kind != KIND_ADD && kind != KIND_FUSION);
}

/* The layers of one site must stand together. The grid borrows their paths. */
void grid_build(stack_list *out, const layer_list *layers, const struct workspace *workspace);
void grid_free(stack_list *grid);

static inline layer_list *cell_at(const struct stack *stack, size_t row, size_t column)
{
    return &stack->cells[row * stack->columns.count + column];
}

#endif
