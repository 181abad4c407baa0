/* The `import fp8swap` that comes with a file's first swap, and goes with its last. */
#include "header.h"
#include "styles.h"

#include "rewrite/analysis/constants.h"
#include "rewrite/analysis/swaps.h"

#define PACKAGE "fp8swap"

/* How a file stands towards the package. */
struct package {
    node_id import;   /* its first `import fp8swap` at the top level */
    int import_count; /* of such statements under that name */
    int swap_uses;
    int other_uses;
    bool is_reliable; /* the name means the package wherever a site may be */
};

node_id package_imported_as(const struct tree *tree, node_id statement)
{
    node_id item = first_child(tree, statement);
    node_id path = type_of(tree, item) == NODE_ALIASED_IMPORT ? first_child(tree, item) : item;

    if (type_of(tree, statement) != NODE_IMPORT || next_sibling(tree, item) ||
        !node_is(tree, path, PACKAGE))
        return 0;
    return imported_as(tree, item);
}

static void count_uses(struct package *package, const struct module *module, node_id name)
{
    const struct tree *tree = &module->tree;
    uint32_t symbol = module->facts[name].symbol;

    each_child (statement, tree, ROOT)
        package->import_count +=
            module->facts[package_imported_as(tree, statement)].symbol == symbol;
    each_item (shape, &module->shapes)
        package->swap_uses +=
            shape->swap && module->facts[swap_package(tree, shape->swap)].symbol == symbol;
    each_child (statement, tree, ROOT)
        if (is_our_statement(module, statement))
            for (node_id id = statement; is_within(tree, id, statement); id++)
                package->swap_uses += module->facts[id].symbol == symbol;

    package->other_uses = -package->swap_uses;
    each_mention (id, module, symbol_of(module, name))
        package->other_uses += !module->facts[id].is_bound;

    package->is_reliable = !module->shapes.count || package->import < module->shapes.items[0].node;
    each_item (other, &module->symbols)
        if (other->name == module->facts[name].name && other->may_be & ~FP8SWAP)
            package->is_reliable = false;
}

static struct package find_package(const struct module *module)
{
    const struct tree *tree = &module->tree;
    struct package package = {0};

    each_child (statement, tree, ROOT) {
        if (package_imported_as(tree, statement)) {
            package.import = statement;
            count_uses(&package, module, package_imported_as(tree, statement));
            break;
        }
    }
    return package;
}

void plan_package(struct swap_plan *plan, bool adds, bool keeps)
{
    const struct module *module = plan->module;
    const struct tree *tree = &module->tree;
    struct package package = find_package(module);
    bool is_ours = package.swap_uses && (!package.other_uses || package.import_count > 1);

    if (!adds) {
        if (is_ours && !keeps && plan->is_whole)
            remove_import(plan->splices, module, package.import);
        return;
    }

    if (package.is_reliable &&
        (package.swap_uses || (package.other_uses && package.import_count == 1))) {
        plan->package = copy_text(name_of(module, package_imported_as(tree, package.import)));
        plan->after_imports =
            offset_after_statement(tree, MAX(package.import, last_import(module, package.import)));
        return;
    }

    plan->package = unused_name(module, PACKAGE);
    plan->new_import = place_import(module, &plan->choice->layout, PACKAGE);

    node_id last = last_import(module, first_statement(tree));
    plan->after_imports = MAX(plan->new_import.at, last ? offset_after_statement(tree, last) : 0);

    char *statement = import_statement(PACKAGE, plan->package);
    if (plan->is_whole)
        add_statement(plan->splices, plan->new_import.at, statement);
    free(statement);
}
