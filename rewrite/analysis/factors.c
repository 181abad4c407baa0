#include "factors.h"

#include "base/text.h"
#include "dataflow.h"
#include "rewrite/syntax/literals.h"

#include <ctype.h>
#include <limits.h>

enum {
    MOST_STEPS = 64,
    NO_AXIS = INT_MIN,
};

struct factors factors_of(const struct module *module, const struct shape *shape)
{
    const struct tree *tree = &module->tree;
    const char *name = callee_name(module, shape->node);
    node_id call = shape->node;

    if (shape->form == FORM_OPERATOR || shape->form == FORM_AUGMENTED)
        return (struct factors){shape->left, shape->right, 0, "matmul"};
    if (!name)
        return (struct factors){.function = ""};

    /* An equation or an addend comes before the factors. A method's owner is its first argument. */
    int first = is_among(name, "einsum") || has_part(name, "add");
    first -= shape->form == FORM_TARGET;

    struct factors factors = {first < 0 ? shape->left : argument_of(module, call, first, "input"),
                              argument_of(module, call, first + 1, "weight"), 0, name};
    if (same_text(name, "einsum"))
        factors.equation = argument_of(module, call, 0, NULL);
    if (factors.equation && type_of(tree, factors.left) == NODE_DISPLAY) {
        factors.right = second_child(tree, factors.left);
        factors.left = first_child(tree, factors.left);
    }
    return factors;
}

/* `arange(12).view(3, 4)` fills a matrix with test data; `arange(12).view(-1, 1)` is positions. */
static bool folds(const struct module *module, node_id call)
{
    const struct tree *tree = &module->tree;

    if (!is_among(callee_name(module, call), "view reshape"))
        return false;
    for (node_id id = second_child(tree, call); id < node_at(tree, call)->after; id++)
        if (node_is(tree, id, "1") && type_of(tree, parent_of(tree, id)) != NODE_UNARY)
            return false;
    return !node_is(tree, argument_of(module, call, 0, NULL), "-1") ||
           argument_of(module, call, 1, NULL);
}

/* `is_folded` says that it is reshaped into a matrix later. */
static bool is_source_of_positions(const struct module *module, node_id id, bool is_folded)
{
    const struct tree *tree = &module->tree;
    const char *callee = callee_name(module, id);
    const char *name = last_name(module, id);

    if (callee)
        return is_among(callee, "meshgrid ndgrid cartesian_prod nonzero") ||
               (is_among(callee, "arange linspace") && !is_folded);

    /* Inside a function, `positions` is as often their embedding. */
    if (is_among(name, "positions position cache_position timesteps"))
        return type_of(tree, id) == NODE_IDENTIFIER && !value_given(module, id);
    return has_ending(name, "position_ids pos_ids coords coordinates inv_freq");
}

/* The operand that an operation only scales or shifts, or 0. */
static node_id scaled_operand(const struct module *module, const struct operation *operation)
{
    bool is_left_plain = is_plain(meaning_of(module, operation->left));
    bool is_right_plain = is_plain(meaning_of(module, operation->right));

    if (is_among(operation->symbol, "/ // %"))
        return operation->left;
    if (!is_among(operation->symbol, "* + -"))
        return 0;

    if (!(meaning_of(module, operation->left) & (ANYTHING | INDICES)))
        return operation->right;
    if (is_right_plain || has_part(last_name(module, operation->right), "scal"))
        return operation->left;
    return is_left_plain ? operation->right : 0;
}

static node_id step_back(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;
    struct operation operation = operation_at(module, id);
    enum node_type type = type_of(tree, id);

    if (operation.symbol[0])
        return scaled_operand(module, &operation);
    if (type == NODE_UNARY || type == NODE_CONDITIONAL || type == NODE_DISPLAY)
        return first_child(tree, id);
    if (is_among(callee_name(module, id), "cat concat stack tensor as_tensor Buffer"))
        return argument_of(module, id, 0, NULL);
    return same_numbers(module, id);
}

bool holds_positions(const struct module *module, node_id id)
{
    bool is_folded = false;

    for (int step = 0; id && step < MOST_STEPS; step++) {
        if (is_source_of_positions(module, id, is_folded))
            return true;

        is_folded |= folds(module, id);
        if (is_among(callee_name(module, id), "cat concat stack"))
            is_folded = false;
        id = step_back(module, id);
    }
    return false;
}

/* Where the last None of `x[..., None]` or `x[:, None]` puts its axis. */
static int axis_of_subscript(const struct tree *tree, node_id subscript)
{
    int axis = NO_AXIS;
    int count = 0;
    bool has_ellipsis = false;

    for (node_id id = second_child(tree, subscript); id; id = next_sibling(tree, id), count++) {
        if (type_of(tree, id) == NODE_NONE)
            axis = count;
        else if (node_is(tree, id, "...") && axis == NO_AXIS)
            has_ellipsis = true;
        else if (type_of(tree, id) != NODE_SLICE && !node_is(tree, id, "..."))
            return NO_AXIS;
    }
    return has_ellipsis && axis != NO_AXIS ? axis - count : axis;
}

/* Where the last 1 among the sizes of `x.view(n, 1)` stands. */
static int axis_of_sizes(const struct tree *tree, node_id list)
{
    int axis = NO_AXIS;

    each_child (size, tree, list) {
        if (node_is(tree, size, "1"))
            axis = -1;
        else if (axis != NO_AXIS)
            axis--;
    }
    return axis;
}

/* The axis of size 1 that an expression was given last: from 0 at the front, or -1 at the end. */
static int new_axis(const struct module *module, node_id id)
{
    const struct tree *tree = &module->tree;

    for (int step = 0; same_tensor(module, id) && step < MOST_STEPS; step++)
        id = same_tensor(module, id);

    if (type_of(tree, id) == NODE_SUBSCRIPT)
        return axis_of_subscript(tree, id);
    if (is_among(callee_name(module, id), "view reshape"))
        return axis_of_sizes(tree, second_child(tree, id));
    if (!same_text(callee_name(module, id), "unsqueeze"))
        return NO_AXIS;

    const struct node *axis =
        node_at(tree, argument_of(module, id, !receiver_of(module, id), "dim"));
    char *end = NULL;
    long number = strtol(tree->source + axis->start, &end, 10);
    return axis->end && end == tree->source + axis->end && labs(number) < 64 ? (int)number
                                                                             : NO_AXIS;
}

/* Whether an einsum of several operands keeps every index in its result. */
static bool sums_nothing(const char *equation)
{
    const char *result = strstr(equation, "->");

    if (!strchr(equation, ','))
        return false;

    for (const char *at = equation; *at && at != result; at++)
        if (isalpha((unsigned char)*at) && (result ? !strchr(result, *at) : !!strchr(at + 1, *at)))
            return false;
    return true;
}

bool is_outer_product(const struct module *module, const struct factors *factors)
{
    if (factors->equation) {
        char *equation = read_string(&module->tree, factors->equation);
        bool is_outer = equation && sums_nothing(equation);

        free(equation);
        return is_outer;
    }
    if (!is_among(factors->function, "matmul mm bmm addmm addmm_ baddbmm baddbmm_"))
        return false;

    int left = new_axis(module, factors->left);
    int right = new_axis(module, factors->right);
    if (left == -1 || right == -2)
        return true;
    if (!same_text(factors->function, "matmul"))
        return left == (has_part(factors->function, "bmm") ? 2 : 1);

    /* `a[:, :, None] @ b[:, None, :]`, unless its axes pair up the heads of attention. */
    return left > 0 && right == left - 1 &&
           !(is_attention_operand(module, factors->left) &&
             is_attention_operand(module, factors->right));
}

static bool is_attention_name(const char *name)
{
    text_list words = {0};
    bool found = has_part(name, "query queries qkv attn");

    split_text(&words, name ? name : "", "_");
    each_item (word, &words)
        found |= is_among(*word, "q k v Q K V kv key keys value values");
    text_list_free(&words);
    return found;
}

bool is_attention_operand(const struct module *module, node_id id)
{
    for (int step = 0; id && step < MOST_STEPS; step++, id = step_back(module, id))
        if (has_part(callee_name(module, id), "softmax") ||
            is_attention_name(last_name(module, id)))
            return true;
    return false;
}
