#include "expressions.h"

const char *attribute_name(const struct module *module, node_id id)
{
    return type_of(&module->tree, id) == NODE_ATTRIBUTE
               ? name_of(module, second_child(&module->tree, id))
               : NULL;
}

bool asks_for_shape(const struct module *module, node_id mention)
{
    return is_among(attribute_name(module, parent_of(&module->tree, mention)),
                    "shape size dim ndim dtype device");
}

const char *last_name(const struct module *module, node_id id)
{
    return type_of(&module->tree, id) == NODE_IDENTIFIER ? name_of(module, id)
                                                         : attribute_name(module, id);
}

const char *callee_name(const struct module *module, node_id call)
{
    if (type_of(&module->tree, call) != NODE_CALL)
        return NULL;
    return last_name(module, unwrap(module, first_child(&module->tree, call)));
}

node_id receiver_of(const struct module *module, node_id call)
{
    const struct tree *tree = &module->tree;
    node_id callee = unwrap(module, first_child(tree, call));

    if (type_of(tree, call) != NODE_CALL || type_of(tree, callee) != NODE_ATTRIBUTE)
        return 0;

    node_id owner = unwrap(module, first_child(tree, callee));
    return meaning_of(module, owner) & LIBRARIES ? 0 : owner;
}

node_id argument_of(const struct module *module, node_id call, int position, const char *keyword)
{
    const struct tree *tree = &module->tree;
    node_id list = second_child(tree, call);
    int count = 0;

    each_child (argument, tree, type_of(tree, list) == NODE_ARGUMENTS ? list : 0) {
        if (type_of(tree, argument) != NODE_KEYWORD && count++ == position)
            return argument;
        if (type_of(tree, argument) == NODE_KEYWORD && keyword &&
            node_is(tree, first_child(tree, argument), keyword))
            return second_child(tree, argument);
    }
    return 0;
}

node_id user_of(const struct tree *tree, node_id id)
{
    node_id parent = parent_of(tree, id);

    if (type_of(tree, parent) == NODE_KEYWORD)
        parent = parent_of(tree, parent);
    return type_of(tree, parent) == NODE_ARGUMENTS ? parent_of(tree, parent) : parent;
}
