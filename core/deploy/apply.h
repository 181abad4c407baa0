/* Turns a scheme into sites and rules, for the model that the baseline saw. */
#ifndef CORE_DEPLOY_APPLY_H
#define CORE_DEPLOY_APPLY_H

#include "core/plan/plan.h"
#include "core/results/trace.h"
#include "scheme.h"

/*
 * Selects the projections, with `recipe`: the scheme's, perhaps with options. Of `earlier` it keeps
 * the KV cache, and the rules for all sites, which apply on top. Free `out` either way.
 */
int select_scheme(struct selection *out, const struct scheme *scheme, const char *recipe,
                  const struct selection *earlier, const struct trace *baseline);

/* Whether most of the model's work on weights is in linear layers, which engines can quantise. */
bool engines_serve(const struct workspace *workspace, const struct trace *baseline);

/* Makes that the plan, with any KV cache of the options. It does not commit. */
int plan_use_scheme(struct plan *plan, const struct scheme *scheme,
                    const struct scheme_options *options, const struct trace *baseline);

/* Gives each attention site that ran a static e4m3 K and V cache; for NULL, takes it away. */
int plan_set_kv_cache(struct plan *plan, const char *scales, const struct trace *baseline);
bool plan_has_kv_cache(const struct plan *plan);

#endif
