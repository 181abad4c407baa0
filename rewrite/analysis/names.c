/* Python's scoping rules: finds the symbol that each identifier and each `self.name` refers to. */
#include "module.h"

struct symbol_key {
    uint32_t scope;
    uint32_t name;
    uint32_t is_attribute;
};

static uint32_t add_symbol(struct module *module, struct symbol_key key)
{
    uint32_t number = table_add(&module->symbol_keys, &key, sizeof key);

    if (number == module->symbols.count)
        list_push(&module->symbols, (struct symbol){.name = key.name, .scope = key.scope});
    return number;
}

static uint32_t add_scope(struct module *module, enum scope_type type, node_id node)
{
    list_push(&module->scopes, (struct scope){type, module->facts[node].scope, node});
    return (uint32_t)module->scopes.count - 1;
}

node_id imported_as(const struct tree *tree, node_id item)
{
    if (type_of(tree, item) == NODE_ALIASED_IMPORT)
        return second_child(tree, item);
    return type_of(tree, item) == NODE_DOTTED_NAME ? first_child(tree, item) : 0;
}

node_id parameter_name(const struct tree *tree, node_id parameter)
{
    while (type_of(tree, parameter) == NODE_PARAMETER || type_of(tree, parameter) == NODE_SPLAT)
        parameter = first_child(tree, parameter);
    return type_of(tree, parameter) == NODE_IDENTIFIER ? parameter : 0;
}

/* A def's defaults, annotations and decorators belong to the scope around it. */
static void open_scope(struct module *module, node_id id, enum scope_type type)
{
    const struct tree *tree = &module->tree;
    uint32_t inner = add_scope(module, type, id);

    if (type == SCOPE_COMPREHENSION) {
        each_child (child, tree, id)
            module->facts[child].scope = inner;
        return;
    }

    module->facts[last_child(tree, id)].scope = inner;
    each_child (parameter, tree, child_of_type(tree, id, NODE_PARAMETERS)) {
        node_id name = parameter_name(tree, parameter);

        module->facts[name].scope = inner;
        module->facts[name].is_bound = true;
    }
    module->facts[0] = (struct fact){0};
}

static bool is_capture(const struct tree *tree, node_id id)
{
    node_id parent = parent_of(tree, id);

    return type_of(tree, parent) == NODE_DOTTED_NAME && first_child(tree, parent) == id &&
           !next_sibling(tree, id) && type_of(tree, parent_of(tree, parent)) == NODE_CASE_PATTERN;
}

static bool is_target(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    node_id parent = parent_of(tree, id);

    switch (type_of(tree, parent)) {
    case NODE_ASSIGNMENT:
    case NODE_FOR:
    case NODE_WALRUS:
    case NODE_FUNCTION:
    case NODE_CLASS:
        return first_child(tree, parent) == id;
    case NODE_AUGMENTED:
        return first_child(tree, parent) == id && type_of(tree, id) == NODE_IDENTIFIER;
    case NODE_AS_TARGET:
        return true;
    case NODE_PATTERNS:
    case NODE_SPLAT:
    case NODE_DISPLAY:
    case NODE_PARENTHESES:
        return module->facts[parent].is_bound;
    default:
        return is_capture(tree, id);
    }
}

static void mark_imports(struct module *module, node_id statement)
{
    const struct tree *tree = &module->tree;
    bool names_source = type_of(tree, statement) == NODE_IMPORT_FROM;

    each_child (item, tree, statement)
        if (imported_as(tree, item) && !(names_source && item == first_child(tree, statement)))
            module->facts[imported_as(tree, item)].is_bound = true;
}

static void declare(struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    const struct node *node = node_at(tree, id);
    struct fact *fact = &module->facts[id];
    enum node_type parent = type_of(tree, node->parent);

    fact->name = table_add(&module->names, tree->source + node->start, node->end - node->start);
    if (!fact->is_bound && parent != NODE_GLOBAL && parent != NODE_NONLOCAL)
        return;

    while (parent == NODE_WALRUS && module->scopes.items[fact->scope].type == SCOPE_COMPREHENSION)
        fact->scope = module->scopes.items[fact->scope].parent;

    fact->symbol = add_symbol(module, (struct symbol_key){fact->scope, fact->name, false});
    struct symbol *symbol = symbol_of(module, id);

    if (parent == NODE_GLOBAL && fact->scope != 0)
        symbol->declaration = DECLARED_GLOBAL;
    else if (parent == NODE_NONLOCAL)
        symbol->declaration = DECLARED_NONLOCAL;
    else if (symbol->declaration == DECLARED_NOWHERE)
        symbol->declaration = DECLARED_HERE;
}

static void find_declarations(struct module *module)
{
    const struct tree *tree = &module->tree;

    for (node_id id = ROOT; id < tree->nodes.count; id++) {
        struct fact *fact = &module->facts[id];

        if (fact->scope == 0)
            fact->scope = module->facts[parent_of(tree, id)].scope;
        fact->is_bound |= is_target(module, id);

        switch (type_of(tree, id)) {
        case NODE_IDENTIFIER:
            declare(module, id);
            break;
        case NODE_FUNCTION:
            open_scope(module, id, SCOPE_FUNCTION);
            break;
        case NODE_LAMBDA:
            open_scope(module, id, SCOPE_LAMBDA);
            break;
        case NODE_CLASS:
            open_scope(module, id, SCOPE_CLASS);
            break;
        case NODE_COMPREHENSION:
            open_scope(module, id, SCOPE_COMPREHENSION);
            break;
        case NODE_IMPORT:
        case NODE_IMPORT_FROM:
            mark_imports(module, id);
            break;
        default:
            break;
        }
    }
}

static uint32_t find_symbol(const struct module *module, uint32_t scope, uint32_t name)
{
    for (uint32_t at = scope;; at = module->scopes.items[at].parent) {
        struct symbol_key key = {at, name, false};
        bool is_visible = at == scope || module->scopes.items[at].type != SCOPE_CLASS;
        uint32_t found =
            is_visible ? table_find(&module->symbol_keys, &key, sizeof key) : TABLE_ABSENT;

        if (at == 0)
            return found == TABLE_ABSENT ? 0 : found;
        if (found == TABLE_ABSENT)
            continue;

        if (module->symbols.items[found].declaration == DECLARED_HERE)
            return found;
        if (module->symbols.items[found].declaration == DECLARED_GLOBAL) {
            key.scope = 0;
            found = table_find(&module->symbol_keys, &key, sizeof key);
            return found == TABLE_ABSENT ? 0 : found;
        }
    }
}

uint32_t look_up(const struct module *module, uint32_t scope, const char *name)
{
    return find_symbol(module, scope, table_find(&module->names, name, strlen(name)));
}

node_id find_method(const struct module *module, uint32_t scope, const char *name)
{
    const struct symbol *symbol = &module->symbols.items[look_up(module, scope, name)];

    return symbol->scope == scope ? symbol->definition : 0;
}

/* False for the name after a dot, before the = of a keyword, or in an import's path. */
static bool is_variable(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    node_id parent = parent_of(tree, id);

    switch (type_of(tree, parent)) {
    case NODE_ATTRIBUTE:
        return first_child(tree, parent) == id;
    case NODE_KEYWORD:
        return first_child(tree, parent) != id;
    case NODE_DOTTED_NAME:
        return module->facts[id].is_bound;
    default:
        return true;
    }
}

static bool has_decorator(const struct tree *tree, node_id definition, const char *name)
{
    if (type_of(tree, parent_of(tree, definition)) != NODE_DECORATED)
        return false;

    each_child (decorator, tree, parent_of(tree, definition))
        if (decorator != definition && node_is(tree, first_child(tree, decorator), name))
            return true;
    return false;
}

static void mark_self(struct module *module, node_id function)
{
    const struct tree *tree = &module->tree;
    uint32_t owner = module->facts[function].scope;
    node_id first = first_child(tree, child_of_type(tree, function, NODE_PARAMETERS));
    node_id name = parameter_name(tree, first);

    if (module->scopes.items[owner].type == SCOPE_CLASS && name &&
        type_of(tree, parent_of(tree, name)) != NODE_SPLAT &&
        !has_decorator(tree, function, "staticmethod") &&
        !has_decorator(tree, function, "classmethod"))
        symbol_of(module, name)->instance_of = owner;
}

static void note_binding(struct module *module, node_id id)
{
    struct symbol *symbol = symbol_of(module, id);
    node_id parent = parent_of(&module->tree, id);
    enum node_type type = type_of(&module->tree, parent);

    symbol->declaration = DECLARED_HERE;
    symbol->binding_count++;
    if (type == NODE_FUNCTION || type == NODE_CLASS)
        symbol->definition = parent;
}

static void note_mention(struct module *module, node_id id)
{
    struct symbol *symbol = symbol_of(module, id);
    struct fact *last = &module->facts[symbol->last_mention];

    module->facts[id].previous_binding =
        last->is_bound ? symbol->last_mention : last->previous_binding;
    if (symbol->last_mention)
        last->next_mention = id;
    else
        symbol->first_mention = id;
    symbol->last_mention = id;
}

static void link_references(struct module *module)
{
    const struct tree *tree = &module->tree;

    each_item (scope, &module->scopes)
        if (scope->type == SCOPE_FUNCTION)
            mark_self(module, scope->node);

    each_item (item, &tree->bottom_up) {
        node_id id = *item;
        struct fact *fact = &module->facts[id];

        if (type_of(tree, id) == NODE_IDENTIFIER && is_variable(module, id)) {
            fact->symbol = find_symbol(module, fact->scope, fact->name);
            if (!fact->symbol)
                fact->symbol = add_symbol(module, (struct symbol_key){0, fact->name, false});
        } else if (type_of(tree, id) == NODE_ATTRIBUTE) {
            uint32_t owner = symbol_of(module, first_child(tree, id))->instance_of;
            uint32_t name = module->facts[second_child(tree, id)].name;

            if (owner)
                fact->symbol = add_symbol(module, (struct symbol_key){owner, name, true});
        }

        if (fact->symbol)
            note_mention(module, id);
        if (fact->symbol && fact->is_bound)
            note_binding(module, id);
    }
}

void resolve_names(struct module *module)
{
    /* Number 0 of each kind stands for "none", or for the module. */
    table_add(&module->names, "", 0);
    add_symbol(module, (struct symbol_key){0});
    add_scope(module, SCOPE_MODULE, ROOT);

    find_declarations(module);
    link_references(module);
}
