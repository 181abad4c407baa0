/*
 * Works out what each expression may be. A variable may be whatever any of its assignments gives,
 * in whichever order they run, so passes are repeated until nothing more is learnt.
 */
#include "algebra.h"
#include "rewrite/syntax/literals.h"
#include "swaps.h"

enum {
    MOST_PASSES = 12
};

struct inference {
    struct module *module;
    const struct tree *tree;
    struct word *words; /* one for each name */
    bool learnt;
};

static meaning value(const struct inference *inference, node_id id)
{
    return meaning_of(inference->module, id);
}

static struct word word_of(const struct inference *inference, node_id id)
{
    return inference->words[inference->module->facts[id].name];
}

static void learn(struct inference *inference, node_id target, meaning more)
{
    struct symbol *symbol = symbol_of(inference->module, target);

    if (!inference->module->facts[target].symbol)
        return;

    /* Where nothing is known, the name's convention stands in. */
    if (more & ANYTHING)
        more = (more & ~ANYTHING) | inference->words[symbol->name].guessed_from_name;

    inference->learnt |= (more & ~symbol->may_be) != 0;
    symbol->may_be |= more;
}

/* Everything below the target itself is a piece of the value. */
static void bind(struct inference *inference, node_id target, meaning whole)
{
    const struct tree *tree = inference->tree;

    learn(inference, target, whole);
    for (node_id id = target + 1; id < node_at(tree, target)->after; id++) {
        bool is_rest = type_of(tree, parent_of(tree, id)) == NODE_SPLAT;

        if (inference->module->facts[id].is_bound)
            learn(inference, id, is_rest ? COLLECTION : meaning_of_element(whole));
    }
}

static int count_children(const struct tree *tree, node_id id)
{
    int count = 0;

    each_child (child, tree, id) {
        if (type_of(tree, child) == NODE_SPLAT || node_at(tree, child)->starred)
            return -1;
        count++;
    }
    return count;
}

static void assign(struct inference *inference, node_id target, node_id source)
{
    const struct tree *tree = inference->tree;
    bool is_listed = type_of(tree, source) == NODE_BARE_TUPLE;

    if (type_of(tree, target) != NODE_PATTERNS || !is_listed ||
        count_children(tree, target) != count_children(tree, source) ||
        count_children(tree, target) < 0) {
        bind(inference, target, value(inference, source));
        return;
    }

    node_id item = first_child(tree, source);
    each_child (part, tree, target) {
        bind(inference, part, value(inference, item));
        item = next_sibling(tree, item);
    }
}

static void iterate(struct inference *inference, node_id target, node_id source)
{
    const struct tree *tree = inference->tree;
    bool counts = type_of(tree, source) == NODE_CALL && type_of(tree, target) == NODE_PATTERNS &&
                  value(inference, first_child(tree, source)) == ENUMERATE;

    if (!counts) {
        bind(inference, target, meaning_of_element(value(inference, source)));
        return;
    }

    node_id items = first_child(tree, second_child(tree, source));
    each_child (part, tree, target)
        bind(inference, part,
             part == first_child(tree, target) ? NUMBER
                                               : meaning_of_element(value(inference, items)));
}

/* Any unknown word gives up: models often annotate a tensor as a tuple of tensors. */
static meaning annotated(const struct inference *inference, node_id type)
{
    const struct tree *tree = inference->tree;
    meaning words = 0;

    for (node_id id = type; id < node_at(tree, type)->after; id++) {
        if (type_of(tree, id) == NODE_IDENTIFIER)
            words |= vocabulary_type(name_of(inference->module, id));
        else if (type_of(tree, id) == NODE_STRING)
            words |= ANYTHING;
    }

    if (!words || words & ANYTHING)
        return ANYTHING;
    return words == (COLLECTION | NUMBER) ? NUMBERS : words;
}

static meaning parameter_meaning(const struct inference *inference, node_id parameter, node_id name)
{
    const struct tree *tree = inference->tree;
    node_id type = child_of_type(tree, parameter, NODE_TYPE);
    node_id last = last_child(tree, parameter);
    meaning preset = last != type && last != name ? value(inference, last) : 0;

    if (type_of(tree, parent_of(tree, name)) == NODE_SPLAT)
        return COLLECTION;
    if (type)
        return annotated(inference, type) | (preset & SITE_CALLEES);

    /* A default of zero often stands for a tensor that was left out. */
    bool is_zero =
        node_is(tree, last, "0") || node_is(tree, last, "0.0") || node_is(tree, last, "0.");
    bool is_telling = preset && !is_zero && !(preset & ~(NUMBER | FRACTION | TEXT | NUMBERS));
    return is_telling ? preset : preset | ANYTHING;
}

static meaning follow_path(const struct inference *inference, meaning owner, node_id dotted)
{
    each_child (part, inference->tree, dotted)
        owner = vocabulary_member(owner, word_of(inference, part));
    return owner;
}

static void import(struct inference *inference, node_id statement)
{
    const struct tree *tree = inference->tree;
    node_id item = first_child(tree, statement);
    bool is_from = type_of(tree, statement) == NODE_IMPORT_FROM;
    meaning source = IMPORTABLE;

    if (is_from) {
        bool is_absolute = type_of(tree, item) == NODE_DOTTED_NAME;

        source = is_absolute ? follow_path(inference, source, item) : SOME_MODULE;
        source = source & ANYTHING ? SOME_MODULE : source;
        item = next_sibling(tree, item);
    }

    for (; item; item = next_sibling(tree, item)) {
        node_id name = imported_as(tree, item);
        bool is_aliased = type_of(tree, item) == NODE_ALIASED_IMPORT;
        meaning found = is_aliased ? follow_path(inference, source, first_child(tree, item))
                                   : vocabulary_member(source, word_of(inference, name));

        if (found & ANYTHING && !is_from)
            found = SOME_MODULE;
        if (found & ANYTHING && source == SOME_MODULE)
            found |= vocabulary_unbound(name_of(inference->module, name));
        learn(inference, name, found);

        if (type_of(tree, item) != NODE_WILDCARD || source & (SOME_MODULE | FOREIGN))
            continue;
        each_item (symbol, &inference->module->symbols)
            if (symbol->scope == 0 && symbol->declaration == DECLARED_NOWHERE)
                symbol->may_be |= vocabulary_member(source, inference->words[symbol->name]) &
                                  (SITE_CALLEES | TORCH_NN | TORCH_FUNCTIONAL | MODULE_CLASS);
    }
}

static meaning call(const struct inference *inference, node_id id)
{
    const struct tree *tree = inference->tree;
    node_id list = second_child(tree, id);
    struct arguments arguments = {0};

    if (type_of(tree, list) != NODE_ARGUMENTS)
        arguments =
            (struct arguments){.first = COLLECTION, .all = value(inference, list), .count = 1};

    each_child (argument, tree, type_of(tree, list) == NODE_ARGUMENTS ? list : 0) {
        if (type_of(tree, argument) != NODE_KEYWORD) {
            arguments.first = arguments.count++ ? arguments.first : value(inference, argument);
            arguments.all |= value(inference, argument);
        } else if (node_is(tree, first_child(tree, argument), "dtype")) {
            arguments.has_dtype = true;
            arguments.dtype = value(inference, second_child(tree, argument));
        }
    }
    return meaning_of_call(value(inference, first_child(tree, id)), &arguments);
}

static meaning display(const struct inference *inference, node_id id)
{
    meaning items = 0;

    each_child (item, inference->tree, id)
        items |= value(inference, item);

    bool is_numbers = items && !(items & ~(NUMBER | FRACTION));
    return is_numbers ? NUMBERS : COLLECTION;
}

static meaning subscript(const struct inference *inference, node_id id)
{
    meaning whole = value(inference, first_child(inference->tree, id));

    if (type_of(inference->tree, second_child(inference->tree, id)) != NODE_SLICE)
        return meaning_of_element(whole);
    return (whole & SEQUENCES) | meaning_of_element(whole & ~SEQUENCES);
}

static meaning attribute(const struct inference *inference, node_id id)
{
    const struct tree *tree = inference->tree;
    const struct symbol *symbol = symbol_of(inference->module, id);

    if (symbol->declaration == DECLARED_HERE)
        return symbol->may_be;
    return vocabulary_member(value(inference, first_child(tree, id)),
                             word_of(inference, second_child(tree, id)));
}

static meaning operate(struct inference *inference, const struct operation *operation)
{
    meaning result = meaning_of_operation(operation->symbol, value(inference, operation->left),
                                          value(inference, operation->right));

    if (operation->is_augmented)
        learn(inference, operation->left, result);
    return result;
}

/* Code asks for newer functions as `getattr(torch, "_grouped_mm", None)`. */
static meaning looked_up(const struct inference *inference, node_id id)
{
    const struct tree *tree = inference->tree;
    node_id arguments[3];

    if (!node_is(tree, first_child(tree, id), "getattr") ||
        plain_arguments(arguments, tree, id, 3) < 2)
        return 0;

    char *name = read_string(tree, arguments[1]);
    meaning member =
        !name ? 0
              : vocabulary_member(value(inference, arguments[0]) & (TORCH | TORCH_FUNCTIONAL),
                                  vocabulary_word(name));

    free(name);
    return member & NEWER_CALLEES;
}

static meaning evaluate_call(struct inference *inference, node_id id)
{
    struct operation operation = operation_at(inference->module, id);
    node_id wrapped = unwrap(inference->module, id);

    if (operation.symbol[0])
        return operate(inference, &operation);
    return wrapped != id ? value(inference, wrapped)
                         : call(inference, id) | looked_up(inference, id);
}

static meaning evaluate(struct inference *inference, node_id id)
{
    const struct tree *tree = inference->tree;
    node_id first = first_child(tree, id);
    struct operation operation;

    switch (type_of(tree, id)) {
    case NODE_IDENTIFIER:
        return symbol_of(inference->module, id)->may_be;
    case NODE_ATTRIBUTE:
        return attribute(inference, id);
    case NODE_CALL:
        return evaluate_call(inference, id);
    case NODE_SUBSCRIPT:
        return subscript(inference, id);
    case NODE_BINARY:
    case NODE_AUGMENTED:
        operation = operation_at(inference->module, id);
        return operate(inference, &operation);
    case NODE_INTEGER:
        return NUMBER;
    case NODE_FLOAT:
        return FRACTION;
    case NODE_NONE:
        return 0;
    case NODE_STRING:
    case NODE_STRINGS:
        return TEXT;
    case NODE_DISPLAY:
    case NODE_BARE_TUPLE:
        return display(inference, id);
    case NODE_COMPREHENSION:
        return value(inference, first) & ~NUMBER ? COLLECTION : NUMBERS;
    case NODE_COMPARISON:
        return INDICES;
    case NODE_PARENTHESES:
    case NODE_UNARY:
        return value(inference, first);
    case NODE_BOOLEAN:
    case NODE_CONDITIONAL:
        return value(inference, first) | value(inference, last_child(tree, id));
    case NODE_ASSIGNMENT:
    case NODE_WALRUS:
        return value(inference, last_child(tree, id));
    default:
        return ANYTHING;
    }
}

static void define(struct inference *inference, node_id id)
{
    const struct tree *tree = inference->tree;
    node_id first = first_child(tree, id);
    meaning bases = 0;

    switch (type_of(tree, id)) {
    case NODE_ASSIGNMENT:
    case NODE_WALRUS:
        if (type_of(tree, last_child(tree, id)) != NODE_TYPE)
            assign(inference, first, last_child(tree, id));
        break;
    case NODE_IMPORT:
    case NODE_IMPORT_FROM:
        import(inference, id);
        break;
    case NODE_PARAMETERS:
        each_child (parameter, tree, id) {
            node_id name = parameter_name(tree, parameter);
            learn(inference, name, name ? parameter_meaning(inference, parameter, name) : 0);
        }
        break;
    case NODE_CLASS:
        each_child (base, tree, child_of_type(tree, id, NODE_ARGUMENTS))
            bases |= value(inference, base) & (MODULE_CLASS | CONTAINER_CLASS | AUTOGRAD_CLASS);
        learn(inference, first, bases | ANYTHING);
        break;
    case NODE_FUNCTION:
        learn(inference, first, ANYTHING);
        break;
    case NODE_AS_TARGET:
    case NODE_CASE_PATTERN:
        bind(inference, id, ANYTHING);
        break;
    default:
        break;
    }

    /* A loop's variable is bound as soon as its source is known, ahead of the body. */
    node_id parent = parent_of(tree, id);
    if (type_of(tree, parent) == NODE_FOR && second_child(tree, parent) == id)
        iterate(inference, first_child(tree, parent), id);
}

static void pass(struct inference *inference)
{
    inference->learnt = false;
    each_item (id, &inference->tree->bottom_up) {
        inference->module->facts[*id].may_be = evaluate(inference, *id);
        define(inference, *id);
    }
}

/* Returns whether any variable was still empty: one that is only ever None, for instance. */
static bool fill_gaps(struct inference *inference)
{
    bool found = false;

    each_item (symbol, &inference->module->symbols) {
        if (symbol->declaration == DECLARED_HERE && !symbol->may_be) {
            symbol->may_be = ANYTHING;
            found = true;
        }
    }
    return found;
}

void infer_meanings(struct module *module)
{
    struct inference inference = {module, &module->tree, NULL, false};

    inference.words = allocate(module->names.keys.count, sizeof *inference.words);
    for (uint32_t name = 0; name < module->names.keys.count; name++)
        inference.words[name] = vocabulary_word(table_key(&module->names, name));

    each_item (symbol, &module->symbols) {
        if (symbol->name && symbol->scope == 0 && symbol->declaration == DECLARED_NOWHERE) {
            symbol->may_be = vocabulary_unbound(table_key(&module->names, symbol->name));
            if (!symbol->may_be)
                symbol->may_be = vocabulary_member(BUILTINS, inference.words[symbol->name]);
        }
    }

    int passes = 0;
    do
        pass(&inference);
    while ((inference.learnt || fill_gaps(&inference)) && ++passes < MOST_PASSES);

    /* Too long a chain to follow: stop trusting anything to be plain. */
    if (passes == MOST_PASSES) {
        each_item (symbol, &module->symbols)
            symbol->may_be |=
                symbol->may_be & (NUMBER | FRACTION | SEQUENCES | INDICES) ? ANYTHING : 0;
        pass(&inference);
    }
    free(inference.words);
}
