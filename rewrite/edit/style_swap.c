/*
 * The default style. Users hold patches in these spellings, so they can never change; revert.c
 * must be able to undo each from the patched text alone.
 */
#include "header.h"
#include "styles.h"

#include "rewrite/analysis/swaps.h"
#include "rewrite/base/text.h"
#include "rewrite/fusion/fusion.h"

#define PACKAGE "fp8swap"

/* A builtin in the worker, so that no import shifts lines. */
#define OVERLAY_PACKAGE "__fp8swap__"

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

    package->other_uses = -package->swap_uses;
    for (node_id id = ROOT; id < tree->nodes.count; id++)
        package->other_uses += module->facts[id].symbol == symbol && !module->facts[id].is_bound;

    package->is_reliable = package->import < module->shapes.items[0].node;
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

/*
 * Returns the name under which new swaps reach the package, and plans its import. An import that
 * the file does not use yet is left to the user, so that taking ours out gives their bytes back.
 */
static char *plan_import(struct splices *splices, const struct module *module, bool adds,
                         bool keeps)
{
    struct package package = find_package(module);
    bool is_ours = package.swap_uses && (!package.other_uses || package.import_count > 1);

    if (!adds) {
        if (is_ours && !keeps && splices)
            remove_import(splices, package.import);
        return NULL;
    }

    if (package.is_reliable &&
        (package.swap_uses || (package.other_uses && package.import_count == 1)))
        return copy_text(name_of(module, package_imported_as(&module->tree, package.import)));

    char *name = unused_name(module, PACKAGE);
    if (splices) {
        char *statement =
            format_text(same_text(name, PACKAGE) ? "import %s" : "import " PACKAGE " as %s", name);

        add_import(splices, statement);
        free(statement);
    }
    return name;
}

/*
 * `return-a+b` needs a space before the call. A second one inside the bracket records that the
 * first is ours.
 */
static void open_call(struct splices *splices, node_id site, uint32_t at, const char *callee)
{
    const struct tree *tree = splices->tree;
    bool touches = at > 0 && is_word_byte(tree->source[at - 1]) && !begins_line(tree, at);
    const char *space = touches ? " " : "";

    for (size_t i = 0; touches && i < splices->list.count; i++)
        if (splices->list.items[i].start == at && splices->list.items[i].role == SPLICE_OPEN)
            space = "";
    splice_open(splices, site, at, "%s%s(%s", space, callee, space);
}

/*
 * The operator becomes the comma, and keeps the spaces and comments around it. Only `a + b` and
 * `a+ b` trade spellings, so that the usual case reads `a, b`.
 */
void open_operator_call(struct splices *splices, const struct shape *shape, const char *callee)
{
    const struct tree *tree = splices->tree;
    const struct node *left = node_at(tree, shape->left);
    bool is_spaced_after = node_at(tree, shape->right)->start > shape->anchor + 1;

    open_call(splices, shape->node, left->start, callee);
    if (is_spaced_after && shape->anchor == left->end)
        splice_replace(splices, left->end, shape->anchor + 1, " ,");
    else if (is_spaced_after && shape->anchor == left->end + 1 && tree->source[left->end] == ' ')
        splice_replace(splices, left->end, shape->anchor + 1, ",");
    else
        splice_replace(splices, shape->anchor, shape->anchor + 1, ",");
}

static void plan_swap(struct splices *splices, const struct shape *shape, const char *package,
                      const char *literal)
{
    const struct node *left = node_at(splices->tree, shape->left);
    const struct node *right = node_at(splices->tree, shape->right);
    char *callee = format_text("%s.%s", package, swap_function(shape->form, shape->kind));

    switch (shape->form) {
    case FORM_OPERATOR:
        open_operator_call(splices, shape, callee);
        splice_close(splices, shape->node, right->end, ", recipe=%s)", literal);
        break;
    case FORM_AUGMENTED:
        splice_remove(splices, shape->anchor, shape->anchor + 1);
        splice_open(splices, shape->node, right->start, "%s(%.*s, ", callee,
                    (int)(left->end - left->start), splices->tree->source + left->start);
        splice_close(splices, shape->node, right->end, ", recipe=%s)", literal);
        break;
    case FORM_CALLEE:
    case FORM_TARGET:
        open_call(splices, shape->node, left->start, callee);
        splice_close(splices, shape->node, left->end, ", %s)", literal);
        break;
    case FORM_FUSION:
        break;
    }
    free(callee);
}

static void replace_node(struct splices *splices, node_id id, const char *text)
{
    const struct node *node = node_at(splices->tree, id);

    splice_replace(splices, node->start, node->end, "%s", text);
}

static void plan_site(struct splices *splices, const struct module *module, size_t site,
                      const struct choice *choice, const char *package)
{
    const struct shape *shape = &module->shapes.items[site];
    const char *recipe = chosen_recipe(choice, site);
    const char *written = scan_string(&module->scan, module->scan.sites.items[site].recipe);
    bool is_overlay = choice->style == STYLE_OVERLAY;

    if (!recipe && shape->swap)
        plan_revert(splices, module, shape);
    if (!recipe || (!shape->swap && !package) || (!is_overlay && same_text(recipe, written)))
        return;

    const char *quote = module->facts[shape->node].context & IN_DOUBLE_QUOTES ? "'" : "\"";
    char *literal = is_overlay ? copy_text(recipe) : format_text("%s%s%s", quote, recipe, quote);

    if (!shape->swap)
        plan_swap(splices, shape, package, literal);
    else
        replace_node(splices, swap_recipe(&module->tree, shape->swap), literal);
    if (shape->swap && is_overlay)
        replace_node(splices, swap_package(&module->tree, shape->swap), package);
    free(literal);
}

static bool is_fusion(const struct module *module, size_t site)
{
    return module->shapes.items[site].form == FORM_FUSION;
}

void plan_swaps(struct splices *splices, const struct module *module, const struct choice *choice,
                bool whole)
{
    bool adds = false;
    bool keeps = false;

    for (size_t i = 0; i < module->shapes.count; i++) {
        bool is_swapped = module->shapes.items[i].swap;

        adds |= chosen_recipe(choice, i) && !is_swapped &&
                (choice->style != STYLE_MPEMU || is_fusion(module, i));
        keeps |= chosen_recipe(choice, i) && is_swapped;
    }

    char *package = choice->style == STYLE_OVERLAY
                        ? copy_text(OVERLAY_PACKAGE)
                        : plan_import(whole ? splices : NULL, module, adds, keeps);

    for (size_t i = 0; i < module->shapes.count; i++)
        if (is_fusion(module, i) && chosen_recipe(choice, i))
            open_fusion(splices, module, i, choice, package);

    /* Outer sites go first. Among those that begin together, theirs is the last operator. */
    for (size_t i = module->shapes.count; i-- > 0;) {
        if (!is_fusion(module, i))
            plan_site(splices, module, i, choice, choice->style == STYLE_MPEMU ? NULL : package);
    }

    for (size_t i = 0; i < module->shapes.count; i++)
        if (is_fusion(module, i) && chosen_recipe(choice, i))
            close_fusion(splices, module, i);
    free(package);
}
