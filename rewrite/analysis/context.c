/* Hands down from each node to its children what surrounds them. */
#include "swaps.h"

static void mark_compiled(struct module *module, node_list *pending, node_id definition)
{
    if (definition && !(module->facts[definition].context & IN_COMPILED)) {
        module->facts[definition].context |= IN_COMPILED;
        list_push(pending, definition);
    }
}

/* TorchScript also compiles whatever a scripted function calls. */
static void find_compiled(struct module *module)
{
    const struct tree *tree = &module->tree;
    node_list pending = {0};

    for (node_id id = ROOT; id < tree->nodes.count; id++) {
        if (!(meaning_of(module, first_child(tree, id)) & COMPILER))
            continue;

        if (type_of(tree, id) == NODE_DECORATOR) {
            mark_compiled(module, &pending, last_child(tree, parent_of(tree, id)));
        } else if (type_of(tree, id) == NODE_CALL) {
            node_id argument = first_child(tree, second_child(tree, id));

            if (type_of(tree, argument) == NODE_CALL)
                argument = first_child(tree, argument);
            mark_compiled(module, &pending, symbol_of(module, argument)->definition);
        }
    }

    while (pending.count) {
        node_id definition = pending.items[--pending.count];
        node_id body = last_child(tree, definition);

        for (node_id id = body; id < node_at(tree, body)->after; id++)
            mark_compiled(module, &pending, symbol_of(module, id)->definition);
    }
    free(pending.items);
}

static unsigned quotes_taken(const struct tree *tree, node_id string)
{
    const char *text = tree->source + node_at(tree, string)->start;
    const char *quote = text + strcspn(text, "\"'");

    if (!*quote || (quote[1] == *quote && quote[2] == *quote))
        return 0;
    return *quote == '"' ? IN_DOUBLE_QUOTES : IN_SINGLE_QUOTES;
}

/* The grammar takes `type(self).total = a + b` for a type alias. */
static bool is_annotation(const struct tree *tree, node_id type)
{
    node_id statement = parent_of(tree, type);

    return type_of(tree, statement) != NODE_TYPE_ALIAS ||
           tree->source[node_at(tree, first_child(tree, statement))->start] != '(';
}

static bool is_swap(const struct module *module, node_id call)
{
    return type_of(&module->tree, call) == NODE_CALL &&
           (unwrap(module, call) != call || operation_at(module, call).symbol[0]);
}

/* The context that a node adds for everything inside it. */
static unsigned context_within(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;

    switch (type_of(tree, id)) {
    case NODE_TYPE:
        return is_annotation(tree, id) ? IN_ANNOTATION : 0;
    case NODE_STRING:
        return quotes_taken(tree, id);
    case NODE_INTERPOLATION:
        return IN_BRACKETS | (*token_after(tree, first_child(tree, id)) == '=' ? IN_ECHO : 0);
    case NODE_ARGUMENTS:
        return is_swap(module, parent_of(tree, id)) ? 0 : IN_BRACKETS;
    case NODE_PARENTHESES:
    case NODE_DISPLAY:
    case NODE_COMPREHENSION:
    case NODE_PARAMETERS:
        return IN_BRACKETS;
    default:
        return 0;
    }
}

/* Counts the same whether or not a site is swapped yet, so that a patch changes no status. */
static bool nests(const struct module *module, node_id id, const struct operation *operation)
{
    switch (type_of(&module->tree, id)) {
    case NODE_CALL:
        return unwrap(module, id) == id;
    case NODE_BINARY:
    case NODE_AUGMENTED:
        return operation->symbol[0] == '+' || operation->symbol[0] == '@';
    case NODE_PARENTHESES:
    case NODE_DISPLAY:
    case NODE_COMPREHENSION:
    case NODE_SUBSCRIPT:
    case NODE_INTERPOLATION:
        return true;
    default:
        return false;
    }
}

static void use_as_plain(struct module *module, node_id id)
{
    module->facts[id].context |= id ? USED_AS_PLAIN : 0;
}

/* An index, a size, or what is joined to a string is no floating tensor; nor are its terms. */
static void hand_down_use(struct module *module, node_id id, const struct operation *operation)
{
    const struct tree *tree = &module->tree;
    enum node_type type = type_of(tree, id);
    meaning value = meaning_of(module, id);
    bool is_plain_here = module->facts[id].context & USED_AS_PLAIN;

    if (operation->symbol[0]) {
        bool joins = operation->symbol[0] == '+' && value && !(value & ~SEQUENCES);

        if (joins || (is_plain_here && operation->symbol[0] != '%')) {
            use_as_plain(module, operation->left);
            use_as_plain(module, operation->right);
        }
    } else if (type == NODE_SUBSCRIPT) {
        for (node_id index = second_child(tree, id); index; index = next_sibling(tree, index)) {
            module->facts[index].context |= IN_BRACKETS;
            use_as_plain(module, index);
        }
    } else if (type == NODE_CALL && meaning_of(module, first_child(tree, id)) & TAKES_SIZES) {
        each_child (argument, tree, second_child(tree, id))
            use_as_plain(module, argument);
    } else if (is_plain_here &&
               (type == NODE_SLICE || type == NODE_PARENTHESES || type == NODE_UNARY)) {
        each_child (child, tree, id)
            use_as_plain(module, child);
    }
}

/* A variable that is an index may later be what was looked up, as in `x = table[x]`. */
static void mark_counter(struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    struct symbol *symbol = symbol_of(module, id);
    bool is_index = type_of(tree, parent_of(tree, id)) == NODE_SUBSCRIPT;

    if (module->facts[id].symbol && module->facts[id].context & USED_AS_PLAIN)
        symbol->is_counter |= !is_index || symbol->binding_count == 1;
}

void mark_contexts(struct module *module)
{
    const struct tree *tree = &module->tree;

    find_compiled(module);

    for (node_id id = ROOT; id < tree->nodes.count; id++) {
        struct fact *fact = &module->facts[id];
        bool is_error = type_of(tree, id) == NODE_ERROR;

        fact->context |= is_error || node_at(tree, id)->broken ? IN_ERROR : 0;
        mark_counter(module, id);
        if (!first_child(tree, id))
            continue;

        struct operation operation = operation_at(module, id);
        unsigned inherited = (fact->context & ~USED_AS_PLAIN) | context_within(module, id);
        unsigned depth = fact->depth + nests(module, id, &operation);

        /* The statements of a block are judged one by one. */
        if (type_of(tree, id) == NODE_BLOCK)
            inherited &= ~IN_ERROR;

        each_child (child, tree, id) {
            module->facts[child].context |= inherited;
            module->facts[child].depth = (uint16_t)MIN(depth, UINT16_MAX);
        }
        hand_down_use(module, id, &operation);
    }
}
