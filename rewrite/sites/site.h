/* What a scan finds in one file. Plain data, with no reference to the source or its tree. */
#ifndef REWRITE_SITE_H
#define REWRITE_SITE_H

#include "base/buffer.h"

enum site_kind {
    KIND_MATMUL,
    KIND_ADD,
    KIND_LINEAR,
    KIND_ATTENTION,
    KIND_FUSION,
    KIND_COUNT,
};

/* What a fusion joins. */
enum pattern {
    PATTERN_ADDS,
    PATTERN_LAYERS,
    PATTERN_LINEARS,
    PATTERN_MATMULS,
    PATTERN_SCALE,
    PATTERN_COUNT,
};

enum site_status {
    STATUS_LIKELY,   /* its operands may be floating tensors */
    STATUS_UNLIKELY, /* the source shows that they are not */
    STATUS_BLOCKED,  /* there is no safe rewrite */
    STATUS_COUNT,
};

/* Why a site cannot be rewritten. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_SYNTAX,
    OBSTACLE_COMPILED,
    OBSTACLE_ANNOTATION,
    OBSTACLE_ECHOED,
    OBSTACLE_QUOTES,
    OBSTACLE_DEPTH,
    OBSTACLE_STATEMENT,
    OBSTACLE_EVALUATOR,
    OBSTACLE_INSTALLED,
    OBSTACLE_NO_HOST,
    OBSTACLE_NO_LAYER, /* for the apply style alone */

    /* These stand in the way of the mpemu style alone. */
    OBSTACLE_NO_WRAPPER,
    OBSTACLE_NO_SELF,
    OBSTACLE_CHILDREN,
    OBSTACLE_CONSTRUCTOR,
    OBSTACLE_EARLY,
    OBSTACLE_TARGET,
    OBSTACLE_SWAPPED,
    OBSTACLE_PACKAGE,
    OBSTACLE_COUNT,
};

/* Why a product must keep its precision. A site with a reason is swapped only on request. */
enum precise {
    PRECISE_NO,
    PRECISE_POSITIONS,
    PRECISE_OUTER,
    PRECISE_AUTOCAST,
    PRECISE_ROUTER,
    PRECISE_COUNT,
};

extern const char *const kind_names[KIND_COUNT];
extern const char *const pattern_reasons[PATTERN_COUNT];
extern const char *const status_names[STATUS_COUNT];
extern const char *const obstacle_reasons[OBSTACLE_COUNT];
extern const char *const precise_names[PRECISE_COUNT];
extern const char *const precise_reasons[PRECISE_COUNT]; /* NULL for PRECISE_NO */

enum {
    SOURCE_SIZE_LIMIT = 16 << 20,
    SOURCE_DEPTH_LIMIT = 50000, /* levels of the syntax tree */
    SITE_TEXT_LIMIT = 400,      /* bytes */
};

struct site {
    uint32_t start; /* the bytes of the whole expression or statement */
    uint32_t end;
    uint32_t line;    /* of `start`; both count from 1 */
    uint32_t column;  /* in characters */
    uint32_t ordinal; /* among the sites of this kind in this scope; newer forms come last */

    /* Offsets into the scan's strings. */
    uint32_t scope;   /* "Attention.forward", or "" at the top level */
    uint32_t text;    /* as it reads without any swaps, cut at SITE_TEXT_LIMIT */
    uint32_t recipe;  /* with which the file already swaps it, or "" */
    uint32_t members; /* of a fusion, each on a line; else "" */
    uint32_t rules;   /* that the file gives it, or 0; read them with scan_rules */

    uint8_t kind;
    uint8_t pattern; /* of a fusion */
    uint8_t status;
    uint8_t obstacle;
    uint8_t mpemu_obstacle;
    uint8_t precise; /* as far as the source shows */
    bool is_layer;   /* it builds a layer, or is the base class of one */
    bool is_eager;   /* it has run by the time its module is imported */
};

/* A recipe for some of the layers that one site serves. The strings are borrowed, and UTF-8. */
struct layer_rule {
    const char *glob;
    const char *recipe; /* never NULL; "none" switches the layers off */
    bool ignore_case;
};

/* What else a patch may say of a site's layers, as keywords of `fp8swap.Rules`. */
enum rules_keyword {
    KEYWORD_CALIBRATION, /* the file that holds their calibrated values */
    KEYWORD_SITE,        /* the site's id, by which that file knows it */
    KEYWORD_COUNT,
};

extern const char *const rules_keywords[KEYWORD_COUNT];

/* A LIST, in order: the last rule that matches wins. */
typedef struct {
    struct layer_rule *items;
    size_t count;
    size_t capacity;
    const char *keywords[KEYWORD_COUNT]; /* borrowed like the rules' strings, or NULL */
} layer_rule_list;

/* Whether they say more than a recipe's text can. */
bool needs_constant(const layer_rule_list *rules);

bool same_layer_rules(const layer_rule_list *a, const layer_rule_list *b);

/* A site of an installed package that the file swaps. All but `repeat` are as in struct site. */
struct written_installed {
    uint32_t id;
    uint32_t text;
    uint32_t repeat; /* how many earlier sites of its scope have that text */
    uint32_t recipe;
    uint32_t rules;
};

/* Sites come in the order of their operators, which swapping does not change. */
struct scan {
    LIST(struct site) sites;
    LIST(struct written_installed) installed;
    struct buffer strings;
    uint32_t error_line;    /* of the first syntax error, or 0 */
    uint32_t wrapper_count; /* the numbers below this are taken by mpemu wrappers */
    bool generated;         /* the file says that a program wrote it */
    bool applies_plan;      /* it has the lines of the apply style */
};

static inline const char *scan_string(const struct scan *scan, uint32_t offset)
{
    return scan->strings.data + offset;
}

/* Appends the rules with which the file already swaps a site. They borrow the scan's strings. */
void scan_rules(layer_rule_list *out, const struct scan *scan, uint32_t rules);

/* Keeps a copy of the rules, and returns the value for a site's `rules`. */
uint32_t scan_add_rules(struct scan *scan, const layer_rule_list *rules);

void scan_free(struct scan *scan);

#endif
