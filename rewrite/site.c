#include "site.h"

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
    [OBSTACLE_NO_WRAPPER] = "mpemu has no wrapper for this operation or these arguments",
    [OBSTACLE_NO_SELF] = "it has no module `self` to hold a wrapper",
    [OBSTACLE_CHILDREN] = "its class goes through its children, and would meet the wrapper",
    [OBSTACLE_CONSTRUCTOR] = "its class has no __init__ that can safely make a wrapper",
    [OBSTACLE_EARLY] = "its method may run before __init__ has made the wrapper",
    [OBSTACLE_TARGET] = "a wrapper would evaluate its target twice",
    [OBSTACLE_SWAPPED] = "it is already swapped in the fp8swap style",
};

void scan_free(struct scan *scan)
{
    free(scan->sites.items);
    buffer_free(&scan->strings);
    *scan = (struct scan){0};
}
