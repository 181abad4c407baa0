#include "header.h"

#include "base/text.h"
#include "import_order.h"
#include "rewrite/analysis/constants.h"

static bool is_docstring(const struct tree *tree, node_id statement)
{
    node_id value = first_child(tree, statement);

    while (type_of(tree, value) == NODE_PARENTHESES)
        value = first_child(tree, value);
    return type_of(tree, statement) == NODE_EXPRESSION_STATEMENT &&
           (type_of(tree, value) == NODE_STRING || type_of(tree, value) == NODE_STRINGS) &&
           !child_of_type(tree, value, NODE_INTERPOLATION) && !second_child(tree, statement);
}

node_id first_statement(const struct tree *tree)
{
    node_id next = first_child(tree, ROOT);

    if (is_docstring(tree, next))
        next = next_sibling(tree, next);
    while (type_of(tree, next) == NODE_IMPORT_FUTURE)
        next = next_sibling(tree, next);
    return next;
}

void add_statement(struct splices *splices, uint32_t at, const char *statement)
{
    const struct tree *tree = splices->tree;

    splice_open(splices, 0, at, "%s%s", statement,
                begins_line(tree, at) ? line_end_at(tree, at) : "; ");
}

void add_blank_lines(struct splices *splices, uint32_t at, int count)
{
    for (int i = 0; i < count && begins_line(splices->tree, at); i++)
        splice_open(splices, 0, at, "%s", line_end_at(splices->tree, at));
}

char *import_statement(const char *library, const char *name)
{
    return same_text(name, library) ? format_text("import %s", library)
                                    : format_text("import %s as %s", library, name);
}

/* Past its semicolon, or its line. */
static uint32_t end_of_statement(const struct tree *tree, node_id statement)
{
    const struct node *node = node_at(tree, statement);
    uint32_t end = node->end + (uint32_t)strspn(tree->source + node->end, " \t");

    if (tree->source[end] == ';')
        return end + 1 + (uint32_t)strspn(tree->source + end + 1, " \t");
    return begins_line(tree, node->start) ? next_line_at(tree, end) : end;
}

void remove_paragraph(struct splices *splices, node_id statement)
{
    const struct tree *tree = splices->tree;
    uint32_t start = node_at(tree, statement)->start;

    while (start && start == line_start_at(tree, start) &&
           is_empty_line(tree, previous_line_at(tree, start)))
        start = previous_line_at(tree, start);
    splice_remove(splices, start, end_of_statement(tree, statement));
}

void remove_import(struct splices *splices, const struct module *module, node_id import)
{
    const struct tree *tree = &module->tree;
    node_id last = import;

    while (is_our_statement(module, next_sibling(tree, last)))
        last = next_sibling(tree, last);

    uint32_t start = end_of_statement(tree, last);
    uint32_t end = start;
    for (int i = blank_lines_of_import(tree, import, next_sibling(tree, last), start); i > 0; i--)
        end = next_line_at(tree, end);

    splice_remove(splices, node_at(tree, import)->start, end_of_statement(tree, import));
    splice_remove(splices, start, end);
}

static bool is_variable_name(const struct module *module, const char *name)
{
    uint32_t number = table_find(&module->names, name, strlen(name));

    for (size_t i = 0; number != TABLE_ABSENT && i < module->symbols.count; i++)
        if (module->symbols.items[i].name == number)
            return true;
    return false;
}

char *unused_name(const struct module *module, const char *wanted)
{
    char *name = copy_text(wanted);

    while (is_variable_name(module, name))
        replace_text(&name, format_text("%s_", name));
    return name;
}
