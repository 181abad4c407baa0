/* The style of Intel's Neural Coder: a wrapper module made in __init__, and called at the site. */
#include "header.h"
#include "styles.h"

#include "base/text.h"
#include "rewrite/analysis/wrappers.h"

struct planner {
    struct splices *splices;
    const struct module *module;
    char *class_names[WRAPPER_COUNT]; /* as this file knows them; NULL until one is used */
    char *operator_module;            /* likewise */
    bool *has_new_constructor;        /* for each scope */
    struct buffer import;
};

static bool is_imported(const struct module *module, const char *class_name)
{
    const struct tree *tree = &module->tree;

    each_child (statement, tree, ROOT)
        if (type_of(tree, statement) == NODE_IMPORT_FROM &&
            statement < module->shapes.items[0].node &&
            node_is(tree, first_child(tree, statement), "mpemu.module_wrappers"))
            each_child (item, tree, statement)
                if (node_is(tree, item, class_name))
                    return true;
    return false;
}

static const char *import_wrapper(struct planner *planner, enum wrapper wrapper)
{
    const char *original = wrapper_names[wrapper].class_name;
    char **name = &planner->class_names[wrapper];

    if (!*name && is_imported(planner->module, original))
        *name = copy_text(original);
    if (*name)
        return *name;

    *name = unused_name(planner->module, original);
    buffer_format(&planner->import, "%s %s",
                  planner->import.length ? "," : "from mpemu.module_wrappers import", original);
    if (!same_text(*name, original))
        buffer_format(&planner->import, " as %s", *name);
    return *name;
}

static void add_after_super_call(struct planner *planner, const struct host *host,
                                 const char *assignment)
{
    const struct tree *tree = &planner->module->tree;
    node_id parameters = child_of_type(tree, host->constructor, NODE_PARAMETERS);
    const char *self =
        name_of(planner->module, parameter_name(tree, first_child(tree, parameters)));
    const struct node *call = node_at(tree, host->super_call);
    const char *rest = tree->source + call->end + strspn(tree->source + call->end, " \t");

    if (*rest == ';' || !begins_line(tree, call->start)) {
        splice_close(planner->splices, 0, call->end, "; %s.%s", self, assignment);
        return;
    }

    char *new_line = line_break_at(tree, call->start);
    splice_close(planner->splices, 0, line_stop_at(tree, call->end), "%s%s.%s", new_line, self,
                 assignment);
    free(new_line);
}

/* The new __init__ goes before the first member that is a def, and is indented like it. */
static void add_to_new_constructor(struct planner *planner, const struct host *host,
                                   const char *assignment)
{
    const struct tree *tree = &planner->module->tree;
    node_id class = planner->module->scopes.items[host->scope].node;
    node_id member = first_child(tree, last_child(tree, class));

    while (next_sibling(tree, member) && type_of(tree, member) != NODE_FUNCTION &&
           type_of(tree, member) != NODE_DECORATED)
        member = next_sibling(tree, member);

    uint32_t at = node_at(tree, member)->start;
    char *new_line = line_break_at(tree, at);
    const char *step = strchr(new_line, '\t') ? "\t" : "    ";

    if (!planner->has_new_constructor[host->scope]) {
        planner->has_new_constructor[host->scope] = true;
        splice_close(planner->splices, 0, at,
                     "def __init__(self, *args, **kwargs):%s%ssuper().__init__(*args, **kwargs)",
                     new_line, step);
        splice_open(planner->splices, 0, at, "%s%s", line_end_at(tree, at), new_line);
    }
    splice_close(planner->splices, 0, at, "%s%sself.%s", new_line, step, assignment);
    free(new_line);
}

static void plan_call(struct splices *splices, const struct shape *shape, const char *callee)
{
    const struct tree *tree = splices->tree;
    const struct node *first = node_at(tree, first_child(tree, shape->node));

    if (type_of(tree, shape->node) == NODE_CALL) {
        splice_replace(splices, first->start, first->end, "%s", callee);
    } else {
        open_operator_call(splices, shape, callee);
        splice_close(splices, shape->node, node_at(tree, shape->right)->end, ")");
    }
}

/*
 * Any code may hand a function its module, also one without the wrapper. So there the original
 * operation stands by: `getattr(module, "torch_matmul_0", torch.matmul)(q, k)`.
 */
static char *callee_or_original(struct planner *planner, const struct shape *shape,
                                const struct placement *placement, const char *attribute)
{
    const struct module *module = planner->module;
    const struct node *callee = node_at(&module->tree, shape->node + 1);
    enum node_type type = type_of(&module->tree, shape->node);
    char quote = module->facts[shape->node].context & IN_DOUBLE_QUOTES ? '\'' : '"';
    struct buffer text = {0};

    buffer_format(&text, "getattr(%s, %c%s%c, ", name_of(module, placement->self), quote, attribute,
                  quote);
    if (type == NODE_CALL) {
        buffer_add(&text, module->tree.source + callee->start, callee->end - callee->start);
    } else {
        if (!planner->operator_module)
            planner->operator_module = unused_name(module, "operator");
        buffer_format(&text, "%s.%s%s", planner->operator_module, type == NODE_AUGMENTED ? "i" : "",
                      wrapper_names[placement->wrapper].operator_name);
    }
    buffer_add_byte(&text, ')');
    return buffer_take(&text);
}

static void plan_wrapper(struct planner *planner, const struct shape *shape,
                         const struct placement *placement, uint32_t number, bool whole)
{
    bool in_place = type_of(&planner->module->tree, shape->node) == NODE_AUGMENTED;
    char *attribute = format_text("%s%u", wrapper_names[placement->wrapper].attribute, number);
    char *callee = placement->is_handed
                       ? callee_or_original(planner, shape, placement, attribute)
                       : format_text("%s.%s", name_of(planner->module, placement->self), attribute);
    char *assignment =
        format_text("%s = %s(%s)", attribute, import_wrapper(planner, placement->wrapper),
                    in_place ? "inplace=True" : "");

    plan_call(planner->splices, shape, callee);
    each_item (host, &placement->hosts) {
        if (whole && host->constructor)
            add_after_super_call(planner, host, assignment);
        else if (whole)
            add_to_new_constructor(planner, host, assignment);
    }

    free(assignment);
    free(callee);
    free(attribute);
}

void plan_wrappers(struct splices *splices, const struct module *module,
                   const struct choice *choice, bool whole)
{
    struct planner planner = {.splices = splices, .module = module};
    struct placement placement = {0};
    uint32_t number = MAX(choice->first_wrapper, module->scan.wrapper_count);

    planner.has_new_constructor = allocate(module->scopes.count, sizeof(bool));
    for (size_t i = 0; i < module->shapes.count; i++) {
        const struct shape *shape = &module->shapes.items[i];

        if (chosen_recipe(choice, i) && place_wrapper(&placement, module, shape) == OBSTACLE_NONE)
            plan_wrapper(&planner, shape, &placement, number++, whole);
    }

    uint32_t top = node_at(&module->tree, first_statement(&module->tree))->start;
    if (whole && planner.operator_module) {
        char *statement = import_statement("operator", planner.operator_module);

        add_statement(splices, top, statement);
        free(statement);
    }
    if (whole && planner.import.length)
        add_statement(splices, top, planner.import.data);

    for (int i = 0; i < WRAPPER_COUNT; i++)
        free(planner.class_names[i]);
    free(placement.hosts.items);
    free(planner.operator_module);
    free(planner.has_new_constructor);
    buffer_free(&planner.import);
}
