/*
 * Breaks a line that swaps have made too long, in a way that revert.c can undo from the text alone.
 * A swap's own brackets go with it, so they may hold any breaks. Breaks in the brackets of the call
 * that it wraps are marked by `recipe=`:
 *
 *     self.proj = fp8swap.swap(nn.Linear, recipe="e4m3")(
 *         width, 3 * width, bias=False
 *     )
 */
#include "styles.h"

#include "base/text.h"
#include "rewrite/syntax/lines.h"

#define MARK "recipe="

enum {
    INDENT = 4
};

/* One way to break a line. Each offset may be 0. */
struct wrap {
    uint32_t line;   /* where it starts */
    uint32_t opens;  /* a break here goes one level in */
    uint32_t closes; /* and one here goes back out */
    uint32_t splits; /* a break in place of this space stays at its level */
    uint32_t mark;   /* where MARK goes */
    int excess;      /* of its longest part over the limit */
};

struct wrapper {
    const struct module *module;
    struct splices plain; /* the edits that would take every swap out */
    int limit;
    LIST(struct wrap) wraps; /* the best so far for each line */
};

static int count_characters(const char *text, size_t length)
{
    int count = 0;

    for (size_t i = 0; i < length; i++)
        count += !utf8_continues(text[i]);
    return count;
}

static int width_of(const struct tree *tree, uint32_t start, uint32_t end)
{
    return count_characters(tree->source + start, end - start);
}

/* A line that is too long without its swaps is left as its author had it. */
static bool has_outgrown(const struct wrapper *wrapper, uint32_t offset)
{
    const struct tree *tree = &wrapper->module->tree;
    uint32_t start = line_start_at(tree, offset);
    uint32_t stop = line_stop_at(tree, offset);
    struct buffer plain = {0};

    if (width_of(tree, start, stop) <= wrapper->limit)
        return false;

    splices_apply(&plain, &wrapper->plain, start, stop, SIZE_MAX);
    bool did_fit = count_characters(buffer_text(&plain), plain.length) <= wrapper->limit;
    buffer_free(&plain);
    return did_fit;
}

static int longest_part(const struct tree *tree, const struct wrap *wrap)
{
    uint32_t stop = line_stop_at(tree, wrap->line);
    uint32_t breaks[] = {wrap->opens, wrap->splits, wrap->closes};
    uint32_t from = wrap->line;
    int before = wrap->mark ? (int)strlen(MARK) : 0;
    int longest = 0;

    each_row (at, breaks) {
        if (*at < wrap->line || *at > stop || !*at)
            continue;

        longest = MAX(longest, before + width_of(tree, from, *at));
        from = *at + (*at == wrap->splits);
        before = indentation_at(tree, *at) + (*at == wrap->opens ? INDENT : 0);
    }
    return MAX(longest, before + width_of(tree, from, stop));
}

/* Of ways that are as good, the first that is offered stays. */
static void offer(struct wrapper *wrapper, uint32_t offset, struct wrap wrap)
{
    const struct tree *tree = &wrapper->module->tree;

    wrap.line = line_start_at(tree, offset);
    int width = width_of(tree, wrap.line, line_stop_at(tree, offset));
    int longest = longest_part(tree, &wrap);

    /* A split is in a line that only a swap's own arguments make up. */
    if (longest >= width || !(wrap.splits ? width > wrapper->limit : has_outgrown(wrapper, offset)))
        return;

    wrap.excess = MAX(0, longest - wrapper->limit);
    each_item (other, &wrapper->wraps) {
        if (other->line == wrap.line) {
            *other = wrap.excess < other->excess ? wrap : *other;
            return;
        }
    }
    list_push(&wrapper->wraps, wrap);
}

static bool is_tight(const struct tree *tree, node_id list)
{
    const struct node *node = node_at(tree, list);

    return node->type == NODE_ARGUMENTS && first_child(tree, list) &&
           node_at(tree, list + 1)->start == node->start + 1 &&
           node_at(tree, last_child(tree, list))->end == node->end - 1;
}

static void offer_call(struct wrapper *wrapper, const struct shape *shape)
{
    const struct tree *tree = &wrapper->module->tree;
    node_id list = second_child(tree, shape->node);
    const struct node *brackets = node_at(tree, list);
    const struct node *recipe = node_at(tree, last_child(tree, second_child(tree, shape->swap)));

    if (shape->node != shape->swap && type_of(tree, shape->node) == NODE_CALL &&
        is_tight(tree, list) && recipe->type != NODE_KEYWORD &&
        brackets->end <= line_stop_at(tree, recipe->start))
        offer(wrapper, recipe->start,
              (struct wrap){.opens = brackets->start + 1,
                            .closes = brackets->end - 1,
                            .mark = recipe->start});
}

static void offer_split(struct wrapper *wrapper, node_id argument)
{
    const struct tree *tree = &wrapper->module->tree;
    uint32_t start = node_at(tree, argument)->start;

    if (!begins_line(tree, start) && tree->source[start - 1] == ' ')
        offer(wrapper, start, (struct wrap){.splits = start - 1});
}

static void offer_swap(struct wrapper *wrapper, const struct shape *shape)
{
    const struct tree *tree = &wrapper->module->tree;
    node_id list = second_child(tree, shape->swap);
    const struct node *brackets = node_at(tree, list);

    if (is_tight(tree, list)) {
        offer(wrapper, has_outgrown(wrapper, brackets->start) ? brackets->start : brackets->end - 1,
              (struct wrap){.opens = brackets->start + 1, .closes = brackets->end - 1});
    } else if (begins_line(tree, node_at(tree, list + 1)->start)) {
        offer_split(wrapper, last_child(tree, list));
        if (shape->form == FORM_AUGMENTED)
            offer_split(wrapper, shape->right);
    }
}

static void plan_wrap(struct splices *splices, const struct wrap *wrap)
{
    const struct tree *tree = splices->tree;
    uint32_t first = wrap->opens ? wrap->opens : wrap->splits;
    const char *step = tree->source[line_start_at(tree, first)] == '\t' ? "\t" : "    ";
    char *new_line = line_break_at(tree, first);

    if (wrap->mark)
        splice_open(splices, 0, wrap->mark, MARK);
    if (wrap->splits) {
        splice_replace(splices, wrap->splits, wrap->splits + 1, "%s", new_line);
    } else {
        splice_open(splices, 0, wrap->opens, "%s%s", new_line, step);
        splice_open(splices, 0, wrap->closes, "%s", new_line);
    }
    free(new_line);
}

static bool can_break(const struct module *module, const struct shape *shape)
{
    return shape->swap &&
           !(module->facts[shape->swap].context & (IN_DOUBLE_QUOTES | IN_SINGLE_QUOTES | IN_ERROR));
}

void plan_wraps(struct splices *splices, const struct module *module, int limit)
{
    struct wrapper wrapper = {.module = module, .plain = {.tree = &module->tree}, .limit = limit};

    each_item (shape, &module->shapes)
        if (shape->swap)
            plan_revert(&wrapper.plain, module, shape);
    splices_sort(&wrapper.plain);

    /* These are the breaks that a formatter would choose first. */
    each_item (shape, &module->shapes)
        if (can_break(module, shape))
            offer_call(&wrapper, shape);
    for (size_t i = module->shapes.count; i-- > 0;)
        if (can_break(module, &module->shapes.items[i]))
            offer_swap(&wrapper, &module->shapes.items[i]);

    each_item (wrap, &wrapper.wraps)
        plan_wrap(splices, wrap);
    splices_free(&wrapper.plain);
    free(wrapper.wraps.items);
}
