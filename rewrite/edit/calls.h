/* Lays out the calls that a patch puts below the imports, with an argument on each line. */
#ifndef REWRITE_CALLS_H
#define REWRITE_CALLS_H

#include "rewrite/sites/choice.h"

struct call_text {
    struct buffer text;
    const char *package;
    const char *line_end;
    int line_limit; /* or 0 */
};

void open_rules_call(struct call_text *call, const char *function, const char *recipe);
void add_site_argument(struct call_text *call, const struct installed_swap *swap);
void close_rules_call(struct call_text *call, const layer_rule_list *rules);

#endif
