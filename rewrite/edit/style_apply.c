/*
 * The apply style: a few lines where the model is built, which apply the plan that is named.
 * Users hold patches in this spelling. `import os` is there only if the file lacks it.
 *
 *     # Emulate FP8 if FP8SWAP_PLAN names a plan.
 *     import os
 *
 *     if os.environ.get("FP8SWAP_PLAN"):
 *         import fp8swap
 *
 *         fp8swap.apply(self, os.environ["FP8SWAP_PLAN"])
 */
#include "header.h"
#include "styles.h"

#include "base/text.h"
#include "rewrite/analysis/expressions.h"

#define VARIABLE "FP8SWAP_PLAN"
#define COMMENT "# Emulate FP8 if " VARIABLE " names a plan."

/* The lines go after `statement`, and apply the plan to `model`. */
struct place {
    node_id statement;
    node_id model;
};

static uint32_t offset_of_line(const struct module *module, uint32_t number)
{
    struct tree file = {.source = buffer_text(&module->file)};
    uint32_t offset = 0;

    for (uint32_t line = 1; line < number && file.source[offset]; line++)
        offset = next_line_at(&file, offset);
    return offset_in_source(module, offset + (uint32_t)indentation_at(&file, offset));
}

/* The innermost node of that type around an offset, or 0. */
static node_id node_around(const struct tree *tree, uint32_t offset, enum node_type type)
{
    node_id found = 0;

    for (node_id id = ROOT; id < tree->nodes.count && node_at(tree, id)->start <= offset; id++)
        found = type_of(tree, id) == type && offset < node_at(tree, id)->end ? id : found;
    return found;
}

static struct place find_place(const struct module *module, struct build_line line)
{
    const struct tree *tree = &module->tree;
    uint32_t offset = offset_of_line(module, line.number);
    struct place place = {0};

    if (line.is_in_constructor) {
        node_id function = node_around(tree, offset, NODE_FUNCTION);
        node_id parameters = child_of_type(tree, function, NODE_PARAMETERS);

        place.statement = last_child(tree, last_child(tree, function));
        place.model = parameter_name(tree, first_child(tree, parameters));
    } else {
        place.statement = node_around(tree, offset, NODE_EXPRESSION_STATEMENT);
        if (type_of(tree, first_child(tree, place.statement)) == NODE_ASSIGNMENT)
            place.model = place.statement + 2;
    }

    enum node_type type = type_of(tree, place.model);
    bool is_usable = place.statement && (type == NODE_IDENTIFIER || type == NODE_ATTRIBUTE) &&
                     begins_line(tree, node_at(tree, place.statement)->start);
    return is_usable ? place : (struct place){0};
}

bool can_apply_at(const struct module *module, struct build_line line)
{
    return find_place(module, line).statement;
}

static bool imports_os(const struct module *module, node_id before)
{
    const struct tree *tree = &module->tree;
    uint32_t symbol = look_up(module, module->facts[before].scope, "os");

    each_child (statement, tree, ROOT)
        if (statement < before && type_of(tree, statement) == NODE_IMPORT)
            each_child (item, tree, statement)
                if (symbol && module->facts[imported_as(tree, item)].symbol == symbol)
                    return type_of(tree, item) != NODE_ALIASED_IMPORT;
    return false;
}

/* One level of indentation, as the statement's own block has it. */
static char *indentation_step(const struct tree *tree, node_id statement)
{
    uint32_t start = node_at(tree, statement)->start;
    node_id owner = parent_of(tree, parent_of(tree, statement));
    int outer = owner ? indentation_at(tree, node_at(tree, owner)->start) : 0;
    int inner = indentation_at(tree, start);

    return inner > outer ? copy_bytes(tree->source + line_start_at(tree, start) + outer,
                                      (size_t)(inner - outer))
                         : copy_text("    ");
}

static void list_lines(text_list *out, const struct module *module, struct place place)
{
    const struct tree *tree = &module->tree;
    const struct node *model = node_at(tree, place.model);
    bool has_os = imports_os(module, place.statement);
    char *os = has_os ? copy_text("os") : unused_name(module, "os");
    char *package = unused_name(module, "fp8swap");
    char *step = indentation_step(tree, place.statement);
    char *import = import_statement("os", os);

    list_push(out, copy_text(""));
    list_push(out, copy_text(COMMENT));
    if (!has_os) {
        bool is_at_top = parent_of(tree, place.statement) == ROOT;

        list_push(out, format_text("%s%s", import, is_at_top ? "  # noqa: E402" : ""));
        list_push(out, copy_text(""));
    }

    replace_text(&import, import_statement("fp8swap", package));
    list_push(out, format_text("if %s.environ.get(\"" VARIABLE "\"):", os));
    list_push(out, format_text("%s%s", step, import));
    list_push(out, copy_text(""));
    list_push(out, format_text("%s%s.apply(%.*s, %s.environ[\"" VARIABLE "\"])", step, package,
                               (int)(model->end - model->start), tree->source + model->start, os));
    free(import);
    free(step);
    free(package);
    free(os);
}

/* Each brings the line end before it, so that a file's last line may have none. */
static void add_lines(struct splices *splices, const struct module *module, struct place place)
{
    const struct tree *tree = &module->tree;
    const struct node *statement = node_at(tree, place.statement);
    uint32_t at = line_stop_at(tree, statement->end);
    text_list lines = {0};

    list_lines(&lines, module, place);
    each_item (line, &lines)
        splice_close(splices, 0, at, "%s%.*s%s", line_end_at(tree, at),
                     **line ? indentation_at(tree, statement->start) : 0,
                     tree->source + line_start_at(tree, statement->start), *line);
    text_list_free(&lines);
}

static bool mentions_variable(const struct tree *tree, node_id id)
{
    const struct node *node = node_at(tree, id);

    return memmem(tree->source + node->start, node->end - node->start, VARIABLE, strlen(VARIABLE));
}

/* The `if` statement, with nothing else in it. */
static bool is_ours(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    node_id body = second_child(tree, id);
    node_id last = second_child(tree, body);

    return type_of(tree, body) == NODE_BLOCK && !next_sibling(tree, body) &&
           starts_with(tree->source + node_at(tree, id)->start, "if ") &&
           package_imported_as(tree, first_child(tree, body)) && !next_sibling(tree, last) &&
           same_text(callee_name(module, first_child(tree, last)), "apply") &&
           mentions_variable(tree, id + 1);
}

static node_id next_ours(const struct module *module, node_id after)
{
    for (node_id id = after + 1; id < module->tree.nodes.count; id++)
        if (is_ours(module, id))
            return id;
    return 0;
}

bool applies_plan(const struct module *module)
{
    return mentions_variable(&module->tree, ROOT) && next_ours(module, ROOT);
}

static bool line_begins(const struct tree *tree, uint32_t start, const char *text)
{
    return starts_with(tree->source + start + indentation_at(tree, start), text);
}

static void remove_lines(struct splices *splices, node_id statement)
{
    const struct tree *tree = splices->tree;
    uint32_t start = line_start_at(tree, node_at(tree, statement)->start);
    uint32_t above = previous_line_at(tree, start);
    uint32_t import = previous_line_at(tree, above);

    if (is_empty_line(tree, above) && line_begins(tree, import, "import os"))
        above = previous_line_at(tree, import);
    if (line_begins(tree, above, COMMENT))
        start = above;
    if (is_empty_line(tree, previous_line_at(tree, start)))
        start = previous_line_at(tree, start);

    splice_remove(splices, start ? line_stop_at(tree, previous_line_at(tree, start)) : 0,
                  node_at(tree, statement)->end);
}

void plan_apply_lines(struct splices *splices, const struct module *module,
                      const struct choice *choice)
{
    if (choice->applies_at.number && can_apply_at(module, choice->applies_at))
        add_lines(splices, module, find_place(module, choice->applies_at));
    if (choice->drops_apply)
        for (node_id id = next_ours(module, ROOT); id; id = next_ours(module, id))
            remove_lines(splices, id);
}
