/* Model: moving through the map, and pointing at its cells. */
#include "model.h"

#include "base/text.h"

enum {
    LEAST_DETAIL = 9,
    MOST_DETAIL = 14,
    LEAST_CHART = 6,
    MOST_CHART = 12,
    SIDE_BY_SIDE_WIDTH = 64,
};

static struct grid_place clamp(const stack_list *grid, struct grid_place place)
{
    place.stack = MIN(place.stack, grid->count - 1);
    place.row = MIN(place.row, grid->items[place.stack].rows.count - 1);
    place.column = MIN(place.column, grid->items[place.stack].columns.count - 1);
    return place;
}

struct grid_range chosen_cells(const struct model_state *state)
{
    struct grid_place a = state->has_range ? state->range.first : state->at;
    struct grid_place b =
        state->has_range && !state->follows_cursor ? state->range.last : state->at;

    return (struct grid_range){{a.stack, MIN(a.row, b.row), MIN(a.column, b.column)},
                               {a.stack, MAX(a.row, b.row), MAX(a.column, b.column)}};
}

void list_layers(layer_list *out, const stack_list *grid, struct grid_range range)
{
    const struct stack *stack = &grid->items[range.first.stack];

    for (size_t row = range.first.row; row <= MIN(range.last.row, stack->rows.count - 1); row++)
        for (size_t column = range.first.column;
             column <= MIN(range.last.column, stack->columns.count - 1); column++)
            each_item (layer, cell_at(stack, row, column))
                list_push(out, *layer);
}

static void build(struct model_state *state, const struct session *session)
{
    const struct trace *trace = session->model.trace;
    layer_list layers = {0};

    for (size_t site = 0; trace && site < trace->site_count; site++) {
        each_item (layer, &trace->sites[site].layers) {
            enum site_kind kind = workspace_site(session->workspace, site).site->kind;

            if (is_on_map(kind, plan_is_on(session->plan, site)))
                list_push(&layers, (struct layer_ref){site, layer->path});
        }
    }

    grid_free(&state->grid);
    grid_build(&state->grid, &layers, session->workspace);
    if (state->grid.count)
        state->at = clamp(&state->grid, state->at);

    state->has_range &= state->grid.count && state->range.first.stack == state->at.stack;
    state->spots.count = 0;
    state->is_built = true;
    state->is_summed = false;
    free(layers.items);
}

static struct effect update(const struct pane *pane)
{
    struct model_state *state = pane->state;

    if (!state->is_built)
        build(state, pane->session);
    if (state->is_summed && state->generation == pane->session->plan->generation)
        return no_effect();

    summarise_cells(state, pane->session);
    state->is_summed = true;
    state->generation = pane->session->plan->generation;
    if (!state->has_moved && state->worst.count)
        state->at = state->worst.items->place;
    return no_effect();
}

static void release(const struct pane *pane)
{
    struct model_state *state = pane->state;

    grid_free(&state->grid);
    free(state->summaries);
    free(state->worst.items);
    free(state->spots.items);
    *state = (struct model_state){0};
}

static void hear(const struct pane *pane, enum news news)
{
    struct model_state *state = pane->state;

    if (news == NEWS_OTHER_CODE)
        release(pane);
    if (news == NEWS_CLOSING || news == NEWS_SITES)
        state->is_built = false;
    if (news == NEWS_RUNS || news == NEWS_ESTIMATES || news == NEWS_STEP)
        state->is_summed = false;
    if (news == NEWS_CHOICE && state->grid.count)
        state->has_moved = true;
    if (news == NEWS_CLOSING || news == NEWS_CHOICE)
        state->has_range = state->has_all = false;
}

static bool holds(const layer_list *cell, size_t site, const char *path)
{
    each_item (layer, cell)
        if (layer->site == site && (!path || same_text(layer->path, path)))
            return true;
    return false;
}

/* The cursor goes to the target's layer, or to the first of its site. */
static void enter(const struct pane *pane, const struct target *target)
{
    struct model_state *state = pane->state;
    size_t site = 0;

    state->is_built = false;
    if (!target || !target_site(&site, target))
        return;

    build(state, pane->session);
    each_item (stack, &state->grid) {
        for (size_t i = 0; i < stack->rows.count * stack->columns.count; i++) {
            if (holds(&stack->cells[i], site,
                      target->layers.count ? target->layers.items->path : NULL)) {
                state->at = (struct grid_place){(size_t)(stack - state->grid.items),
                                                i / stack->columns.count, i % stack->columns.count};
                state->has_moved = true;
                return;
            }
        }
    }
}

static void point(const struct pane *pane, struct target *out)
{
    const struct model_state *state = pane->state;

    for (size_t i = 0; state->has_all && i < state->grid.count; i++)
        list_layers(&out->layers, &state->grid,
                    (struct grid_range){{i, 0, 0}, {i, SIZE_MAX, SIZE_MAX}});
    if (!state->has_all && state->grid.count)
        list_layers(&out->layers, &state->grid, chosen_cells(state));
    out->is_range = state->has_range;
}

/* From line to line of the map. A range stays within its stack. */
static bool move_down_or_up(struct model_state *state, enum action action)
{
    bool stays = state->has_range && state->follows_cursor;
    LIST(struct grid_place) lines = {0};
    struct cursor cursor = {.area = state->lines.area};

    for (size_t index = 0; index < state->grid.count; index++) {
        const struct stack *stack = &state->grid.items[index];
        size_t count = stack->is_rest ? stack->rows.count : stack->columns.count;

        for (size_t i = 0; i < count && (!stays || index == state->at.stack); i++) {
            struct grid_place line = {index, stack->is_rest ? i : state->block,
                                      stack->is_rest ? 0 : i};

            if (index == state->at.stack &&
                i == (stack->is_rest ? state->at.row : state->at.column))
                cursor.at = lines.count;
            list_push(&lines, line);
        }
    }

    bool has_moved = lines.count && cursor_move(&cursor, action, lines.count);
    if (has_moved)
        state->at = lines.items[cursor.at];
    free(lines.items);
    return has_moved;
}

/* From the cursor's place among the worst; or from outside them, to the first. */
static struct effect go_to_worst(struct model_state *state, const struct session *session, int step)
{
    size_t count = state->worst.count;
    size_t next = 0;

    if (!count)
        return saying(ROLE_WARNING, "Press %s to find the harm first.",
                      key_of(session, ACTION_HARM));

    for (size_t i = 0; i < count; i++)
        if (same_place(state->worst.items[i].place, state->at))
            next = (i + (step > 0 ? 1 : count - 1)) % count;
    state->worst_lines.at = next;
    state->at = state->worst.items[next].place;
    state->has_range = false;
    return no_effect();
}

static void fix_range(struct model_state *state, struct grid_range range)
{
    state->has_range = true;
    state->follows_cursor = false;
    state->range = range;
}

/* A whole line or block of the map; or with a range under way, all of its lines or blocks. */
static void widen_range(struct model_state *state, enum action action)
{
    const struct stack *stack = &state->grid.items[state->at.stack];
    struct grid_range range = chosen_cells(state);

    if (action == ACTION_RANGE_COLUMN) {
        range.first.column = 0;
        range.last.column = stack->columns.count - 1;
    } else {
        range.first.row = 0;
        range.last.row = stack->rows.count - 1;
    }
    fix_range(state, range);
}

static bool move(struct model_state *state, enum action action)
{
    bool is_in_block = !state->grid.items[state->at.stack].is_rest;

    state->block = is_in_block ? state->at.row : state->block;
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        state->at.row += !is_in_block             ? 0
                         : action == ACTION_RIGHT ? 1
                                                  : -(size_t)(state->at.row > 0);
    else if (!move_down_or_up(state, action))
        return false;

    state->at = clamp(&state->grid, state->at);
    state->has_range &= state->follows_cursor;
    return true;
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct model_state *state = pane->state;
    bool had_range = state->has_range;

    (void)argument;
    state->has_moved |= action != ACTION_BACK && state->grid.count;
    switch (state->grid.count ? action : ACTION_NONE) {
    case ACTION_NONE:
        return handled_if(action == ACTION_TOGGLE_SHOWN);
    case ACTION_ZOOM:
        state->zoom = state->zoom == ZOOM_TENSORS                                  ? ZOOM_NONE
                      : state->zoom == ZOOM_NONE && pane->session->model.estimates ? ZOOM_CAUSE
                                                                                   : ZOOM_TENSORS;
        return no_effect();
    case ACTION_NEXT_MATCH:
    case ACTION_PREVIOUS_MATCH:
        return go_to_worst(state, pane->session, action == ACTION_NEXT_MATCH ? 1 : -1);
    case ACTION_TOGGLE_SHOWN:
        state->has_all = true;
        return performing(ACTION_TOGGLE, NULL);
    case ACTION_RANGE:
        state->has_range = !had_range;
        state->follows_cursor = true;
        state->range.first = state->at;
        return no_effect();
    case ACTION_RANGE_ROW:
    case ACTION_RANGE_COLUMN:
        widen_range(state, action);
        return no_effect();
    case ACTION_BACK:
        had_range |= state->zoom != ZOOM_NONE;
        state->has_range = false;
        state->zoom = ZOOM_NONE;
        return handled_if(had_range);
    default:
        return handled_if(move(state, action));
    }
}

/* A click on a heading makes its row or column the range, and one on the cursor's cell toggles. */
static struct effect click(const struct pane *pane, int y, int x)
{
    struct model_state *state = pane->state;

    each_item (spot, &state->spots) {
        struct grid_range range = spot->range;
        bool is_cell = range.first.row == range.last.row && range.first.column == range.last.column;

        if (!area_holds(spot->area, y, x))
            continue;
        if (is_cell && same_place(range.first, state->at))
            return performing(ACTION_TOGGLE, NULL);

        state->at = (struct grid_place){
            range.first.stack, MIN(MAX(state->at.row, range.first.row), range.last.row),
            MIN(MAX(state->at.column, range.first.column), range.last.column)};
        fix_range(state, range);
        state->has_range = !is_cell;
        state->has_moved = true;
    }
    return no_effect();
}

static void draw_emptiness(const struct session *session, struct area area)
{
    if (session->model.trace)
        draw_advice(area, "Layers", "The model ran no product in this code.");
    else if (session->is_busy[TASK_MODEL] || session->is_busy[TASK_OPEN])
        draw_advice(area, "Layers", "The map of layers will be shown once the model has run.");
    else
        draw_advice(area, "Layers",
                    "The layers are known once the model has run. Press %s for that.",
                    key_of(session, ACTION_RUN));
}

static void draw(const struct pane *pane, struct area area)
{
    struct model_state *state = pane->state;

    state->spots.count = 0;
    if (!state->grid.count) {
        draw_emptiness(pane->session, area);
        return;
    }

    /* What the map leaves goes to the detail, and then to the chart of error by depth. */
    int spare = state->zoom ? area.height : area.height - map_height(&state->grid);
    int detail = MIN(MAX(spare, MIN(LEAST_DETAIL, area.height / 2)), MOST_DETAIL);
    int chart =
        has_depth(pane->session) && state->zoom != ZOOM_CAUSE && spare - detail >= LEAST_CHART
            ? MIN(spare - detail, MOST_CHART)
            : 0;

    if (chart)
        draw_depth(pane->session, take_bottom(&area, chart),
                   state->grid.items[state->at.stack].rows.items[state->at.row]);
    draw_detail(pane, take_bottom(&area, state->zoom ? area.height : detail));
    if (state->zoom)
        return;

    if (area.width < SIDE_BY_SIDE_WIDTH) {
        draw_map(pane, area);
        return;
    }
    draw_map(pane, take_left(&area, area.width - area.width / 4 - 8));
    draw_border(take_left(&area, 1));
    draw_worst(pane, area);
}

const struct view model_view = {
    .title = "Model",
    .legend = "Each line is a product, and each column a block. A darker cell does more harm: each "
              "shade is twice the one before. A dot is off, + is on, and ! is what no engine could "
              "run. An underlined cell has a recipe of its own.",
    .state_size = sizeof(struct model_state),
    .needs_code = true,
    .offers = {.groups = GROUPS_OF_WORK,
               .bar = {{ACTION_TOGGLE, "toggle"},
                       {ACTION_EXPLAIN, "fix"},
                       {ACTION_FORMAT, "format"},
                       {ACTION_RUN, "run"},
                       {ACTION_TUNE, "tune"},
                       {ACTION_SHIP, "ship"},
                       {ACTION_HARM, "harm"},
                       {ACTION_NEXT_MATCH, "worst"},
                       {ACTION_ZOOM, "zoom"},
                       {ACTION_RANGE_ROW, "row"},
                       {ACTION_RANGE_COLUMN, "block"},
                       {ACTION_INSPECT, "source"},
                       {ACTION_RULES, "rules"},
                       {ACTION_UNDO, "undo"}},
               .others = {ACTION_LEFT, ACTION_RIGHT, ACTION_RANGE, ACTION_TOGGLE_SHOWN, ACTION_FIX,
                          ACTION_ROW_RECIPE, ACTION_PREVIOUS_MATCH, ACTION_EDIT}},
    .draw = draw,
    .act = act,
    .click = click,
    .point = point,
    .enter = enter,
    .update = update,
    .hear = hear,
    .release = release,
};
