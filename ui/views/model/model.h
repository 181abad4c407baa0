/* The state of Model, which its files share. */
#ifndef UI_MODEL_H
#define UI_MODEL_H

#include "ui/text/grid.h"
#include "ui/views/cursor.h"
#include "ui/views/view.h"

/* The map draws a stack's rows, its blocks, from left to right, and its columns as lines. */
struct grid_place {
    size_t stack;
    size_t row;
    size_t column;
};

/* Cells of one stack, from the first corner to the last. */
struct grid_range {
    struct grid_place first;
    struct grid_place last;
};

/* Something on screen that a click selects. */
struct grid_spot {
    struct area area;
    struct grid_range range;
};

/* What some layers have in common, or add up to. */
struct summary {
    size_t count;
    size_t on;
    const char *recipe;   /* of those that are on, or "mixed"; NULL once the summary is kept */
    char other_format[9]; /* the start of that, if it is not the plan's */
    enum precise precise;
    const char *objection;
    double flops;
    double sqnr;       /* the worst, or NaN; in a training run, that of the gradients */
    double harm;       /* the share of those that count, or NaN */
    double harm_if_on; /* what the others would add, or NaN */
};

struct worst_cell {
    struct grid_place place;
    double badness; /* its share of the harm, or without estimates its relative error */
};

/* What the detail shows while it takes the whole view. */
enum zoom {
    ZOOM_NONE,
    ZOOM_CAUSE,
    ZOOM_TENSORS,
};

struct model_state {
    stack_list grid;
    bool is_built;
    struct summary *summaries;     /* of every cell, stack by stack */
    LIST(struct worst_cell) worst; /* the worst first */
    bool is_summed;                /* those two are of the plan's `generation` */
    unsigned long generation;

    struct grid_place at;
    size_t block;   /* that it goes back to from the rest */
    bool has_moved; /* until it has, the cursor keeps to the worst layer */
    bool has_all;   /* the whole grid is meant, for one toggle */
    bool has_range;
    bool follows_cursor; /* the range does; otherwise it is dropped when the cursor moves */
    struct grid_range range;

    struct cursor lines; /* of the map */
    struct cursor worst_lines;
    enum zoom zoom;
    LIST(struct grid_spot) spots;
};

static inline bool same_place(struct grid_place a, struct grid_place b)
{
    return a.stack == b.stack && a.row == b.row && a.column == b.column;
}

/* model.c. The range with its corners in order, or else the cursor's cell. */
struct grid_range chosen_cells(const struct model_state *state);
void list_layers(layer_list *out, const stack_list *grid, struct grid_range range);

/* summary.c */
struct summary summarise_layers(const struct session *session, const layer_list *layers);
void summarise_cells(struct model_state *state, const struct session *session);
const struct summary *summary_at(const struct model_state *state, struct grid_place place);

bool shows_harm(const struct session *session);
bool shows_gradients(const struct session *session);

/* From 0 to SHADE_COUNT - 1, or -1 where nothing is known. */
int shade_of(const struct summary *summary, const struct session *session);

/* map.c */
void draw_map(const struct pane *pane, struct area area);
void draw_worst(const struct pane *pane, struct area area);
int map_height(const stack_list *grid);

/* detail.c */
void draw_detail(const struct pane *pane, struct area area);

/* cause.c: the profiles beside the fixes; and close up, the heat map and the lists. */
void draw_cause(const struct session *session, struct area *area, const struct estimate *estimate,
                bool is_close);

/* cause.c: the same for a training run. */
void draw_products(const struct session *session, struct area *area, const struct blame *blame);

/* tensors.c: a table, and a histogram of the tensor that fared worst. */
void draw_tensors(const struct session *session, struct area area, struct layer_ref layer);

/* depth.c. `block` is the path of the one to mark. */
bool has_depth(const struct session *session);
void draw_depth(const struct session *session, struct area chart, const char *block);

#endif
