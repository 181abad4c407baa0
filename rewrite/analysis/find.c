/* Picks out the expressions that are sites, and judges whether each is likely. */
#include "expressions.h"

#include "base/text.h"

static bool is_plain_node(const struct module *module, node_id id)
{
    return is_plain(meaning_of(module, id));
}

static uint32_t offset_after(const struct tree *tree, node_id id)
{
    return skip_blanks(tree, node_at(tree, id)->end);
}

/* Takes in the swap around `wrapped`, if there is one. */
static void wrap(struct shape *shape, const struct module *module, enum form form, node_id wrapped)
{
    shape->form = form;
    shape->left = unwrap(module, wrapped);
    shape->swap = shape->left != wrapped ? wrapped : 0;
}

/* `x = fp8swap.iadd(x, y, recipe=R)`, and nothing more in the statement. */
static bool match_swapped_update(struct shape *shape, const struct tree *tree)
{
    node_id assignment = parent_of(tree, shape->swap);
    node_id target = first_child(tree, assignment);

    if (type_of(tree, assignment) != NODE_ASSIGNMENT ||
        second_child(tree, assignment) != shape->swap ||
        type_of(tree, parent_of(tree, assignment)) != NODE_EXPRESSION_STATEMENT ||
        type_of(tree, target) != NODE_IDENTIFIER || !nodes_read_alike(tree, target, shape->left))
        return false;

    shape->node = assignment;
    shape->anchor = offset_after(tree, target);
    return true;
}

static bool match_operation(struct shape *shape, const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    struct operation operation = operation_at(module, id);

    if ((operation.symbol[0] != '+' && operation.symbol[0] != '@') || !operation.right)
        return false;

    *shape = (struct shape){
        .form = operation.is_augmented ? FORM_AUGMENTED : FORM_OPERATOR,
        .kind = operation.symbol[0] == '+' ? KIND_ADD : KIND_MATMUL,
        .node = id,
        .left = operation.left,
        .right = operation.right,
        .swap = type_of(tree, id) == NODE_CALL ? id : 0,
        .anchor = offset_after(tree, operation.left),
        .is_likely = !is_plain_node(module, operation.left) &&
                     !is_plain_node(module, operation.right) &&
                     !(module->facts[id].context & USED_AS_PLAIN),
    };

    /* A variable that is used as an index or a size anywhere holds no floating tensor. */
    if (shape->kind == KIND_ADD)
        shape->is_likely &= !symbol_of(module, shape->left)->is_counter &&
                            !symbol_of(module, shape->right)->is_counter;

    enum node_type left = type_of(tree, operation.left);
    if (operation.is_augmented && shape->swap)
        return match_swapped_update(shape, tree);
    if (operation.is_augmented && (left == NODE_ATTRIBUTE || left == NODE_SUBSCRIPT))
        wrap(shape, module, FORM_TARGET, first_child(tree, operation.left));
    return true;
}

static enum site_kind kind_of_callee(meaning callee)
{
    if (callee & OLDER_CALLEES)
        callee &= OLDER_CALLEES;

    if (callee & (PRODUCTS | NEWER_PRODUCT))
        return KIND_MATMUL;
    if (callee & (ATTENTION | ATTENTION_LAYER))
        return KIND_ATTENTION;
    return callee & (ADD | ADD_IN_PLACE) ? KIND_ADD : KIND_LINEAR;
}

/* `x.add(y)` is far more often a set's than a tensor's. A tensor's result would not be dropped. */
static bool is_likely_method(const struct module *module, const struct shape *shape, meaning callee)
{
    const struct tree *tree = &module->tree;
    node_id list = second_child(tree, shape->node);
    node_id argument = first_child(tree, list);
    bool is_dropped = type_of(tree, parent_of(tree, shape->node)) == NODE_EXPRESSION_STATEMENT;

    return !is_plain_node(module, shape->left) && !symbol_of(module, shape->left)->instance_of &&
           type_of(tree, list) == NODE_ARGUMENTS && argument && !is_plain_node(module, argument) &&
           !(callee & ADD && is_dropped);
}

static bool match_call(struct shape *shape, const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    node_id function = first_child(tree, id);
    node_id list = second_child(tree, id);
    meaning callee = meaning_of(module, function);

    if (type_of(tree, id) != NODE_CALL)
        return false;

    *shape = (struct shape){.kind = kind_of_callee(callee),
                            .node = id,
                            .anchor = node_at(tree, list)->start,
                            .is_likely = true,
                            .is_layer = callee & LAYERS,
                            .is_newer = callee & NEWER_CALLEES && !(callee & OLDER_CALLEES)};
    wrap(shape, module, FORM_CALLEE, function);

    if (!(callee & SITE_CALLEES))
        return shape->swap != 0;

    if (callee & METHOD && type_of(tree, function) == NODE_ATTRIBUTE) {
        wrap(shape, module, FORM_TARGET, first_child(tree, function));
        shape->is_likely = is_likely_method(module, shape, callee);
    } else if (shape->kind == KIND_ADD) {
        shape->is_likely = !is_plain_node(module, first_child(tree, list)) &&
                           !is_plain_node(module, second_child(tree, list));
    }
    return true;
}

/* A subclass with its own `forward` may do without its base's product, and have sites instead. */
static bool may_use_base(const struct module *module, node_id class)
{
    const struct tree *tree = &module->tree;
    uint32_t scope = module->facts[last_child(tree, class)].scope;
    bool has_own_product = find_method(module, scope, "_conv_forward");

    if (!has_own_product && !find_method(module, scope, "forward"))
        return true;

    for (node_id id = class; id < node_at(tree, class)->after; id++) {
        const char *name = attribute_name(module, id);
        bool is_own = module->facts[id].symbol != 0;

        if (same_text(name, "_conv_forward") && !(is_own && has_own_product))
            return true;
        if (is_among(name, "forward __call__") && !is_own && !has_own_product)
            return true;
    }
    return false;
}

static void add_bases(struct module *module, node_id class)
{
    const struct tree *tree = &module->tree;

    each_child (base, tree, child_of_type(tree, class, NODE_ARGUMENTS)) {
        meaning layer = meaning_of(module, base) & LAYERS;
        struct shape shape = {.kind = kind_of_callee(layer),
                              .node = base,
                              .anchor = node_at(tree, base)->start,
                              .is_likely = true,
                              .is_layer = true,
                              .is_newer = true};

        /* The layers of attention have children, which any `forward` may call. */
        wrap(&shape, module, FORM_BASE, base);
        if (layer && !node_at(tree, base)->starred &&
            (shape.swap || layer & ATTENTION_LAYER || may_use_base(module, class)))
            list_push(&module->shapes, shape);
    }
}

void find_shapes(struct module *module)
{
    for (node_id id = ROOT; id < module->tree.nodes.count; id++) {
        enum node_type type = type_of(&module->tree, id);
        struct shape shape;

        if (type == NODE_CLASS)
            add_bases(module, id);
        if (type != NODE_BINARY && type != NODE_AUGMENTED && type != NODE_CALL)
            continue;
        if (match_operation(&shape, module, id) || match_call(&shape, module, id))
            list_push(&module->shapes, shape);
    }
}
