/* Rules that do nothing on a model, which are most often misspelt. */
#ifndef CORE_UNMATCHED_H
#define CORE_UNMATCHED_H

#include "core/plan/selection.h"
#include "trace.h"

/* One message for each glob that matches no selected layer, with the nearest module paths. */
void list_unmatched_rules(text_list *out, const struct selection *selection,
                          const struct trace *baseline);

/* How many layers of selected sites (for NULL, of all) a rule matches, even if it does not win. */
size_t count_rule_matches(const struct rule *rule, const struct selection *selection,
                          const struct trace *baseline);

#endif
