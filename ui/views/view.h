/*
 * What a view is. It draws the session, and keeps its own state, such as its cursor, to itself.
 * It changes nothing else: it returns an effect, or points at a target for an action's handler.
 */
#ifndef UI_VIEW_H
#define UI_VIEW_H

#include "core/selection/layers.h"
#include "core/workspace/recent.h"
#include "ui/prompt/prompt.h"
#include "ui/session/session.h"
#include "ui/terminal/draw.h"
#include "ui/text/page.h"

enum {
    MOST_OFFERS = 24
};

/* The actions that have keys in a view, besides GROUP_ALWAYS. */
struct offers {
    unsigned groups;
    struct offer {
        enum action action;
        const char *label;
    } bar[MOST_OFFERS]; /* in the key bar, as many as fit */
    enum action others[MOST_OFFERS];
    bool is_modal; /* it is left before anything else is done, so its bar has no help or quit */
};

/* An option of the evaluator that has a row in its form. */
struct form_field {
    const char *flag;
    struct question question;
};

/* What is under the cursor. */
struct target {
    site_list sites;
    layer_list layers;
    bool is_group;   /* they were not picked one by one */
    bool is_range;   /* the user has marked them */
    bool is_changes; /* they are lines of the patch, which a toggle takes out */

    const struct source_file *file; /* where that is not the first site's */
    uint32_t line;

    const char *recipe;
    const struct scheme *scheme;
    const struct selection *selection; /* a whole plan, which a toggle adopts */
    const struct form_field *field;
    const struct run_record *run;
    char *value; /* that a prompt about it starts with */
};

enum effect_kind {
    EFFECT_NONE,
    EFFECT_DECLINED,   /* the action means nothing to the view now */
    EFFECT_PERFORM,    /* `action`, with `argument` */
    EFFECT_SWITCH,     /* `site`, to `is_on` */
    EFFECT_REOPEN,     /* `recent` */
    EFFECT_PATCH,      /* bring the session's patch up to date */
    EFFECT_SEARCH,     /* make the kept search `number` the session's ranking */
    EFFECT_STEP,       /* move the cursor of the training curves to step `number` */
    EFFECT_EXPERIMENT, /* run `experiment` on `values` */
};

/* What a view asks the workbench to do. The workbench frees its texts and values. */
struct effect {
    enum effect_kind kind;
    enum action action;
    char *argument;
    size_t site;
    bool is_on;
    const struct recent *recent;
    long number;
    int experiment;
    json_t *values;
    struct message message; /* to show, with any kind; or without a text */
};

/* What has happened to the session. Every view hears of it, on screen or not. */
enum news {
    NEWS_OTHER_CODE, /* what follows has nothing to do with what went before */
    NEWS_CLOSING,    /* the workspace and the model's facts are about to be freed */
    NEWS_SITES,      /* there are more sites, or more is known about them */
    NEWS_FILTER,
    NEWS_CHOICE, /* an action was carried out on the view's target */
    NEWS_RUNS,
    NEWS_RANKING, /* one has begun, or has ended */
    NEWS_ESTIMATES,
    NEWS_STEP,
    NEWS_PATCH, /* there is a new one; the old one is freed afterwards */
};

/* A view with its state, which starts as zeros. */
struct pane {
    const struct view *view;
    const struct session *session;
    void *state;
    const struct run_record *run; /* that a page of Results is about */
};

struct view {
    const char *title;
    size_t state_size;
    bool needs_code;
    bool is_overlay;    /* going back leads to the view before it, and not to a place */
    const char *legend; /* for its page of the help, or NULL */

    struct offers offers;
    void (*draw)(const struct pane *pane, struct area area);
    struct effect (*act)(const struct pane *pane, enum action action, const char *argument);

    /* The rest are optional. */
    void (*adjust_offers)(const struct pane *pane, struct offers *offers);
    struct effect (*click)(const struct pane *pane, int y, int x);
    void (*drag)(const struct pane *pane, int x);
    void (*point)(const struct pane *pane, struct target *out);

    /* It is being shown, at `target` unless that is NULL. */
    void (*enter)(const struct pane *pane, const struct target *target);

    /* Brings its state in step with the session, before each key and each frame. */
    struct effect (*update)(const struct pane *pane);
    void (*hear)(const struct pane *pane, enum news news);
    void (*release)(const struct pane *pane);
};

extern const struct view sites_view, model_view, results_view, lab_view, diff_view, start_view,
    evaluator_view, help_view, messages_view;

static inline struct effect no_effect(void)
{
    return (struct effect){.kind = EFFECT_NONE};
}

static inline struct effect handled_if(bool is_handled)
{
    return (struct effect){.kind = is_handled ? EFFECT_NONE : EFFECT_DECLINED};
}

/* `argument` may be NULL. */
static inline struct effect performing(enum action action, const char *argument)
{
    return (struct effect){
        .kind = EFFECT_PERFORM, .action = action, .argument = copy_text(argument)};
}

PRINTF_LIKE(2) struct effect saying(enum role role, const char *format, ...);

/* The site of a target's first site or layer. False if it has neither. */
bool target_site(size_t *out, const struct target *target);

/* Takes an action out of the key bar. */
void withdraw_offer(struct offers *offers, enum action action);

/* A page of tables and charts, from its row `scroll` on, with a colour for each series. */
void draw_charts(const struct page *page, struct area area, int scroll);

/* For a view with nothing to show: what to do about that, under a rule unless `title` is NULL. */
PRINTF_LIKE(3) void draw_advice(struct area area, const char *title, const char *format, ...);

#endif
