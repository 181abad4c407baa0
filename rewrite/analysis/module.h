/*
 * The inside of an analysed file. Each pass fills in its part, in this order:
 *
 *   names.c     what each identifier refers to
 *   constants.c  which variables hold a patch's rules
 *   infer.c     what each expression may be
 *   context.c   what surrounds each expression
 *   find.c      which expressions are sites
 *   ../fusion   which of them can be joined
 *   precise.c   which of them must keep their precision
 *   ../summary.c   the scan that callers see
 */
#ifndef REWRITE_MODULE_H
#define REWRITE_MODULE_H

#include "base/table.h"
#include "meaning.h"
#include "rewrite/sites/site.h"
#include "rewrite/syntax/tree.h"

enum scope_type {
    SCOPE_MODULE,
    SCOPE_CLASS,
    SCOPE_FUNCTION,
    SCOPE_LAMBDA,
    SCOPE_COMPREHENSION,
};

/* Scope 0 is the module. */
struct scope {
    enum scope_type type;
    uint32_t parent;
    node_id node;
};

enum declaration {
    DECLARED_NOWHERE, /* a builtin, an inherited attribute, or a name from `import *` */
    DECLARED_HERE,
    DECLARED_GLOBAL,
    DECLARED_NONLOCAL,
};

/* A variable, or an attribute of `self`. Symbol 0 is "no symbol". */
struct symbol {
    meaning may_be; /* over all of its assignments */
    uint32_t name;
    uint32_t scope;
    uint32_t instance_of; /* a class's scope, for the `self` of its methods */
    uint32_t binding_count;
    uint32_t constant; /* its place among the module's, plus 1; or 0 */
    node_id first_mention;
    node_id last_mention;
    node_id definition; /* its def or class */
    enum declaration declaration;
    bool is_counter; /* somewhere it is an index, the bound of a slice, or a size */
};

enum context {
    IN_ERROR = 1 << 0,
    IN_COMPILED = 1 << 1,
    IN_ANNOTATION = 1 << 2,
    IN_ECHO = 1 << 3,          /* f"{x = }" */
    IN_DOUBLE_QUOTES = 1 << 4, /* of an f-string */
    IN_SINGLE_QUOTES = 1 << 5,
    IN_BRACKETS = 1 << 6,   /* other than those of a swap */
    USED_AS_PLAIN = 1 << 7, /* as an index, a size or part of a string */
};

/* What is known about one node. */
struct fact {
    meaning may_be;
    uint32_t scope;
    uint32_t name;        /* of an identifier */
    uint32_t symbol;      /* of a variable, or of `self.attribute` */
    node_id next_mention; /* of that symbol, in the order of the source */
    node_id previous_binding;
    uint16_t depth; /* the brackets that would be around it with every site swapped */
    uint8_t context;
    bool is_bound; /* it is the target of an assignment */
};

enum form {
    FORM_OPERATOR,  /* a + b          fp8swap.add(a, b, recipe=R) */
    FORM_AUGMENTED, /* a += b         a = fp8swap.iadd(a, b, recipe=R) */
    FORM_CALLEE,    /* f(a, b)        fp8swap.swap(f, R)(a, b) */
    FORM_TARGET,    /* a.f(b), a[i] += b    fp8swap.target(a, R).f(b), and so on */
    FORM_BASE,      /* class A(B):    class A(fp8swap.swap(B, R)): */
    FORM_FUSION,    /* its node is the statement that it goes before */
};

/* A site's place in the tree. */
struct shape {
    enum form form;
    enum site_kind kind;
    node_id node;    /* the whole expression or statement */
    node_id left;    /* the left operand; or the callee or target that a swap wraps */
    node_id right;   /* the right operand, in the first two forms */
    node_id swap;    /* the call of fp8swap, if the file already has it */
    uint32_t anchor; /* the offset of its operator or argument list */
    uint32_t fusion; /* its place among the module's */
    enum precise precise;
    bool is_likely;
    bool is_layer;
    bool is_newer; /* of a form that 0.1 did not find; numbered last, so that older ids hold */
};

enum {
    MOST_MEMBERS = 8
};

struct member {
    node_id node;
    node_id operands[3]; /* the shared input or the piece first */
    uint32_t site;       /* the site that it is itself, plus 1; or 0 */
};

/* A scale has two members: the multiply with its scalar, and the product with its scaled factor. */
struct fusion {
    enum pattern pattern;
    node_id statement;
    struct member members[MOST_MEMBERS];
    size_t member_count;
    bool is_newer;     /* as for a shape */
    bool has_view;     /* lies between a scale's members */
    uint32_t constant; /* which the file has in place of its recipe, as for a symbol */
    uint32_t number;   /* of its variable, from 1 in each function */
    char *written;     /* the recipe with which the file has it, or NULL */
};

/* `fp8swap.Site(...)`. */
struct named_site {
    char *id;
    char *text;
    uint32_t repeat;
};

/* `FP8_RULES = fp8swap.Rules(...)`, or `fp8swap.swap_installed(...)`. It owns its strings. */
struct constant {
    node_id statement;
    char *recipe;
    layer_rule_list rules;
    LIST(struct named_site) sites;
    bool is_ours; /* swaps and fusions use it, and nothing else does */
};

/* Bytes of the file that the analysed source lacks. */
struct cut {
    uint32_t start;
    uint32_t end;
    uint32_t removed; /* by this cut and those before it */
};

struct module {
    struct tree tree;
    struct fact *facts; /* one for each node */

    struct table names;
    struct table symbol_keys;
    LIST(struct symbol) symbols;
    LIST(struct scope) scopes;
    LIST(struct constant) constants;
    LIST(struct constant) installs; /* the calls of swap_installed */

    LIST(struct shape) shapes; /* one for each site of the scan */
    LIST(struct fusion) fusions;
    struct scan scan;

    /* Where the file has fusions, the tree is that of the file without them. */
    struct buffer file; /* borrowed */
    struct buffer unfused;
    LIST(struct cut) cuts;
};

static inline meaning meaning_of(const struct module *module, node_id id)
{
    return module->facts[id].may_be;
}

static inline struct symbol *symbol_of(const struct module *module, node_id id)
{
    return &module->symbols.items[module->facts[id].symbol];
}

#define each_mention(id, module, symbol)                                                           \
    for (node_id(id) = (symbol)->first_mention; (id); (id) = (module)->facts[id].next_mention)

/* An identifier's text. */
static inline const char *name_of(const struct module *module, node_id id)
{
    return table_key(&module->names, module->facts[id].name);
}

void resolve_names(struct module *module);
void infer_meanings(struct module *module);
void mark_contexts(struct module *module);
void find_shapes(struct module *module);
void mark_precise(struct module *module);

/* The symbol that a name would refer to in a scope, or 0. */
uint32_t look_up(const struct module *module, uint32_t scope, const char *name);

/* The def of that name in the body of a class, or 0. */
node_id find_method(const struct module *module, uint32_t scope, const char *name);

/* The identifier that an item of an import statement binds, or 0. */
node_id imported_as(const struct tree *tree, node_id item);

/* The identifier that a parameter binds, or 0. */
node_id parameter_name(const struct tree *tree, node_id parameter);

/* cuts.c: from the analysed source to the file, on either side of a cut at that very place; and
 * back. */
uint32_t offset_in_file(const struct module *module, uint32_t offset, bool is_after_cut);
uint32_t offset_in_source(const struct module *module, uint32_t offset);

#endif
