#include "wrappers.h"

#include "base/text.h"
#include "expressions.h"

const struct wrapper_names wrapper_names[WRAPPER_COUNT] = {
    [WRAPPER_MATMUL] = {"Matmul", "torch_matmul_", "matmul"},
    [WRAPPER_BMM] = {"BatchMatmul", "torch_bmm_", "matmul"},
    [WRAPPER_ADD] = {"EltwiseAdd", "torch_add_", "add"},
};

/* The last statement at the top of the constructor that calls some `.__init__`. */
static node_id find_super_call(const struct tree *tree, node_id constructor)
{
    node_id found = 0;

    each_child (statement, tree, last_child(tree, constructor)) {
        node_id call = first_child(tree, statement);
        node_id callee = first_child(tree, call);

        if (type_of(tree, statement) == NODE_EXPRESSION_STATEMENT &&
            type_of(tree, call) == NODE_CALL && type_of(tree, callee) == NODE_ATTRIBUTE &&
            node_is(tree, second_child(tree, callee), "__init__"))
            found = statement;
    }
    return found;
}

static bool goes_through_children(const struct module *module, uint32_t scope)
{
    const struct tree *tree = &module->tree;
    node_id class = module->scopes.items[scope].node;

    for (node_id id = class; id < node_at(tree, class)->after; id++) {
        if (symbol_of(module, id)->instance_of != scope)
            continue;

        node_id parent = parent_of(tree, id);
        if (type_of(tree, parent) == NODE_FOR || type_of(tree, parent) == NODE_SUBSCRIPT ||
            is_among(attribute_name(module, parent), "children named_children _modules"))
            return true;
    }
    return false;
}

static bool is_dataclass(const struct tree *tree, node_id class)
{
    node_id outer = parent_of(tree, class);

    for (node_id id = outer; type_of(tree, outer) == NODE_DECORATED && id < class; id++)
        if (node_is(tree, id, "dataclass"))
            return true;
    return false;
}

static struct host examine_class(const struct module *module, uint32_t scope)
{
    const struct tree *tree = &module->tree;
    node_id class = module->scopes.items[scope].node;
    node_id bases = child_of_type(tree, class, NODE_ARGUMENTS);
    meaning kind = meaning_of(module, first_child(tree, class));
    struct host host = {.scope = scope,
                        .constructor = find_method(module, scope, "__init__"),
                        .forward = find_method(module, scope, "forward"),
                        .has_plain_bases = true};

    host.super_call = find_super_call(tree, host.constructor);
    each_child (base, tree, bases)
        host.has_plain_bases &= meaning_of(module, base) == MODULE_CLASS;

    /* A base from another file cannot be seen, but a `forward` is a good sign of a module. */
    bool is_module = kind & MODULE_CLASS || (first_child(tree, bases) && host.forward);
    if (!is_module || kind & AUTOGRAD_CLASS)
        host.obstacle = OBSTACLE_NO_SELF;
    else if (kind & CONTAINER_CLASS || goes_through_children(module, scope))
        host.obstacle = OBSTACLE_CHILDREN;
    else if (is_dataclass(tree, class) || (host.constructor && !host.super_call))
        host.obstacle = OBSTACLE_CONSTRUCTOR;
    return host;
}

/* The target of `+=` is written twice, which is only safe if no call can come between the two. */
static bool is_repeatable(const struct tree *tree, node_id statement)
{
    node_id target = first_child(tree, statement);
    bool is_simple = type_of(tree, target) == NODE_ATTRIBUTE &&
                     type_of(tree, first_child(tree, target)) == NODE_IDENTIFIER;

    for (node_id id = target; id < node_at(tree, statement)->after; id++) {
        enum node_type type = type_of(tree, id);
        bool in_target = id < node_at(tree, target)->after;

        if (type == NODE_WALRUS || (type == NODE_CALL && !is_simple) || type == NODE_AWAIT ||
            type == NODE_YIELD || (type == NODE_BINARY && in_target))
            return false;
    }
    return type_of(tree, second_child(tree, statement)) != NODE_BARE_TUPLE;
}

static enum obstacle choose_wrapper(enum wrapper *out, const struct module *module,
                                    const struct shape *shape)
{
    const struct tree *tree = &module->tree;
    enum node_type type = type_of(tree, shape->node);
    meaning callee = meaning_of(module, first_child(tree, shape->node));

    *out = shape->kind == KIND_ADD ? WRAPPER_ADD : WRAPPER_MATMUL;
    if (shape->form == FORM_FUSION || shape->form == FORM_BASE)
        return OBSTACLE_NO_WRAPPER;
    if (shape->swap)
        return OBSTACLE_SWAPPED;

    if (type == NODE_CALL) {
        *out = callee == BMM ? WRAPPER_BMM : *out;
        bool is_exact = callee == MATMUL || callee == BMM || callee == ADD;
        node_id operands[2];
        bool fits = is_exact && plain_arguments(operands, &module->tree, shape->node, 2) == 2;

        return fits ? OBSTACLE_NONE : OBSTACLE_NO_WRAPPER;
    }

    /* Matmul calls torch.matmul, so unlike `@` it takes only tensors. */
    if (shape->kind == KIND_MATMUL && (type == NODE_AUGMENTED || !shape->is_likely))
        return OBSTACLE_NO_WRAPPER;
    if (shape->form == FORM_TARGET && !is_repeatable(tree, shape->node))
        return OBSTACLE_TARGET;
    return OBSTACLE_NONE;
}

static bool mentions(const struct module *module, node_id function, node_id name)
{
    const struct tree *tree = &module->tree;

    for (node_id id = function; id < node_at(tree, function)->after; id++)
        if (type_of(tree, id) == NODE_ATTRIBUTE && module->facts[id].symbol &&
            symbol_of(module, id)->name == module->facts[name].name)
            return true;
    return false;
}

static bool may_run_early(const struct module *module, const struct host *host, node_id method,
                          node_id site)
{
    node_id name = first_child(&module->tree, method);

    if (method == host->constructor)
        return site < node_at(&module->tree, host->super_call)->after;
    if (method == host->forward)
        return false;

    for (node_id id = host->constructor; id && id < node_at(&module->tree, host->super_call)->after;
         id++)
        if (module->facts[id].name == module->facts[name].name)
            return true;
    return starts_with(name_of(module, name), "__") ||
           !(host->has_plain_bases || mentions(module, host->forward, name));
}

/* If this is the callee of `f(self, ...)`, the class of `self` becomes a host. */
static void add_caller(struct placement *placement, const struct module *module, node_id callee)
{
    node_id call = parent_of(&module->tree, callee);

    if (type_of(&module->tree, call) != NODE_CALL || callee != call + 1)
        return;

    uint32_t class =
        symbol_of(module, argument_of(module, call, 0, name_of(module, placement->self)))
            ->instance_of;
    each_item (host, &placement->hosts)
        if (host->scope == class)
            return;
    if (class)
        list_push(&placement->hosts, examine_class(module, class));
}

/* A function is called by its name, or as in `attend = choose(name, function); attend(self, ...)`.
 */
static void find_callers(struct placement *placement, const struct module *module, node_id function)
{
    const struct tree *tree = &module->tree;

    each_mention (id, module, symbol_of(module, function + 1)) {
        node_id user = user_of(tree, id);

        add_caller(placement, module, id);
        if ((type_of(tree, user) == NODE_CALL && id != user + 1) ||
            type_of(tree, user) == NODE_CONDITIONAL)
            user = parent_of(tree, user);
        if (type_of(tree, user) == NODE_ASSIGNMENT)
            each_mention (alias, module, symbol_of(module, user + 1))
                add_caller(placement, module, alias);
    }
}

static void find_hosts(struct placement *placement, const struct module *module, uint32_t function)
{
    uint32_t owner = placement->is_handed ? function : module->scopes.items[function].parent;

    if (placement->owner == owner)
        return;

    placement->owner = owner;
    placement->hosts.count = 0;
    if (placement->is_handed)
        find_callers(placement, module, module->scopes.items[function].node);
    else
        list_push(&placement->hosts, examine_class(module, owner));
}

static bool is_builtin(const struct module *module, uint32_t scope, const char *name)
{
    return module->symbols.items[look_up(module, scope, name)].declaration == DECLARED_NOWHERE;
}

enum obstacle place_wrapper(struct placement *placement, const struct module *module,
                            const struct shape *shape)
{
    const struct tree *tree = &module->tree;
    const struct scope *scopes = module->scopes.items;
    uint32_t inner = module->facts[shape->node].scope;
    uint32_t function = inner;

    enum obstacle obstacle = choose_wrapper(&placement->wrapper, module, shape);
    if (obstacle)
        return obstacle;

    while (scopes[function].parent && scopes[scopes[function].parent].type != SCOPE_CLASS)
        function = scopes[function].parent;

    node_id parameters = child_of_type(tree, scopes[function].node, NODE_PARAMETERS);
    placement->self = parameter_name(tree, first_child(tree, parameters));
    placement->is_handed = !scopes[function].parent;

    const struct symbol *symbol = symbol_of(module, placement->self);
    bool is_usable = placement->is_handed ? scopes[function].type == SCOPE_FUNCTION &&
                                                is_builtin(module, inner, "getattr")
                                          : symbol->instance_of != 0;
    if (!is_usable || symbol->binding_count != 1 ||
        look_up(module, inner, name_of(module, placement->self)) !=
            module->facts[placement->self].symbol)
        return OBSTACLE_NO_SELF;

    find_hosts(placement, module, function);
    each_item (host, &placement->hosts) {
        if (host->obstacle)
            return host->obstacle;
        if (!placement->is_handed &&
            may_run_early(module, host, scopes[function].node, shape->node))
            return OBSTACLE_EARLY;
    }
    return placement->hosts.count ? OBSTACLE_NONE : OBSTACLE_NO_SELF;
}

uint32_t count_wrappers(const struct module *module)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < module->names.keys.count; i++) {
        const char *name = table_key(&module->names, i);

        for (int wrapper = 0; wrapper < WRAPPER_COUNT; wrapper++) {
            const char *prefix = wrapper_names[wrapper].attribute;
            if (!starts_with(name, prefix))
                continue;

            char *end = NULL;
            unsigned long number = strtoul(name + strlen(prefix), &end, 10);
            if (end != name + strlen(prefix) && number < INT32_MAX)
                count = MAX(count, (uint32_t)number + 1);
        }
    }
    return count;
}
