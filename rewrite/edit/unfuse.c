/* Recognises what fuse.c wrote, also after a formatter, and takes it out. */
#include "unfuse.h"

#include "base/text.h"
#include "header.h"
#include "rewrite/fusion/flow.h"
#include "styles.h"

/* A member, and what has been put around it. */
struct wrapping {
    node_id inner;
    node_id outer;
};

/* `fused[0] if fused else MEMBER`, or `scaled.hold(MEMBER)`, from the variable's first mention in
 * it. */
static struct wrapping wrapping_at(const struct module *module, node_id mention)
{
    const struct tree *tree = &module->tree;
    node_id parent = parent_of(tree, mention);
    node_id outer = parent_of(tree, parent);
    node_id argument = 0;

    if (type_of(tree, parent) == NODE_SUBSCRIPT && type_of(tree, outer) == NODE_CONDITIONAL &&
        nodes_read_alike(tree, mention, next_sibling(tree, parent)))
        return (struct wrapping){last_child(tree, outer), outer};
    if (is_among(attribute_name(module, parent), "hold apply left") &&
        type_of(tree, outer) == NODE_CALL && plain_arguments(&argument, &module->tree, outer, 1))
        return (struct wrapping){argument, outer};
    return (struct wrapping){0};
}

/* In the order of the source. Gives 0 if the variable is used in any other way. */
static size_t find_wrappings(struct wrapping out[MOST_MEMBERS], const struct module *module,
                             node_id statement)
{
    const struct tree *tree = &module->tree;
    size_t count = 0;

    for (node_id id = module->facts[statement + 2].next_mention;
         is_within(tree, id, parent_of(tree, statement)); id = module->facts[id].next_mention) {
        if (is_within(tree, id, statement) ||
            (count && parent_of(tree, id) == out[count - 1].outer))
            continue;
        if (count == MOST_MEMBERS || !(out[count++] = wrapping_at(module, id)).inner)
            return 0;
    }
    return count;
}

void find_written_fusions(written_list *out, const struct module *module)
{
    const struct tree *tree = &module->tree;
    struct wrapping wrappings[MOST_MEMBERS];

    if (!memmem(tree->source, tree->length, ".fuse_", strlen(".fuse_")))
        return;

    for (node_id id = ROOT; id < tree->nodes.count; id++) {
        node_id call = type_of(tree, id) == NODE_ASSIGNMENT ? second_child(tree, id) : 0;
        int pattern = find_name(callee_name(module, call), fusion_functions, PATTERN_COUNT);

        if (pattern < 0 || !(meaning_of(module, swap_package(tree, call)) & FP8SWAP) ||
            type_of(tree, id + 1) != NODE_IDENTIFIER || !is_simple_statement(module, id - 1))
            continue;

        node_id recipe = argument_of(module, call, -1, "recipe");
        size_t count = find_wrappings(wrappings, module, id - 1);
        if (count > 1 && recipe && is_recipe(module, recipe))
            list_push(out, (struct written_fusion){.statement = id - 1,
                                                   .pattern = (enum pattern)pattern,
                                                   .member_count = count,
                                                   .constant = symbol_of(module, recipe)->constant,
                                                   .recipe = read_recipe(module, recipe)});
    }
}

static void unwrap_member(struct splices *splices, const struct module *module,
                          struct wrapping wrapping)
{
    const struct tree *tree = &module->tree;
    node_id place = wrapping.outer;

    if (type_of(tree, place) == NODE_CONDITIONAL &&
        type_of(tree, parent_of(tree, place)) == NODE_PARENTHESES)
        place = parent_of(tree, place);

    const struct node *inner = node_at(tree, wrapping.inner);
    const struct node *outer = node_at(tree, wrapping.outer);
    if (!needs_brackets_at(module, wrapping.inner, place)) {
        splice_remove(splices, node_at(tree, place)->start, inner->start);
        splice_remove(splices, inner->end, node_at(tree, place)->end);
    } else {
        bool is_call = outer->type == NODE_CALL;
        splice_remove(splices, outer->start,
                      is_call ? node_at(tree, inner->parent)->start : inner->start);
    }
}

/* Its import goes with the last use, as it came with the first. */
static void remove_unused_import(struct splices *splices, const struct module *module,
                                 const written_list *written)
{
    const struct tree *tree = &module->tree;
    node_id call = second_child(tree, written->items->statement + 1);
    uint32_t symbol = module->facts[swap_package(tree, call)].symbol;
    size_t uses = 0;
    size_t imports = 0;
    node_id first = 0;

    for (node_id id = ROOT; id < tree->nodes.count; id++)
        uses += module->facts[id].symbol == symbol && !module->facts[id].is_bound;
    each_child (statement, tree, ROOT) {
        if (module->facts[package_imported_as(tree, statement)].symbol == symbol)
            first = imports++ ? first : statement;
    }

    bool is_needed = module->installs.count > 0;
    each_item (shape, &module->shapes)
        is_needed |= shape->swap != 0;
    each_item (fusion, written)
        is_needed |= fusion->constant != 0;
    if (first && !is_needed && (uses == written->count || imports > 1))
        remove_import(splices, module, first);
}

static void remove_fusion_call(struct splices *splices, node_id statement)
{
    const struct node *node = node_at(splices->tree, statement);
    const char *rest = splices->tree->source + node->end;

    splice_remove(splices, node->start, node->end + (uint32_t)strspn(rest, " \t\f\r\n;"));
}

void unfuse(struct module *base, const struct module *module, written_list *written)
{
    const struct tree *tree = &module->tree;
    struct splices splices = {.tree = tree};
    struct wrapping wrappings[MOST_MEMBERS];
    uint32_t copied = 0;

    each_item (fusion, written) {
        size_t count = find_wrappings(wrappings, module, fusion->statement);

        remove_fusion_call(&splices, fusion->statement);
        fusion->first_member = tree->length;
        for (size_t i = 0; i < count; i++) {
            unwrap_member(&splices, module, wrappings[i]);
            fusion->first_member =
                MIN(fusion->first_member, node_at(tree, wrappings[i].inner)->start);
        }
    }
    remove_unused_import(&splices, module, written);

    splices_sort(&splices);
    each_item (splice, &splices.list) {
        buffer_add(&base->unfused, tree->source + copied, splice->start - copied);
        list_push(&base->cuts, (struct cut){splice->start, splice->end,
                                            splice->end - (uint32_t)base->unfused.length});
        copied = splice->end;
    }
    buffer_add(&base->unfused, tree->source + copied, tree->length - copied);

    each_item (fusion, written)
        fusion->first_member = offset_in_source(base, fusion->first_member);
    splices_free(&splices);
}
