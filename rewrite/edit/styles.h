/* The patch styles, as planners of splices. */
#ifndef REWRITE_STYLES_H
#define REWRITE_STYLES_H

#include "import_order.h"
#include "rewrite/analysis/module.h"
#include "rewrite/sites/choice.h"
#include "splice.h"

/* style_swap.c: the default style, and the worker's overlay. `whole` also plans the import. */
void plan_swaps(struct splices *splices, const struct module *module, const struct choice *choice,
                bool whole);

/* Whether a site that is on is written in that style. With wrappers, most are not. */
static inline bool takes_swap(const struct choice *choice, const struct shape *shape)
{
    return choice->style != STYLE_MPEMU || shape->swap || shape->form == FORM_FUSION;
}

/* What the parts of that planner share. */
struct swap_plan {
    struct splices *splices;
    const struct module *module;
    const struct choice *choice;
    bool is_whole;

    char *package; /* the name under which new code reaches fp8swap; NULL if there is none */
    struct import_place new_import; /* or zeros, where the file has one */
    uint32_t after_imports;         /* where constants go */

    const char *
        *constants; /* for each site, the name that stands for its recipe and rules; or NULL */
    text_list new_names;
    LIST(size_t) new_constants; /* for each of those, a site that uses it */
    size_t kept_count;          /* of the module's constants; ours are taken out from there on */
};

/*
 * package.c: finds the name for the package, and plans its import. An import that the file does not
 * use yet is left to the user, so that taking ours out gives their bytes back.
 */
void plan_package(struct swap_plan *plan, bool adds, bool keeps);

/*
 * rules.c: names the constant of each site with rules. Then, once the package is known, it plans
 * them, and the calls of swap_installed.
 */
void name_constants(struct swap_plan *plan);
void plan_constants(const struct swap_plan *plan);

/* Appends the argument that gives a site its recipe: a literal, a constant or the site's number. */
void add_recipe_argument(struct buffer *out, const struct swap_plan *plan, size_t site);

/* The name that a statement binds, if it is `import fp8swap` and no more; else 0. */
node_id package_imported_as(const struct tree *tree, node_id statement);

/* Makes `a + b` into `callee(a, b`, and `a += b` into `a = callee(a, b`. The caller closes it. */
void open_operator_call(struct splices *splices, const struct shape *shape, const char *callee);

/* Puts a comma in place of the operator between two operands, or the reverse. */
void replace_operator(struct splices *splices, const struct shape *shape, char symbol);

/* revert.c: takes one swap out. */
void plan_revert(struct splices *splices, const struct module *module, const struct shape *shape);

/* Whether `inner` needs brackets to stand where `place`, which is around it, does. */
bool needs_brackets_at(const struct module *module, node_id inner, node_id place);

/* wrap.c: breaks each line once that swaps have taken past the limit. plan_revert undoes it. */
void plan_wraps(struct splices *splices, const struct module *module, int limit);

/* fuse.c: fp8swap's function for each pattern. */
extern const char *const fusion_functions[PATTERN_COUNT];

/* One is called before the other swaps are planned and one after, so that these go around them. */
void open_fusion(const struct swap_plan *plan, size_t site);
void close_fusion(const struct swap_plan *plan, size_t site);

/* style_apply.c: adds its lines or takes them out, as the choice says. */
void plan_apply_lines(struct splices *splices, const struct module *module,
                      const struct choice *choice);

/* Whether the file has those lines, and whether they can be added for a line. */
bool applies_plan(const struct module *module);
bool can_apply_at(const struct module *module, struct build_line line);

/* style_mpemu.c. `whole` also plans the import and the lines in __init__. */
void plan_wrappers(struct splices *splices, const struct module *module,
                   const struct choice *choice, bool whole);

#endif
