#include "grid.h"

#include "base/table.h"
#include "base/text.h"
#include "blocks.h"

#include <ctype.h>

/* Where one layer goes. */
struct entry {
    struct layer_ref layer;
    char *stack; /* NULL for the rest */
    char *row;
    struct grid_column column;
};

typedef LIST(struct entry) entry_list;

/* How often each text has been counted. */
struct counter {
    struct table texts;
    LIST(int) counts;
};

/* Adds to a text's count, which it returns, and frees the text. */
static int count(struct counter *counter, char *text, int more)
{
    uint32_t number = table_add(&counter->texts, text, strlen(text));

    free(text);
    if (number >= counter->counts.count)
        list_push(&counter->counts, 0);
    return counter->counts.items[number] += more;
}

static void counter_free(struct counter *counter)
{
    table_free(&counter->texts);
    free(counter->counts.items);
}

/* The same for layer1.0 and layer2.1. */
static char *stack_of(const char *row)
{
    const char *end = strrchr(row, '.');
    struct buffer key = {0};

    buffer_add_byte(&key, is_number_part(end ? end + 1 : row) ? '#' : ' ');
    for (const char *at = row; end && at < end; at++)
        if (!isdigit((unsigned char)*at))
            buffer_add_byte(&key, *at);
    return buffer_take(&key);
}

/* A path from `start` on, with a * for the number of an expert. */
static char *merge_experts(const char *path, const char *start)
{
    struct buffer text = {0};

    for (const char *part = start; *part; part = next_part(part)) {
        buffer_add_text(&text, part > start ? "." : "");
        if (numbers_an_expert(path, part))
            buffer_add_byte(&text, '*');
        else
            buffer_add(&text, part, strcspn(part, "."));
    }
    return buffer_take(&text);
}

/* A number says little, so downsample.0 stays whole. */
static struct grid_column column_of_module(const char *inside)
{
    const char *name = inside;

    for (const char *part = inside; *part; part = next_part(part))
        name = is_number_part(part) || *part == '*' ? name : part;
    return (struct grid_column){copy_bytes(inside, (size_t)(name - inside) - (name > inside)),
                                copy_text(name), true};
}

struct namer {
    const struct workspace *workspace;
    struct counter in_module; /* all the layers in a module or inside it */
    struct counter of_kind;   /* those of one kind in the module itself */
    struct counter named;     /* the same, of those that have their column */
};

static const char *kind_of(const struct namer *namer, struct layer_ref layer)
{
    return kind_names[workspace_site(namer->workspace, layer.site).site->kind];
}

static void count_layer(struct namer *namer, struct layer_ref layer)
{
    for (const char *part = layer.path; *part; part = next_part(part))
        count(&namer->in_module,
              copy_bytes(layer.path, (size_t)(part - layer.path) + strcspn(part, ".")), 1);
    count(&namer->of_kind, format_text("%s %s", kind_of(namer, layer), layer.path), 1);
}

/* A module with one layer is named by itself. Other layers are named by their kind. */
static struct grid_column name_column(struct namer *namer, struct layer_ref layer,
                                      const char *start)
{
    const char *kind = kind_of(namer, layer);
    char *inside = merge_experts(layer.path, start);

    if (*inside && count(&namer->in_module, copy_text(layer.path), 0) == 1) {
        struct grid_column column = column_of_module(inside);

        free(inside);
        return column;
    }

    int total = count(&namer->of_kind, format_text("%s %s", kind, layer.path), 0);
    int ordinal = count(&namer->named, format_text("%s %s", kind, layer.path), 1);
    return (struct grid_column){inside, format_text("%s%.0d", kind, total > 1 ? ordinal : 0),
                                false};
}

/* The row of the rest has the whole name. */
static void move_to_rest(struct entry *entry)
{
    struct grid_column *column = &entry->column;
    char *path = merge_experts(entry->layer.path, entry->layer.path);

    replace_text(&entry->row, column->is_module
                                  ? copy_text(path)
                                  : format_text("%s%s%s", path, *path ? " " : "", column->name));
    replace_text(&entry->stack, NULL);
    replace_text(&column->group, copy_text(""));
    replace_text(&column->name, copy_text(""));
    free(path);
}

static void place_layers(entry_list *out, const layer_list *layers,
                         const struct workspace *workspace)
{
    size_t *lengths = find_blocks(layers);
    struct namer namer = {.workspace = workspace};
    struct counter in_stack = {0};

    each_item (layer, layers)
        count_layer(&namer, *layer);

    for (size_t i = 0; i < layers->count; i++) {
        struct layer_ref layer = layers->items[i];
        const char *inside = layer.path + lengths[i] + (layer.path[lengths[i]] == '.');
        char *row = copy_bytes(layer.path, lengths[i]);

        list_push(out,
                  (struct entry){layer, stack_of(row), row, name_column(&namer, layer, inside)});
        count(&in_stack, copy_text(list_last(out)->stack), lengths[i] > 0);
    }

    each_item (entry, out)
        if (!*entry->row || count(&in_stack, copy_text(entry->stack), 0) == 1)
            move_to_rest(entry);

    counter_free(&in_stack);
    counter_free(&namer.in_module);
    counter_free(&namer.of_kind);
    counter_free(&namer.named);
    free(lengths);
}

static size_t find_column(const struct stack *stack, const struct grid_column *wanted)
{
    size_t index = 0;

    while (index < stack->columns.count &&
           !(same_text(stack->columns.items[index].group, wanted->group) &&
             same_text(stack->columns.items[index].name, wanted->name)))
        index++;
    return index;
}

/* It goes to the end of its group, in which modules come before other products. */
static void add_column(struct stack *stack, const struct grid_column *column)
{
    size_t count = stack->columns.count;
    size_t place = count;

    for (size_t i = 0; i < count; i++) {
        const struct grid_column *other = &stack->columns.items[i];

        if (!same_text(other->group, column->group))
            continue;
        place = column->is_module && !other->is_module ? i : i + 1;
        if (place == i)
            break;
    }

    list_push(&stack->columns, *column);
    memmove(stack->columns.items + place + 1, stack->columns.items + place,
            (count - place) * sizeof *column);
    stack->columns.items[place] =
        (struct grid_column){copy_text(column->group), copy_text(column->name), column->is_module};
}

static int compare_rows(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static size_t shared_start(const text_list *rows)
{
    const char *first = rows->items[0];
    size_t shared = 0;

    for (const char *part = next_part(first); *part; part = next_part(part)) {
        each_item (row, rows)
            if (strncmp(*row, first, (size_t)(part - first)) != 0)
                return shared;
        shared = (size_t)(part - first);
    }
    return shared;
}

/* Builds the stack of `first`, which is its first entry. */
static struct stack build_stack(const entry_list *entries, const struct entry *first)
{
    struct stack stack = {.is_rest = !first->stack};
    struct table rows = {0};

    list_push(&stack.rows, copy_text(first->row));
    each_item (entry, entries) {
        if (!same_text(entry->stack, first->stack))
            continue;
        if (table_add(&rows, entry->row, strlen(entry->row)) == stack.rows.count)
            list_push(&stack.rows, copy_text(entry->row));
        if (find_column(&stack, &entry->column) == stack.columns.count)
            add_column(&stack, &entry->column);
    }
    table_free(&rows);

    list_sort(&stack.rows, compare_rows);
    stack.label_start = stack.is_rest ? 0 : shared_start(&stack.rows);
    stack.cells = allocate(stack.rows.count * stack.columns.count, sizeof *stack.cells);

    each_item (entry, entries) {
        char **row = same_text(entry->stack, first->stack)
                         ? bsearch(&entry->row, stack.rows.items, stack.rows.count, sizeof *row,
                                   compare_rows)
                         : NULL;
        if (!row)
            continue;

        layer_list *cell =
            cell_at(&stack, (size_t)(row - stack.rows.items), find_column(&stack, &entry->column));
        list_push(cell, entry->layer);
    }
    return stack;
}

void grid_build(stack_list *out, const layer_list *layers, const struct workspace *workspace)
{
    entry_list entries = {0};
    struct counter seen = {0};
    const struct entry *rest = NULL;

    place_layers(&entries, layers, workspace);
    each_item (entry, &entries) {
        if (entry->stack && count(&seen, copy_text(entry->stack), 1) == 1)
            list_push(out, build_stack(&entries, entry));
        rest = rest || entry->stack ? rest : entry;
    }
    if (rest)
        list_push(out, build_stack(&entries, rest));

    each_item (entry, &entries) {
        free(entry->stack);
        free(entry->row);
        free(entry->column.group);
        free(entry->column.name);
    }
    free(entries.items);
    counter_free(&seen);
}

void grid_free(stack_list *grid)
{
    each_item (stack, grid) {
        for (size_t i = 0; i < stack->rows.count * stack->columns.count; i++)
            free(stack->cells[i].items);
        each_item (column, &stack->columns) {
            free(column->group);
            free(column->name);
        }
        free(stack->cells);
        free(stack->columns.items);
        text_list_free(&stack->rows);
    }
    free(grid->items);
    *grid = (stack_list){0};
}
