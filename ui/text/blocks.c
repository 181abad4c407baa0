/*
 * A block ends at a path's first number: layers.7. It ends at a later number where the modules
 * there repeat two or more layers, as stages.1.blocks.3 do, and T5's block.0.layer.1 do not.
 * Without numbers, a block is what differs between the paths of one site: first.feed.gate.
 */
#include "blocks.h"

#include "base/table.h"
#include "core/plan/layer_rules.h"

enum {
    LEAST_REPEATED = 2
};

bool numbers_an_expert(const char *path, const char *part)
{
    const char *before = part - (part > path);

    while (before > path && before[-1] != '.')
        before--;
    return is_number_part(part) &&
           memmem(before, (size_t)(part - before), "xpert", strlen("xpert"));
}

static const char *next_block_number(const char *path, const char *part)
{
    while (*part && (!is_number_part(part) || numbers_an_expert(path, part)))
        part = next_part(part);
    return *part ? part : NULL;
}

/* Lists of modules, such as stages.*.blocks., and the layers that their members repeat. */
struct repeats {
    struct table lists;
    LIST(int) counts; /* by list */

    struct table members; /* a list with a path inside its members */
    LIST(long) numbers;   /* by member: where it was first seen, or -1 once it has been counted */
};

static char *list_before(const char *path, const char *number)
{
    char *start = copy_bytes(path, (size_t)(number - path));

    replace_text(&start, glob_for_every_block(start));
    return start;
}

static void note_member(struct repeats *repeats, const char *path, const char *number)
{
    char *name = list_before(path, number);
    char *key = format_text("%s\n%s", name, next_part(number));
    uint32_t list = table_add(&repeats->lists, name, strlen(name));
    uint32_t member = table_add(&repeats->members, key, strlen(key));
    long index = strtol(number, NULL, 10);

    if (list == repeats->counts.count)
        list_push(&repeats->counts, 0);
    if (member == repeats->numbers.count)
        list_push(&repeats->numbers, index);

    long *first = &repeats->numbers.items[member];
    if (*first >= 0 && *first != index && *next_part(number)) {
        repeats->counts.items[list]++;
        *first = -1;
    }
    free(key);
    free(name);
}

static size_t numbered_block(const struct repeats *repeats, const char *path)
{
    size_t length = 0;

    for (const char *number = next_block_number(path, path); number;
         number = next_block_number(path, next_part(number))) {
        char *name = list_before(path, number);
        uint32_t list = table_find(&repeats->lists, name, strlen(name));

        if (!length ||
            (list < repeats->counts.count && repeats->counts.items[list] >= LEAST_REPEATED))
            length = (size_t)(number - path) + strcspn(number, ".");
        free(name);
    }
    return length;
}

/* The bytes that two paths share at their ends, from a dot on. */
static size_t shared_end(const char *a, const char *b)
{
    size_t a_length = strlen(a);
    size_t b_length = strlen(b);
    size_t shared = 0;

    for (size_t i = 1; i < MIN(a_length, b_length) && a[a_length - i] == b[b_length - i]; i++)
        shared = a[a_length - i] == '.' ? i : shared;
    return shared;
}

static void find_named_blocks(size_t *lengths, const struct layer_ref *layers, size_t count)
{
    const char *first = NULL;
    size_t shared = SIZE_MAX;

    for (size_t i = 0; i < count; i++) {
        if (!lengths[i] && first)
            shared = MIN(shared, shared_end(first, layers[i].path));
        else if (!lengths[i])
            first = layers[i].path;
    }

    for (size_t i = 0; shared && shared != SIZE_MAX && i < count; i++)
        if (!lengths[i])
            lengths[i] = strlen(layers[i].path) - shared;
}

/* A layer that only one block has still belongs to that block. */
static void join_known_blocks(size_t *lengths, const layer_list *layers)
{
    struct table blocks = {0};

    for (size_t i = 0; i < layers->count; i++)
        if (lengths[i])
            table_add(&blocks, layers->items[i].path, lengths[i]);

    for (size_t i = 0; i < layers->count; i++) {
        const char *path = layers->items[i].path;

        for (const char *part = path; *part && !lengths[i]; part = next_part(part)) {
            size_t length = (size_t)(part - path) + strcspn(part, ".");

            lengths[i] = table_find(&blocks, path, length) == TABLE_ABSENT ? 0 : length;
        }
    }
    table_free(&blocks);
}

size_t *find_blocks(const layer_list *layers)
{
    size_t *lengths = allocate(layers->count, sizeof *lengths);
    struct repeats repeats = {0};

    each_item (layer, layers)
        for (const char *number = next_block_number(layer->path, layer->path); number;
             number = next_block_number(layer->path, next_part(number)))
            note_member(&repeats, layer->path, number);
    for (size_t i = 0; i < layers->count; i++)
        lengths[i] = numbered_block(&repeats, layers->items[i].path);

    for (size_t start = 0, end = 0; start < layers->count; start = end) {
        while (end < layers->count && layers->items[end].site == layers->items[start].site)
            end++;
        find_named_blocks(lengths + start, layers->items + start, end - start);
    }
    join_known_blocks(lengths, layers);

    table_free(&repeats.lists);
    table_free(&repeats.members);
    free(repeats.counts.items);
    free(repeats.numbers.items);
    return lengths;
}
