/* The apply style: a few lines where the model is built, which apply the plan that is named. */
#ifndef REWRITE_STYLE_APPLY_H
#define REWRITE_STYLE_APPLY_H

#include "rewrite/analysis/module.h"
#include "rewrite/sites/choice.h"
#include "splice.h"

/* Whether the file has those lines. */
bool applies_plan(const struct module *module);

/* Whether they can be added for that line. */
bool can_apply_at(const struct module *module, struct build_line line);

/* Adds them or takes them out, as the choice says. */
void plan_apply_lines(struct splices *splices, const struct module *module,
                      const struct choice *choice);

#endif
