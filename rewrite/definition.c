/* Whether a file defines a function that can be called, found without running the file. */
#include "rewrite.h"

#include "analysis/expressions.h"

static bool may_bind_unseen(const struct module *module)
{
    const struct tree *tree = &module->tree;

    return tree->error_count || has_wildcard_import(tree) || look_up(module, 0, "__getattr__") ||
           look_up(module, 0, "globals") || look_up(module, 0, "exec");
}

static bool is_imported_module(const struct tree *tree, node_id binding)
{
    node_id item = parent_of(tree, binding);

    return type_of(tree, parent_of(tree, item)) == NODE_IMPORT;
}

/* Other decorators may supply the arguments. */
static bool needs_arguments(const struct module *module, node_id function)
{
    const struct tree *tree = &module->tree;
    node_id outer = parent_of(tree, function);

    each_child (decorator, tree, type_of(tree, outer) == NODE_DECORATED ? outer : 0) {
        const char *name = callee_name(module, decorator + 1);

        if (decorator != function &&
            !is_among(name ? name : last_name(module, decorator + 1), "no_grad inference_mode"))
            return false;
    }

    each_child (parameter, tree, child_of_type(tree, function, NODE_PARAMETERS)) {
        node_id name = parameter_name(tree, parameter);
        bool has_default =
            name != parameter && type_of(tree, last_child(tree, parameter)) != NODE_TYPE;

        if (name && type_of(tree, parent_of(tree, name)) != NODE_SPLAT && !has_default)
            return true;
    }
    return false;
}

enum definition module_definition(const struct module *module, const char *name)
{
    const struct symbol *symbol = &module->symbols.items[look_up(module, 0, name)];
    bool is_bound = false;

    if (may_bind_unseen(module))
        return DEFINITION_CALLABLE;

    each_mention (id, module, symbol)
        is_bound |= module->facts[id].is_bound && !is_imported_module(&module->tree, id);
    if (!is_bound)
        return DEFINITION_MISSING;

    bool is_one_function =
        symbol->binding_count == 1 && type_of(&module->tree, symbol->definition) == NODE_FUNCTION;
    return is_one_function && needs_arguments(module, symbol->definition)
               ? DEFINITION_NEEDS_ARGUMENTS
               : DEFINITION_CALLABLE;
}
