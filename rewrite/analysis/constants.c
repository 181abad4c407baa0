#include "constants.h"

#include "expressions.h"
#include "rewrite/syntax/literals.h"

static void free_constant(struct constant *constant)
{
    each_item (rule, &constant->rules) {
        free((char *)rule->glob);
        free((char *)rule->recipe);
    }
    each_row (keyword, constant->rules.keywords)
        free((char *)*keyword);
    each_item (site, &constant->sites) {
        free(site->id);
        free(site->text);
    }
    free(constant->sites.items);
    free(constant->rules.items);
    free(constant->recipe);
}

/* The first argument of `package.name(...)`, or 0. */
static node_id arguments_of(const struct tree *tree, node_id call, const char *name)
{
    node_id callee = first_child(tree, call);

    if (type_of(tree, call) != NODE_CALL || type_of(tree, callee) != NODE_ATTRIBUTE ||
        type_of(tree, callee + 1) != NODE_IDENTIFIER ||
        !node_is(tree, second_child(tree, callee), name))
        return 0;
    return first_child(tree, second_child(tree, call));
}

static bool read_rule(layer_rule_list *rules, const struct module *module, node_id call)
{
    const struct tree *tree = &module->tree;
    node_id glob = arguments_of(tree, call, "Rule");
    node_id recipe = next_sibling(tree, glob);
    node_id option = next_sibling(tree, recipe);
    node_id flag = argument_of(module, call, -1, "ignore_case");
    struct layer_rule rule = {read_string(tree, glob), read_string(tree, recipe),
                              node_is(tree, flag, "True")};

    list_push(rules, rule);
    return rule.glob && rule.recipe && !next_sibling(tree, option) &&
           (!option || rule.ignore_case || node_is(tree, flag, "False"));
}

static bool read_keyword(layer_rule_list *rules, const struct tree *tree, node_id argument)
{
    for (size_t i = 0; i < KEYWORD_COUNT; i++) {
        if (!rules->keywords[i] && node_is(tree, first_child(tree, argument), rules_keywords[i])) {
            rules->keywords[i] = read_string(tree, second_child(tree, argument));
            return rules->keywords[i];
        }
    }
    return false;
}

static bool read_site(struct constant *constant, const struct tree *tree, node_id id)
{
    node_id text = next_sibling(tree, id);
    node_id repeat = next_sibling(tree, text);
    bool has_repeat = type_of(tree, repeat) == NODE_INTEGER;
    const char *digits = has_repeat ? tree->source + node_at(tree, repeat)->start : "0";
    struct named_site site = {read_string(tree, id), read_string(tree, text),
                              (uint32_t)strtoul(digits, NULL, 10)};

    list_push(&constant->sites, site);
    return site.id && site.text && (!repeat || has_repeat) && !next_sibling(tree, repeat);
}

/* Frees the constant unless they are all literals. */
static bool read_arguments(struct constant *constant, const struct module *module, node_id recipe)
{
    const struct tree *tree = &module->tree;

    constant->recipe = read_string(tree, recipe);
    bool is_read = constant->recipe && *constant->recipe;

    for (node_id id = next_sibling(tree, recipe); id && is_read; id = next_sibling(tree, id)) {
        if (type_of(tree, id) == NODE_KEYWORD)
            is_read = read_keyword(&constant->rules, tree, id);
        else if (arguments_of(tree, id, "Site"))
            is_read = read_site(constant, tree, arguments_of(tree, id, "Site"));
        else
            is_read = read_rule(&constant->rules, module, id);
    }

    if (!is_read)
        free_constant(constant);
    return is_read;
}

static void read_constant(struct module *module, node_id statement)
{
    const struct tree *tree = &module->tree;
    struct constant constant = {.statement = statement};
    node_id assignment = first_child(tree, statement);
    node_id recipe = arguments_of(tree, last_child(tree, assignment), "Rules");
    struct symbol *symbol = symbol_of(module, first_child(tree, assignment));

    if (recipe && type_of(tree, assignment) == NODE_ASSIGNMENT &&
        type_of(tree, assignment + 1) == NODE_IDENTIFIER && symbol->binding_count == 1 &&
        read_arguments(&constant, module, recipe)) {
        list_push(&module->constants, constant);
        symbol->constant = (uint32_t)module->constants.count;
    }
}

static void read_install(struct module *module, node_id statement)
{
    const struct tree *tree = &module->tree;
    struct constant install = {.statement = statement, .is_ours = true};
    node_id recipe = arguments_of(tree, first_child(tree, statement), "swap_installed");

    if (recipe && !second_child(tree, statement) && read_arguments(&install, module, recipe))
        list_push(&module->installs, install);
}

static bool has_name(const struct module *module, const char *name)
{
    return table_find(&module->names, name, strlen(name)) != TABLE_ABSENT;
}

void find_constants(struct module *module)
{
    const struct tree *tree = &module->tree;

    if (!has_name(module, "Rules") && !has_name(module, "swap_installed"))
        return;

    each_child (statement, tree, ROOT) {
        if (type_of(tree, statement) == NODE_EXPRESSION_STATEMENT &&
            !node_at(tree, statement)->broken) {
            read_constant(module, statement);
            read_install(module, statement);
        }
    }
}

bool is_our_statement(const struct module *module, node_id statement)
{
    each_item (constant, &module->constants)
        if (constant->statement == statement)
            return constant->is_ours;
    each_item (install, &module->installs)
        if (install->statement == statement)
            return true;
    return false;
}

struct constant *constant_of_site(const struct module *module, const struct shape *shape)
{
    if (shape->form == FORM_FUSION)
        return constant_numbered(module, module->fusions.items[shape->fusion].constant);
    if (!shape->swap)
        return NULL;
    return constant_numbered(module,
                             symbol_of(module, swap_recipe(&module->tree, shape->swap))->constant);
}

void mark_our_constants(struct module *module)
{
    size_t *swap_counts = allocate(module->constants.count, sizeof *swap_counts);

    each_item (shape, &module->shapes) {
        struct constant *constant = constant_of_site(module, shape);

        if (constant) {
            constant->is_ours = true;
            swap_counts[constant - module->constants.items] += shape->swap != 0;
        }
    }

    each_item (constant, &module->constants) {
        size_t uses = 0;

        each_mention (id, module, symbol_of(module, constant_variable(constant)))
            uses += !module->facts[id].is_bound;
        constant->is_ours &= uses == swap_counts[constant - module->constants.items];
    }
    free(swap_counts);
}

void free_constants(struct module *module)
{
    each_item (constant, &module->constants)
        free_constant(constant);
    each_item (install, &module->installs)
        free_constant(install);
    free(module->constants.items);
    free(module->installs.items);
}
