#include "tree.h"

#include "base/error.h"
#include "parser.h"
#include "rewrite/sites/site.h"
#include "words.h"

#include <pthread.h>

/* The grammar's names for each type. Named nodes that are not listed become NODE_OTHER. */
static const char *const grammar_names[] = {
    [NODE_NOTHING] = "comment line_continuation string_start string_content string_end",
    [NODE_BLOCK] = "module block",
    [NODE_EXPRESSION_STATEMENT] = "expression_statement",
    [NODE_ASSIGNMENT] = "assignment",
    [NODE_AUGMENTED] = "augmented_assignment",
    [NODE_FOR] = "for_statement for_in_clause",
    [NODE_FUNCTION] = "function_definition",
    [NODE_CLASS] = "class_definition",
    [NODE_DECORATED] = "decorated_definition",
    [NODE_DECORATOR] = "decorator",
    [NODE_IMPORT] = "import_statement",
    [NODE_IMPORT_FROM] = "import_from_statement",
    [NODE_IMPORT_FUTURE] = "future_import_statement",
    [NODE_GLOBAL] = "global_statement",
    [NODE_NONLOCAL] = "nonlocal_statement",
    [NODE_TYPE_ALIAS] = "type_alias_statement",
    [NODE_DOTTED_NAME] = "dotted_name",
    [NODE_ALIASED_IMPORT] = "aliased_import",
    [NODE_WILDCARD] = "wildcard_import",
    [NODE_PARAMETERS] = "parameters lambda_parameters",
    [NODE_PARAMETER] = "typed_parameter default_parameter typed_default_parameter",
    [NODE_TYPE] = "type",
    [NODE_PATTERNS] = "pattern_list tuple_pattern list_pattern",
    [NODE_AS_TARGET] = "as_pattern_target",
    [NODE_CASE_PATTERN] = "case_pattern",
    [NODE_ARGUMENTS] = "argument_list",
    [NODE_KEYWORD] = "keyword_argument",
    [NODE_SPLAT] = "list_splat dictionary_splat list_splat_pattern dictionary_splat_pattern",
    [NODE_SLICE] = "slice",
    [NODE_INTERPOLATION] = "interpolation format_expression",
    [NODE_WITH_CLAUSE] = "with_clause",
    [NODE_IDENTIFIER] = "identifier",
    [NODE_ATTRIBUTE] = "attribute",
    [NODE_SUBSCRIPT] = "subscript",
    [NODE_CALL] = "call",
    [NODE_PARENTHESES] = "parenthesized_expression",
    [NODE_INTEGER] = "integer true false",
    [NODE_FLOAT] = "float",
    [NODE_NONE] = "none",
    [NODE_STRING] = "string",
    [NODE_STRINGS] = "concatenated_string",
    [NODE_DISPLAY] = "list tuple set dictionary",
    [NODE_COMPREHENSION] =
        "list_comprehension set_comprehension dictionary_comprehension generator_expression",
    [NODE_AWAIT] = "await",
    [NODE_UNARY] = "unary_operator",
    [NODE_BINARY] = "binary_operator",
    [NODE_COMPARISON] = "comparison_operator not_operator",
    [NODE_BOOLEAN] = "boolean_operator",
    [NODE_CONDITIONAL] = "conditional_expression",
    [NODE_LAMBDA] = "lambda",
    [NODE_WALRUS] = "named_expression",
    [NODE_BARE_TUPLE] = "expression_list",
    [NODE_YIELD] = "yield",
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static uint8_t *symbol_types;
static uint32_t symbol_count;

static void map_symbols(void)
{
    const TSLanguage *python = tree_sitter_python();

    symbol_count = ts_language_symbol_count(python);
    symbol_types = allocate(symbol_count, sizeof *symbol_types);

    for (uint32_t symbol = 0; symbol < symbol_count; symbol++) {
        if (ts_language_symbol_type(python, (TSSymbol)symbol) != TSSymbolTypeRegular)
            continue;

        const char *name = ts_language_symbol_name(python, (TSSymbol)symbol);

        symbol_types[symbol] = NODE_OTHER;
        for (size_t type = 0; type < COUNT(grammar_names); type++)
            if (grammar_names[type] && is_among(name, grammar_names[type]))
                symbol_types[symbol] = (uint8_t)type;
    }
}

static void note_error(struct tree *tree, node_id parent, uint32_t offset)
{
    if (tree->error_count++ == 0)
        tree->first_error = offset;

    /* An error that lies between the statements of a block spoils none of them. */
    for (; parent && type_of(tree, parent) != NODE_BLOCK; parent = parent_of(tree, parent)) {
        if (tree->nodes.items[parent].broken)
            return;
        tree->nodes.items[parent].broken = true;
    }
}

static bool leads_with_operand(enum node_type type)
{
    return type == NODE_BINARY || type == NODE_CALL || type == NODE_ATTRIBUTE ||
           type == NODE_SUBSCRIPT;
}

/* The grammar sometimes reads `*a + b` as `(*a) + b`. Give the star back to the whole. */
static void move_star_outward(struct tree *tree, node_id splat)
{
    struct node *nodes = tree->nodes.items;
    uint32_t star = nodes[splat].start;
    node_id operand = first_child(tree, splat);
    node_id top = 0;

    for (node_id id = nodes[splat].parent;
         operand && leads_with_operand(nodes[id].type) && nodes[id].start == star;
         id = nodes[id].parent) {
        nodes[id].start = nodes[operand].start;
        top = id;
    }

    if (top) {
        nodes[top].starred = true;
        nodes[splat].start = nodes[operand].start;
        nodes[splat].type = NODE_PARENTHESES;
    }
}

/* Returns the new node, or 0 for one that the tree leaves out. */
static node_id open_node(struct tree *tree, TSNode from, node_id parent, bool has_errors)
{
    TSSymbol symbol = ts_node_symbol(from);
    enum node_type type = symbol < symbol_count ? symbol_types[symbol] : NODE_ERROR;

    if (has_errors && (type == NODE_ERROR || ts_node_is_missing(from)))
        note_error(tree, parent, ts_node_start_byte(from));
    if (type == NODE_NOTHING)
        return 0;

    list_push(&tree->nodes, (struct node){.start = ts_node_start_byte(from),
                                          .end = ts_node_end_byte(from),
                                          .parent = parent,
                                          .type = (uint8_t)type});
    return (node_id)tree->nodes.count - 1;
}

static void close_node(struct tree *tree, node_id id)
{
    tree->nodes.items[id].after = (node_id)tree->nodes.count;
    list_push(&tree->bottom_up, id);
    if (type_of(tree, id) == NODE_SPLAT)
        move_star_outward(tree, id);
}

static int flatten(struct tree *tree, TSTreeCursor *cursor, bool has_errors)
{
    node_id parent = 0;
    int depth = 0;

    for (;;) {
        node_id id = open_node(tree, ts_tree_cursor_current_node(cursor), parent, has_errors);

        if (id && ts_tree_cursor_goto_first_child(cursor)) {
            if (++depth > SOURCE_DEPTH_LIMIT)
                return fail("it nests more than %d levels deep", SOURCE_DEPTH_LIMIT);
            parent = id;
            continue;
        }
        if (id)
            close_node(tree, id);

        while (!ts_tree_cursor_goto_next_sibling(cursor)) {
            if (!parent)
                return 0;

            ts_tree_cursor_goto_parent(cursor);
            close_node(tree, parent);
            parent = parent_of(tree, parent);
            depth--;
        }
    }
}

int tree_parse(struct tree *out, const struct buffer *source)
{
    *out = (struct tree){.source = buffer_text(source), .length = (uint32_t)source->length};

    if (source->length > SOURCE_SIZE_LIMIT)
        return fail("it is larger than %d MiB", SOURCE_SIZE_LIMIT >> 20);
    if (memchr(out->source, '\0', source->length))
        return fail("it holds NUL bytes, so Python cannot read it; save it as UTF-8");

    TSTree *parsed = parse_python(source);
    if (!parsed)
        return -1;

    pthread_once(&once, map_symbols);
    list_push(&out->nodes, (struct node){0});

    TSNode root = ts_tree_root_node(parsed);
    TSTreeCursor cursor = ts_tree_cursor_new(root);
    int status = flatten(out, &cursor, ts_node_has_error(root));

    /* A missing token that the grammar hides, such as a line end, shows only as this flag. */
    if (ts_node_has_error(root) && out->error_count == 0)
        note_error(out, 0, 0);

    ts_tree_cursor_delete(&cursor);
    release_tree(parsed);
    return status;
}

void tree_free(struct tree *tree)
{
    free(tree->nodes.items);
    free(tree->bottom_up.items);
}

node_id last_child(const struct tree *tree, node_id id)
{
    node_id last = 0;

    each_child (child, tree, id)
        last = child;
    return last;
}

node_id child_of_type(const struct tree *tree, node_id id, enum node_type type)
{
    each_child (child, tree, id)
        if (type_of(tree, child) == type)
            return child;
    return 0;
}

bool has_wildcard_import(const struct tree *tree)
{
    each_item (node, &tree->nodes)
        if (node->type == NODE_WILDCARD)
            return true;
    return false;
}

static bool has_bytes(const struct tree *tree, node_id id, const char *bytes, size_t length)
{
    const struct node *node = node_at(tree, id);

    return node->end - node->start == length &&
           memcmp(tree->source + node->start, bytes, length) == 0;
}

int plain_arguments(node_id *out, const struct tree *tree, node_id call, int most)
{
    int count = 0;

    if (type_of(tree, second_child(tree, call)) != NODE_ARGUMENTS)
        return 0;

    each_child (argument, tree, second_child(tree, call)) {
        if (count == most || type_of(tree, argument) < NODE_IDENTIFIER ||
            node_at(tree, argument)->starred)
            return 0;
        out[count++] = argument;
    }
    return count;
}

bool node_is(const struct tree *tree, node_id id, const char *text)
{
    return has_bytes(tree, id, text, strlen(text));
}

bool nodes_read_alike(const struct tree *tree, node_id a, node_id b)
{
    const struct node *other = node_at(tree, b);

    return has_bytes(tree, a, tree->source + other->start, other->end - other->start);
}

uint32_t skip_blanks(const struct tree *tree, uint32_t offset)
{
    for (;;) {
        offset += (uint32_t)strspn(tree->source + offset, " \t\f\r\n\\");
        if (tree->source[offset] != '#')
            return offset;
        offset += (uint32_t)strcspn(tree->source + offset, "\r\n");
    }
}
