/*
 * The default style. Users hold patches in these spellings, so they can never change; revert.c
 * must be able to undo each from the patched text alone.
 */
#include "header.h"
#include "styles.h"

#include "base/text.h"
#include "rewrite/analysis/swaps.h"

/* A builtin in the worker, so that no import shifts lines. */
#define OVERLAY_PACKAGE "__fp8swap__"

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
 * `a+ b` trade spellings, so that the usual case reads `a, b`. Doing it again trades them back.
 */
void replace_operator(struct splices *splices, const struct shape *shape, char symbol)
{
    const struct tree *tree = splices->tree;
    uint32_t end = node_at(tree, shape->left)->end;
    bool is_spaced_after = node_at(tree, shape->right)->start > shape->anchor + 1;

    if (is_spaced_after && shape->anchor == end)
        splice_replace(splices, end, shape->anchor + 1, " %c", symbol);
    else if (is_spaced_after && shape->anchor == end + 1 && tree->source[end] == ' ')
        splice_replace(splices, end, shape->anchor + 1, "%c", symbol);
    else
        splice_replace(splices, shape->anchor, shape->anchor + 1, "%c", symbol);
}

void open_operator_call(struct splices *splices, const struct shape *shape, const char *callee)
{
    const struct tree *tree = splices->tree;
    const struct node *left = node_at(tree, first_child(tree, shape->node));

    if (type_of(tree, shape->node) == NODE_BINARY) {
        open_call(splices, shape->node, left->start, callee);
        replace_operator(splices, shape, ',');
    } else {
        splice_remove(splices, shape->anchor, shape->anchor + 1);
        splice_open(splices, shape->node, node_at(tree, shape->right)->start, "%s(%.*s, ", callee,
                    (int)(left->end - left->start), tree->source + left->start);
    }
}

static void plan_swap(struct splices *splices, const struct shape *shape, const char *package,
                      const char *literal)
{
    const struct node *left = node_at(splices->tree, shape->left);
    const struct node *right = node_at(splices->tree, shape->right);
    char *callee = format_text("%s.%s", package, swap_function(shape->form, shape->kind));

    if (shape->form == FORM_OPERATOR || shape->form == FORM_AUGMENTED) {
        open_operator_call(splices, shape, callee);
        splice_close(splices, shape->node, right->end, ", recipe=%s)", literal);
    } else {
        open_call(splices, shape->node, left->start, callee);
        splice_close(splices, shape->node, left->end, ", %s)", literal);
    }
    free(callee);
}

static void replace_node(struct splices *splices, node_id id, const char *text)
{
    const struct node *node = node_at(splices->tree, id);

    splice_replace(splices, node->start, node->end, "%s", text);
}

/* A literal keeps its quotes, which a formatter may have changed. */
static bool is_written_as_chosen(const struct swap_plan *plan, size_t site)
{
    const struct module *module = plan->module;
    node_id written = swap_recipe(&module->tree, module->shapes.items[site].swap);

    if (plan->constants[site])
        return node_is(&module->tree, written, plan->constants[site]);
    return is_simple_string(&module->tree, written) &&
           same_text(chosen_recipe(plan->choice, site),
                     scan_string(&module->scan, module->scan.sites.items[site].recipe));
}

static void plan_site(const struct swap_plan *plan, size_t site)
{
    const struct module *module = plan->module;
    const struct shape *shape = &module->shapes.items[site];
    bool is_on = chosen_recipe(plan->choice, site);
    bool is_overlay = plan->choice->style == STYLE_OVERLAY;
    struct buffer recipe = {0};

    if (!is_on && shape->swap)
        plan_revert(plan->splices, module, shape);
    if (!is_on || !takes_swap(plan->choice, shape) ||
        (shape->swap && !is_overlay && is_written_as_chosen(plan, site)))
        return;

    add_recipe_argument(&recipe, plan, site);
    if (!shape->swap)
        plan_swap(plan->splices, shape, plan->package, recipe.data);
    else
        replace_node(plan->splices, swap_recipe(&module->tree, shape->swap), recipe.data);
    if (shape->swap && is_overlay)
        replace_node(plan->splices, swap_package(&module->tree, shape->swap), plan->package);
    buffer_free(&recipe);
}

static void plan_header(struct swap_plan *plan)
{
    const installed_list *installed = plan->choice->installed;
    bool adds = installed && installed->count;
    bool keeps = !installed && plan->module->installs.count;

    for (size_t i = 0; i < plan->module->shapes.count; i++) {
        const struct shape *shape = &plan->module->shapes.items[i];

        adds |= chosen_recipe(plan->choice, i) && !shape->swap && takes_swap(plan->choice, shape);
        keeps |= chosen_recipe(plan->choice, i) && shape->swap;
    }

    name_constants(plan);
    plan_package(plan, adds || plan->new_names.count, keeps);
    if (plan->is_whole) {
        plan_constants(plan);
        add_blank_lines(plan->splices, plan->new_import.at, plan->new_import.blank_lines);
    }
}

static bool is_fusion(const struct module *module, size_t site)
{
    return module->shapes.items[site].form == FORM_FUSION;
}

void plan_swaps(struct splices *splices, const struct module *module, const struct choice *choice,
                bool whole)
{
    struct swap_plan plan = {
        .splices = splices, .module = module, .choice = choice, .is_whole = whole};

    plan.constants = allocate(module->shapes.count, sizeof *plan.constants);
    if (choice->style == STYLE_OVERLAY)
        plan.package = copy_text(OVERLAY_PACKAGE);
    else
        plan_header(&plan);

    for (size_t i = 0; i < module->shapes.count; i++)
        if (is_fusion(module, i) && chosen_recipe(choice, i))
            open_fusion(&plan, i);

    /* Outer sites go first. Among those that begin together, theirs is the last operator. */
    for (size_t i = module->shapes.count; i-- > 0;)
        if (!is_fusion(module, i))
            plan_site(&plan, i);

    for (size_t i = 0; i < module->shapes.count; i++)
        if (is_fusion(module, i) && chosen_recipe(choice, i))
            close_fusion(&plan, i);

    free(plan.package);
    free(plan.constants);
    free(plan.new_constants.items);
    text_list_free(&plan.new_names);
}
