/* The heat map, with a line for each product of a block; and the list of the worst cells. */
#include "model.h"

#include "base/text.h"
#include "ui/text/describe.h"

#include <math.h>

enum {
    WIDEST_CELL = 10,
    NAMED_CELL = 7, /* from this width on, a cell has room for a recipe that differs */
    SHARE_WIDTH = 6,
};

static const enum role shade_roles[SHADE_COUNT] = {ROLE_GOOD, ROLE_GOOD, ROLE_WARNING, ROLE_ERROR};

/* Where a stack's blocks go. With too many for the width, a cell shows the worst of several. */
struct scale {
    int start;
    int cell_width;
    size_t blocks_in_cell;
};

/* A stack has a heading and its columns. The rest has a line for each of its rows. */
static size_t line_count(const struct stack *stack)
{
    return stack->is_rest ? stack->rows.count : 1 + stack->columns.count;
}

int map_height(const stack_list *grid)
{
    size_t count = 1;

    each_item (stack, grid)
        count += line_count(stack);
    return (int)count;
}

/* "down" is enough for down_proj. */
static size_t short_length(const char *name)
{
    bool is_cut = ends_with(name, "_proj") && !same_text(name, "c_proj");

    return strlen(name) - (is_cut ? strlen("_proj") : 0);
}

/* With its group where another column has that name. */
static const char *name_of(const struct stack *stack, struct grid_place place)
{
    const struct grid_column *column = &stack->columns.items[place.column];
    size_t length = short_length(column->name);
    size_t alike = 0;

    if (stack->is_rest)
        return stack->rows.items[place.row];

    each_item (other, &stack->columns)
        alike += short_length(other->name) == length && !strncmp(other->name, column->name, length);
    return frame_text("%s%s%.*s", alike > 1 ? column->group : "",
                      alike > 1 && *column->group ? "." : "", (int)length, column->name);
}

static int label_width(const stack_list *grid, int most)
{
    int width = 0;

    each_item (stack, grid) {
        for (size_t i = 0; i < line_count(stack) - !stack->is_rest; i++) {
            struct grid_place place = {.row = stack->is_rest ? i : 0,
                                       .column = stack->is_rest ? 0 : i};

            width = MAX(width, width_of(name_of(stack, place)));
        }
    }
    return MIN(width, most) + 2;
}

static struct scale scale_of(const struct stack *stack, struct area area, int label_width)
{
    size_t room = (size_t)MAX(area.width - label_width, 1);
    size_t count = stack->is_rest ? 1 : stack->rows.count;

    return (struct scale){area.x + label_width, (int)MAX(1, MIN(room / count, WIDEST_CELL)),
                          (count + room - 1) / room};
}

static void add_spot(struct model_state *state, struct pen from, int end, struct grid_range range)
{
    list_push(&state->spots, (struct grid_spot){{from.y, from.x, 1, end - from.x}, range});
}

/* The stack's name if there are several, and the labels of as many blocks as fit. */
static void draw_axis(struct pen pen, struct model_state *state, size_t index, struct scale scale)
{
    const struct stack *stack = &state->grid.items[index];
    size_t step = scale.blocks_in_cell;
    const char *name = frame_text("%.*s", MAX((int)stack->label_start - 1, 0), *stack->rows.items);
    int widest = 0;

    pen_text(&pen, ROLE_TEXT, " ");
    if (state->grid.count > 1U + list_last(&state->grid)->is_rest)
        pen_tail(&pen, ROLE_TITLE, name, scale.start - pen.x - 1);

    each_item (row, &stack->rows)
        widest = MAX(widest, width_of(*row + stack->label_start));
    while (widest >= scale.cell_width * (int)(step / scale.blocks_in_cell))
        step = step == scale.blocks_in_cell ? 5 * step : 2 * step;

    for (size_t row = 0; row < stack->rows.count; row += step) {
        const char *label = stack->rows.items[row] + stack->label_start;

        pen_fill(&pen, ROLE_TEXT, " ",
                 scale.start + (int)(row / scale.blocks_in_cell) * scale.cell_width);
        add_spot(state, pen, pen.x + width_of(label),
                 (struct grid_range){{index, row, 0}, {index, row, stack->columns.count - 1}});
        pen_text(&pen, ROLE_DIM, pen.x + width_of(label) <= pen.end ? label : "");
    }
}

static bool overlap(struct grid_range a, struct grid_range b)
{
    return a.first.stack == b.first.stack && a.first.row <= b.last.row &&
           b.first.row <= a.last.row && a.first.column <= b.last.column &&
           b.first.column <= a.last.column;
}

/* Of a cell's blocks: the cursor's, or else one that no engine runs, or else the darkest. */
static struct grid_place most_telling(const struct pane *pane, struct grid_range cells)
{
    const struct model_state *state = pane->state;
    struct grid_place best = cells.first;
    int best_rank = -2;

    for (struct grid_place place = cells.first; place.row <= cells.last.row; place.row++) {
        const struct summary *summary = summary_at(state, place);
        int rank = same_place(place, state->at) ? SHADE_COUNT + 1
                   : summary->objection         ? SHADE_COUNT
                                                : shade_of(summary, pane->session);

        best = rank > best_rank ? place : best;
        best_rank = MAX(best_rank, rank);
    }
    return best;
}

static void draw_cell(struct pen pen, const struct pane *pane, struct grid_range cells, int width)
{
    struct model_state *state = pane->state;
    struct grid_place place = most_telling(pane, cells);
    const struct summary *summary = summary_at(state, place);
    bool differs = *summary->other_format;
    int shade = shade_of(summary, pane->session);
    int end = pen.x + width - (width > 2);

    add_spot(state, pen, pen.x + width, (struct grid_range){place, place});
    pen.under = overlap(cells, chosen_cells(state)) ? ROLE_CURSOR : ROLE_TEXT;
    pen.over = differs && width < NAMED_CELL ? ROLE_SITE : ROLE_TEXT;

    if (same_place(place, state->at))
        pen_text(&pen, ROLE_TEXT, glyph(summary->on ? GLYPH_CURSOR_ON : GLYPH_CURSOR_OFF));
    else if (summary->objection)
        pen_text(&pen, ROLE_ERROR, "!");
    pen.under = state->has_range ? pen.under : ROLE_TEXT;
    if (differs && width >= NAMED_CELL)
        pen_format(&pen, ROLE_TEXT, "%.*s", end - pen.x - 1, summary->other_format);

    if (shade >= 0)
        pen_fill(&pen, shade_roles[shade], glyph_shade(shade), end);
    else
        pen_fill(&pen, summary->on ? ROLE_TEXT : ROLE_DIM,
                 summary->on      ? "+"
                 : summary->count ? glyph(GLYPH_DOT)
                                  : " ",
                 end);
}

static void draw_line(struct pen pen, const struct pane *pane, struct grid_range line,
                      struct scale scale)
{
    struct model_state *state = pane->state;
    const char *name = name_of(&state->grid.items[line.first.stack], line.first);
    bool is_current = overlap(line, (struct grid_range){state->at, state->at});

    add_spot(state, pen, scale.start, line);
    pen_text(&pen, ROLE_TEXT, is_current ? ">" : " ");
    pen_tail(&pen, is_current ? ROLE_TITLE : ROLE_TEXT, name, scale.start - pen.x - 1);

    pen.x = scale.start;
    for (size_t row = line.first.row; row <= line.last.row; row += scale.blocks_in_cell) {
        struct grid_range cells = line;

        cells.first.row = row;
        cells.last.row = MIN(row + scale.blocks_in_cell - 1, line.last.row);
        draw_cell(pen, pane, cells, scale.cell_width);
        pen.x += scale.cell_width;
    }
}

static const char *title_of(const struct session *session, const struct model_state *state)
{
    if (shows_harm(session))
        return session->harm.counts_all ? "Harm if all were on" : "Harm in this plan";
    if (shows_gradients(session))
        return frame_text("Gradient error near step %ld", session->model.step);
    return state->worst.count ? "Rounding error" : "Layers";
}

void draw_map(const struct pane *pane, struct area area)
{
    struct model_state *state = pane->state;
    const stack_list *grid = &state->grid;
    int labels = label_width(grid, area.width / 3);
    size_t count = (size_t)map_height(grid) - 1;
    struct area heading = take_top(&area, 1);

    state->lines.at = grid->items[state->at.stack].is_rest ? state->at.row : 1 + state->at.column;
    for (size_t i = 0; i < state->at.stack; i++)
        state->lines.at += line_count(&grid->items[i]);
    cursor_show(&state->lines, area, count);
    state->lines.top -= state->lines.top == 1 && state->lines.at < (size_t)area.height;
    draw_rule(heading, title_of(pane->session, state),
              state->lines.top + (size_t)area.height < count ? "more below" : "");

    int row = -(int)state->lines.top;
    for (size_t index = 0; index < grid->count; index++) {
        const struct stack *stack = &grid->items[index];
        struct scale scale = scale_of(stack, area, labels);

        for (size_t i = 0; i < line_count(stack); i++, row++) {
            if (row < 0 || row >= area.height)
                continue;
            if (stack->is_rest)
                draw_line(
                    pen_at(area, row), pane, (struct grid_range){{index, i, 0}, {index, i, 0}},
                    (struct scale){scale.start, scale_of(grid->items, area, labels).cell_width, 1});
            else if (i == 0)
                draw_axis(pen_at(area, row), state, index, scale);
            else
                draw_line(
                    pen_at(area, row), pane,
                    (struct grid_range){{index, 0, i - 1}, {index, stack->rows.count - 1, i - 1}},
                    scale);
        }
    }
}

static void draw_worst_line(struct pen pen, struct model_state *state,
                            const struct worst_cell *cell)
{
    const struct stack *stack = &state->grid.items[cell->place.stack];
    const char *name = name_of(stack, cell->place);
    int bar_start = pen.x + (pen.end - pen.x) / 2;
    int bar_end = pen.end - SHARE_WIDTH;
    struct buffer share = {0};

    if (!stack->is_rest)
        name = frame_text("%2s %s", stack->rows.items[cell->place.row] + stack->label_start, name);
    describe_share(&share, SHARE_WIDTH, cell->badness);
    add_spot(state, pen, pen.end, (struct grid_range){cell->place, cell->place});

    pen_text(&pen, ROLE_TEXT, same_place(cell->place, state->at) ? ">" : " ");
    pen_tail(&pen, same_place(cell->place, state->at) ? ROLE_CURSOR : ROLE_TEXT, name,
             bar_start - pen.x - 1);
    pen_fill(&pen, ROLE_TEXT, " ", bar_start);
    pen_fill(&pen, ROLE_WARNING, glyph(GLYPH_DONE),
             bar_start +
                 (int)ceil((bar_end - bar_start) * cell->badness / state->worst.items->badness));
    pen_fill(&pen, ROLE_TEXT, " ", bar_end);
    pen_text(&pen, ROLE_TEXT, buffer_text(&share));
    buffer_free(&share);
}

void draw_worst(const struct pane *pane, struct area area)
{
    struct model_state *state = pane->state;
    struct cursor *cursor = &state->worst_lines;

    draw_rule(take_top(&area, 1), "Worst", "");
    size_t end = cursor_show(cursor, area, state->worst.count);
    for (size_t i = cursor->top; i < end; i++)
        draw_worst_line(pen_at(area, (int)(i - cursor->top)), state, &state->worst.items[i]);

    if (!state->worst.count && !pane->session->is_busy[TASK_MODEL])
        draw_advice(area, NULL, "%s finds the layers that do the most harm.",
                    key_of(pane->session, ACTION_HARM));
}
