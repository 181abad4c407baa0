#include "site.h"

#include "base/text.h"

const char *const kind_names[KIND_COUNT] = {"matmul", "add", "linear", "attention", "fusion"};

const char *const pattern_reasons[PATTERN_COUNT] = {
    [PATTERN_ADDS] = "adds on the pieces of one tensor become one add",
    [PATTERN_LAYERS] = "linear layers that share an input become one product",
    [PATTERN_LINEARS] = "linear maps that share an input become one product",
    [PATTERN_MATMULS] = "products that share a factor become one",
    [PATTERN_SCALE] = "a multiply by a scalar becomes the product's own scale",
};

const char *const status_names[STATUS_COUNT] = {"likely", "unlikely", "blocked"};

const char *const obstacle_reasons[OBSTACLE_COUNT] = {
    [OBSTACLE_SYNTAX] = "its statement has a syntax error",
    [OBSTACLE_COMPILED] = "TorchScript, Triton or Numba compiles this code from its source",
    [OBSTACLE_ANNOTATION] = "it is part of a type annotation",
    [OBSTACLE_ECHOED] = "the f-string prints this expression's own text",
    [OBSTACLE_QUOTES] = "the f-strings around it leave no kind of quote for a recipe",
    [OBSTACLE_DEPTH] = "swapping it would nest calls deeper than Python can parse",
    [OBSTACLE_STATEMENT] = "a bare tuple, a yield or a bracketed target cannot be an argument",
    [OBSTACLE_EVALUATOR] = "it is part of evaluate(), which measures the result",
    [OBSTACLE_INSTALLED] = "an installed package takes no fusion, and no swap that runs on import",
    [OBSTACLE_NO_HOST] = "it is in an installed package, and none of your files runs before it",
    [OBSTACLE_NO_LAYER] = "the apply style reaches only layers",
    [OBSTACLE_NO_WRAPPER] = "mpemu has no wrapper for this operation or these arguments",
    [OBSTACLE_NO_SELF] = "it has no module `self` to hold a wrapper",
    [OBSTACLE_CHILDREN] = "its class goes through its children, and would meet the wrapper",
    [OBSTACLE_CONSTRUCTOR] = "its class has no __init__ that can safely make a wrapper",
    [OBSTACLE_EARLY] = "its method may run before __init__ has made the wrapper",
    [OBSTACLE_TARGET] = "a wrapper would evaluate its target twice",
    [OBSTACLE_SWAPPED] = "it is already swapped in the fp8swap style",
    [OBSTACLE_PACKAGE] = "the mpemu style cannot reach into an installed package",
};

const char *const precise_names[PRECISE_COUNT] = {"no", "positions", "outer", "autocast", "router"};

const char *const precise_reasons[PRECISE_COUNT] = {
    [PRECISE_POSITIONS] = "it multiplies positions, indices or coordinates",
    [PRECISE_OUTER] = "its summed dimension is 1, so it only multiplies pairs of numbers",
    [PRECISE_AUTOCAST] = "the code disables autocast to compute it in f32",
    [PRECISE_ROUTER] = "it is the router that chooses among experts",
};

const char *const rules_keywords[KEYWORD_COUNT] = {"calibration", "site"};

bool needs_constant(const layer_rule_list *rules)
{
    return rules->count || rules->keywords[KEYWORD_CALIBRATION] || rules->keywords[KEYWORD_SITE];
}

bool same_layer_rules(const layer_rule_list *a, const layer_rule_list *b)
{
    if (a->count != b->count)
        return false;

    for (size_t i = 0; i < KEYWORD_COUNT; i++)
        if (!same_text(a->keywords[i], b->keywords[i]))
            return false;
    for (size_t i = 0; i < a->count; i++)
        if (!same_text(a->items[i].glob, b->items[i].glob) ||
            !same_text(a->items[i].recipe, b->items[i].recipe) ||
            a->items[i].ignore_case != b->items[i].ignore_case)
            return false;
    return true;
}

/* In a scan's strings, a rule is one of these bytes, its glob and its recipe. */
enum {
    NO_MORE_RULES,
    RULE_WITH_CASE,
    RULE_IGNORING_CASE,
    FIRST_KEYWORD, /* and its value alone */
};

void scan_rules(layer_rule_list *out, const struct scan *scan, uint32_t rules)
{
    for (const char *at = scan_string(scan, rules); *at != NO_MORE_RULES;) {
        int kind = (unsigned char)*at;
        const char *text = at + 1;

        at = text + strlen(text) + 1;
        if (kind >= FIRST_KEYWORD) {
            out->keywords[(kind - FIRST_KEYWORD) % KEYWORD_COUNT] = text;
        } else {
            list_push(out, (struct layer_rule){text, at, kind == RULE_IGNORING_CASE});
            at += strlen(at) + 1;
        }
    }
}

uint32_t scan_add_rules(struct scan *scan, const layer_rule_list *rules)
{
    uint32_t offset = (uint32_t)scan->strings.length;

    if (!needs_constant(rules))
        return 0;

    each_item (rule, rules) {
        buffer_add_byte(&scan->strings, rule->ignore_case ? RULE_IGNORING_CASE : RULE_WITH_CASE);
        buffer_add(&scan->strings, rule->glob, strlen(rule->glob) + 1);
        buffer_add(&scan->strings, rule->recipe, strlen(rule->recipe) + 1);
    }
    for (int i = 0; i < KEYWORD_COUNT; i++) {
        if (rules->keywords[i]) {
            buffer_add_byte(&scan->strings, (char)(FIRST_KEYWORD + i));
            buffer_add(&scan->strings, rules->keywords[i], strlen(rules->keywords[i]) + 1);
        }
    }
    buffer_add_byte(&scan->strings, NO_MORE_RULES);
    return offset;
}

void scan_free(struct scan *scan)
{
    free(scan->sites.items);
    free(scan->installed.items);
    buffer_free(&scan->strings);
    *scan = (struct scan){0};
}
