/* What is selected, by the command line's options or by default, for commands and the workbench. */
#ifndef CORE_SELECTION_REQUEST_H
#define CORE_SELECTION_REQUEST_H

#include "core/deploy/scheme.h"
#include "core/worker/runner.h"
#include "filter.h"

/* All is borrowed, and NULL or empty where it was not given. */
struct plan_request {
    const char *plan; /* a file, or run:NUMBER */
    const char *recipe;
    const char *style;
    const char *scheme; /* in place of the default selection and the recipe */
    struct scheme_options options;
    text_list filters; /* of --select. They take precise sites too. */
    rule_list rules;   /* of --rule and --skip, in the order given */

    bool has_default; /* with no plan and no filter, the default selection is taken */
    bool has_recipes; /* for a search, which no scheme runs: no default scheme is then taken */
    bool measures;    /* the model is going to run in any case */
};

/* All that can be checked before anything is open. */
int request_check(const struct plan_request *request, bool has_evaluator);

/* Whether request_prepare should come before request_apply. The workspace need not be open. */
bool request_needs_baseline(const struct plan_request *request, const struct workspace *workspace);

/* Checks the request, and then loads the model and measures the baseline. A job's work. */
int request_prepare(struct runner *runner, const struct plan_request *request,
                    const struct workspace *workspace, struct job *job);

/*
 * Applies it without committing. `baseline` may be NULL, but a scheme and a KV cache are then left
 * out. The default selection is a quantised checkpoint's own, or else the default scheme's, or
 * else every linear, matmul and attention site that need not stay precise; for --hf, of those that
 * ran. Lost sites, and those that were named but cannot be swapped, are added to `notices`.
 */
int request_apply(text_list *notices, struct plan *plan, const struct plan_request *request,
                  const struct trace *baseline);

/* Appends the sites that any of the filters matches, in order. A bad filter matches none. */
void find_sites(site_list *out, const text_list *filters, const struct plan *plan,
                const struct trace *baseline);

/* Where the command trains, it replaces the default recipe with one that rounds gradients too. */
bool use_training_recipe(struct plan *plan, const struct trace *baseline);

#endif
