/*
 * Takes a swap out. Text as style_swap.c wrote it gives the original bytes back. Text that a
 * formatter or a person has changed since keeps its meaning, with brackets where it needs them.
 */
#include "styles.h"

#include "base/text.h"
#include "rewrite/analysis/swaps.h"

enum precedence {
    BINDS_LOOSELY,
    BINDS_AS_SUM,
    BINDS_AS_PRODUCT,
    BINDS_AS_SIGN,
    BINDS_AS_ATOM,
};

static enum precedence operator_precedence(const char *symbol)
{
    if (symbol[0] == '+' || symbol[0] == '-')
        return BINDS_AS_SUM;
    if (strcmp(symbol, "**") == 0)
        return BINDS_AS_SIGN;
    return strchr("*@/%", symbol[0]) ? BINDS_AS_PRODUCT : BINDS_LOOSELY;
}

/* A swap counts as an atom here: it sees to its own brackets when it is taken out. */
static enum precedence precedence_of(const struct module *module, node_id id)
{
    enum node_type type = type_of(&module->tree, id);

    if (type == NODE_BINARY)
        return operator_precedence(operation_at(module, id).symbol);
    if (type == NODE_UNARY || type == NODE_AWAIT)
        return BINDS_AS_SIGN;
    return type > NODE_BINARY ? BINDS_LOOSELY : BINDS_AS_ATOM;
}

/* The least precedence that can stand in this place without brackets. */
static enum precedence precedence_wanted(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    node_id parent = parent_of(tree, id);
    node_id user = type_of(tree, parent) == NODE_ARGUMENTS ? parent_of(tree, parent) : parent;
    struct operation operation = operation_at(module, user);
    enum node_type type = type_of(tree, parent);

    if (operation.symbol[0] && !operation.is_augmented)
        return operator_precedence(operation.symbol) + (id == operation.right);
    if (type == NODE_UNARY || type == NODE_AWAIT || unwrap(module, user) != user)
        return BINDS_AS_ATOM;

    bool is_receiver = type == NODE_ATTRIBUTE || type == NODE_SUBSCRIPT || type == NODE_CALL;
    return is_receiver && first_child(tree, parent) == id ? BINDS_AS_ATOM : BINDS_LOOSELY;
}

/* True if the range has a comment, or a line end without a backslash. */
static bool breaks_line(const struct tree *tree, uint32_t start, uint32_t end)
{
    for (uint32_t i = start; i < end; i++) {
        const char *at = tree->source + i;

        if (*at == '#' || ((*at == '\n' || *at == '\r') && at[-1] != '\\' && at[-1] != '\r'))
            return true;
    }
    return false;
}

static bool has_comment(const struct tree *tree, uint32_t start, uint32_t end)
{
    return memchr(tree->source + start, '#', end - start);
}

/* Whether an expression breaks a line outside its own brackets. */
static bool has_bare_break(const struct tree *tree, node_id top)
{
    for (node_id id = top; is_within(tree, id, top);) {
        const struct node *node = node_at(tree, id);
        bool is_index = id != top && type_of(tree, node->parent) == NODE_SUBSCRIPT;
        bool is_enclosed = (is_index && id != node->parent + 1) || node->type == NODE_ARGUMENTS ||
                           node->type == NODE_PARENTHESES || node->type == NODE_DISPLAY ||
                           node->type == NODE_COMPREHENSION || node->type == NODE_STRING;
        node_id next = id == top || is_index ? 0 : next_sibling(tree, id);
        node_id child = is_enclosed ? 0 : first_child(tree, id);

        if ((next && breaks_line(tree, node->end, node_at(tree, next)->start)) ||
            (child && breaks_line(tree, node->start, node_at(tree, child)->start)))
            return true;
        id = is_enclosed ? node->after : id + 1;
    }
    return false;
}

/* Whether what lies between a swap's brackets would not be the same without them. */
static bool leans_on_brackets(const struct module *module, node_id swap, node_id first,
                              node_id last)
{
    const struct tree *tree = &module->tree;
    const struct node *call = node_at(tree, swap);
    uint32_t start = node_at(tree, first)->start;
    uint32_t end = node_at(tree, last)->end;

    if (has_comment(tree, call->start, start) || has_comment(tree, end, call->end))
        return true;
    return (breaks_line(tree, call->start, start) || breaks_line(tree, end, call->end)) &&
           !(module->facts[swap].context & IN_BRACKETS) &&
           (has_bare_break(tree, first) || has_bare_break(tree, last));
}

/* `swap(f, recipe=R)` says that the breaks inside the brackets after it are ours; see wrap.c. */
static void join_arguments(struct splices *splices, const struct shape *shape)
{
    const struct tree *tree = splices->tree;
    node_id list = second_child(tree, shape->node);
    const struct node *brackets = node_at(tree, list);
    uint32_t start = node_at(tree, first_child(tree, list))->start;
    uint32_t end = node_at(tree, last_child(tree, list))->end;

    if (type_of(tree, last_child(tree, second_child(tree, shape->swap))) == NODE_KEYWORD &&
        type_of(tree, shape->node) == NODE_CALL && brackets->type == NODE_ARGUMENTS && end &&
        start == brackets->start + 1 + strspn(tree->source + brackets->start + 1, " \t\r\n") &&
        brackets->end - 1 == end + strspn(tree->source + end, " \t\r\n")) {
        splice_remove(splices, brackets->start + 1, start);
        splice_remove(splices, end, brackets->end - 1);
    }
}

bool needs_brackets_at(const struct module *module, node_id inner, node_id place)
{
    const struct tree *tree = &module->tree;

    return precedence_of(module, inner) < precedence_wanted(module, place) ||
           breaks_line(tree, node_at(tree, place)->start, node_at(tree, inner)->start) ||
           breaks_line(tree, node_at(tree, inner)->end, node_at(tree, place)->end);
}

static void bracket_if_loose(struct splices *splices, const struct module *module, node_id operand)
{
    const struct node *node = node_at(splices->tree, operand);

    if (precedence_of(module, operand) < precedence_wanted(module, operand)) {
        splice_open(splices, node->parent, node->start, "(");
        splice_close(splices, node->parent, node->end, ")");
    }
}

/* Removes an argument with the comma after it, and the spaces up to whatever comes next. */
static void remove_argument(struct splices *splices, node_id argument)
{
    const struct tree *tree = splices->tree;
    uint32_t next = skip_blanks(tree, node_at(tree, argument)->end);

    splice_remove(splices, node_at(tree, argument)->start, node_at(tree, argument)->end);
    if (tree->source[next] == ',')
        splice_remove(splices, next, next + 1);
}

/* Leaves the call's own brackets, with their line breaks and comments, around what is kept. */
static void strip_to_brackets(struct splices *splices, const struct shape *shape, node_id last)
{
    const struct tree *tree = splices->tree;
    node_id list = second_child(tree, shape->swap);
    node_id recipe = next_sibling(tree, last);
    uint32_t end = node_at(tree, last)->end;
    uint32_t comma = skip_blanks(tree, end);
    uint32_t recipe_start = node_at(tree, recipe)->start;

    splice_remove(splices, node_at(tree, shape->swap)->start, node_at(tree, list)->start);
    if (shape->form == FORM_AUGMENTED)
        remove_argument(splices, shape->left);

    splice_remove(splices, comma,
                  has_comment(tree, comma, recipe_start) ? comma + 1 : recipe_start);
    remove_argument(splices, recipe);
}

static void strip_whole(struct splices *splices, const struct shape *shape, node_id first,
                        node_id last)
{
    const struct tree *tree = splices->tree;
    const struct node *call = node_at(tree, shape->swap);
    const char *source = tree->source;
    uint32_t inside = node_at(tree, second_child(tree, shape->swap))->start + 1;

    /* A space inside the bracket marks the one before the call as ours. */
    bool owns_space = source[inside] == ' ' && call->start >= 2 && source[call->start - 1] == ' ' &&
                      is_word_byte(source[call->start - 2]);

    splice_remove(splices, call->start - owns_space, node_at(tree, first)->start);
    splice_remove(splices, node_at(tree, last)->end, call->end);
}

void plan_revert(struct splices *splices, const struct module *module, const struct shape *shape)
{
    const struct tree *tree = &module->tree;
    bool has_operands = shape->form == FORM_OPERATOR || shape->form == FORM_AUGMENTED;
    node_id first = shape->form == FORM_AUGMENTED ? shape->right : shape->left;
    node_id last = has_operands ? shape->right : shape->left;
    char symbol = shape->kind == KIND_ADD ? '+' : '@';

    bool needs_brackets = leans_on_brackets(module, shape->swap, first, last);

    if (shape->form == FORM_OPERATOR) {
        replace_operator(splices, shape, symbol);
        bracket_if_loose(splices, module, first);
        bracket_if_loose(splices, module, last);

        needs_brackets |=
            operator_precedence((char[]){symbol, '\0'}) < precedence_wanted(module, shape->swap);
        needs_brackets |= !(module->facts[shape->swap].context & IN_BRACKETS) &&
                          breaks_line(tree, node_at(tree, first)->end, node_at(tree, last)->start);
    } else if (shape->form == FORM_AUGMENTED) {
        splice_replace(splices, shape->anchor, shape->anchor + 1, "%c=", symbol);
    } else {
        needs_brackets |= precedence_of(module, first) < BINDS_AS_ATOM;
        join_arguments(splices, shape);
    }

    if (needs_brackets)
        strip_to_brackets(splices, shape, last);
    else
        strip_whole(splices, shape, first, last);
}
