#include "dataflow.h"

enum {
    MOST_MENTIONS = 64, /* of one variable, that are looked at */
    MOST_STEPS = 200,
};

static const char casts[] = "float double half bfloat16 long int to type type_as contiguous clone "
                            "detach cpu cuda";
static const char views[] =
    "view reshape flatten unflatten squeeze unsqueeze transpose permute t "
    "expand expand_as repeat repeat_interleave tile flip unbind chunk split";
static const char elementwise[] = "cat concat stack where clamp tanh softplus sqrt abs dropout";

/* The assignment that binds a target, alone or among others; or 0. */
static node_id assignment_of(const struct tree *tree, node_id target)
{
    node_id parent = parent_of(tree, target);

    while (type_of(tree, parent) == NODE_PATTERNS)
        parent = parent_of(tree, parent);

    enum node_type type = type_of(tree, parent);
    return type == NODE_ASSIGNMENT || type == NODE_AUGMENTED || type == NODE_WALRUS ? parent : 0;
}

/* The place that last bound a variable before this mention, or the first for `self.name`; or 0. */
static node_id last_binding_of(const struct module *module, node_id mention)
{
    const struct tree *tree = &module->tree;
    bool is_attribute = type_of(tree, mention) == NODE_ATTRIBUTE;
    node_id id = is_attribute ? symbol_of(module, mention)->first_mention
                              : module->facts[mention].previous_binding;

    for (int count = 0; id && count < MOST_MENTIONS; count++) {
        if (module->facts[id].is_bound && !is_within(tree, mention, assignment_of(tree, id)))
            return id;
        id = is_attribute ? module->facts[id].next_mention : module->facts[id].previous_binding;
    }
    return 0;
}

node_id value_given(const struct module *module, node_id mention)
{
    const struct tree *tree = &module->tree;
    node_id target = last_binding_of(module, mention);
    node_id assignment = assignment_of(tree, target);
    node_id value = last_child(tree, assignment);

    if (type_of(tree, assignment) == NODE_AUGMENTED)
        return assignment;
    if (type_of(tree, value) != NODE_BARE_TUPLE || parent_of(tree, target) == assignment)
        return value;

    value = first_child(tree, value);
    each_child (part, tree, parent_of(tree, target)) {
        if (part == target)
            break;
        value = next_sibling(tree, value);
    }
    return value;
}

node_id same_tensor(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;

    if (type_of(tree, id) == NODE_PARENTHESES)
        return first_child(tree, id);
    if (module->facts[id].symbol)
        return value_given(module, id);
    return is_among(callee_name(module, id), casts) ? receiver_of(module, id) : 0;
}

node_id same_numbers(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;

    if (type_of(tree, id) == NODE_SUBSCRIPT || is_among(attribute_name(module, id), "T mT data"))
        return unwrap(module, first_child(tree, id));
    if (!is_among(callee_name(module, id), views))
        return same_tensor(module, id);
    return receiver_of(module, id) ? receiver_of(module, id) : argument_of(module, id, 0, "input");
}

struct walk {
    const struct module *module;
    node_list *consumers;
    node_list pending; /* expressions that hold the value */
};

/* The reads of a variable, up to a binding that surely comes after this one. */
static void follow_variable(struct walk *walk, node_id target)
{
    const struct module *module = walk->module;
    const struct tree *tree = &module->tree;
    node_id assignment = assignment_of(tree, target);
    node_id end = (node_id)tree->nodes.count;
    node_id id = module->facts[target].next_mention;

    list_push(walk->consumers, target);
    for (int count = 0; id && id < end && count < MOST_MENTIONS; count++) {
        node_id rebinding = module->facts[id].is_bound ? assignment_of(tree, id) : 0;

        if (rebinding && is_within(tree, target, parent_of(tree, parent_of(tree, rebinding))))
            end = node_at(tree, rebinding)->after;
        if (!is_within(tree, id, assignment) &&
            (!module->facts[id].is_bound || type_of(tree, rebinding) == NODE_AUGMENTED))
            list_push(&walk->pending, id);
        id = module->facts[id].next_mention;
    }
}

static void follow_targets(struct walk *walk, node_id assignment)
{
    const struct tree *tree = &walk->module->tree;
    node_id targets = first_child(tree, assignment);

    for (node_id id = targets; id < node_at(tree, targets)->after; id++)
        if (type_of(tree, id) == NODE_IDENTIFIER && walk->module->facts[id].is_bound)
            follow_variable(walk, id);
}

/* The parameter that an argument becomes, if the callee is a function or a method of this file. */
static node_id parameter_for(const struct module *module, node_id call, node_id argument)
{
    const struct tree *tree = &module->tree;
    uint32_t class = symbol_of(module, receiver_of(module, call))->instance_of;
    node_id function = class ? find_method(module, class, callee_name(module, call))
                             : symbol_of(module, first_child(tree, call))->definition;
    int position = class ? -1 : 0;

    each_child (parameter, tree, child_of_type(tree, function, NODE_PARAMETERS)) {
        node_id name = parameter_name(tree, parameter);

        if (argument_of(module, call, position++, name_of(module, name)) == argument)
            return name;
    }
    return 0;
}

static void follow_call(struct walk *walk, node_id call, node_id id)
{
    const struct module *module = walk->module;
    const char *name = callee_name(module, call);
    node_id callee = first_child(&module->tree, call);
    meaning kind = meaning_of(module, callee);

    list_push(walk->consumers, call);
    if (kind & SITE_CALLEES && !(kind & (ADD | ADD_IN_PLACE)))
        return;

    if (is_within(&module->tree, id, callee) || is_among(name, elementwise) ||
        has_part(name, "softmax sigmoid score") ||
        (is_among(name, views) && !receiver_of(module, call)))
        list_push(&walk->pending, call);
    else if (parameter_for(module, call, id))
        follow_variable(walk, parameter_for(module, call, id));
}

static void step_forward(struct walk *walk, node_id id)
{
    const struct module *module = walk->module;
    const struct tree *tree = &module->tree;
    node_id user = user_of(tree, id);
    enum node_type type = type_of(tree, user);
    char symbol = operation_at(module, user).symbol[0];
    bool is_first = first_child(tree, user) == id;

    if (symbol == '@' || asks_for_shape(module, id))
        return;

    if (type == NODE_ASSIGNMENT || type == NODE_AUGMENTED)
        follow_targets(walk, user);
    else if (type == NODE_CALL && !symbol && unwrap(module, user) == user)
        follow_call(walk, user, id);
    else if (type == NODE_CALL || type == NODE_BINARY || type == NODE_UNARY ||
             type == NODE_PARENTHESES || type == NODE_DISPLAY || type == NODE_CONDITIONAL ||
             (is_first && (type == NODE_ATTRIBUTE || type == NODE_SUBSCRIPT)))
        list_push(&walk->pending, user);
}

void find_consumers(node_list *out, const struct module *module, node_id id)
{
    struct walk walk = {.module = module, .consumers = out};

    list_push(&walk.pending, id);
    for (size_t i = 0; i < walk.pending.count && i < MOST_STEPS; i++)
        step_forward(&walk, walk.pending.items[i]);
    free(walk.pending.items);
}
