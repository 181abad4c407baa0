/* What a workbench had found when it ended, for the next one on the same code and model. */
#ifndef CORE_FINDINGS_FILE_H
#define CORE_FINDINGS_FILE_H

#include "estimates.h"

struct last_findings {
    char *computed;              /* as runner_computed gave it, or NULL */
    long run;                    /* the number of the last, or 0 */
    struct estimates *estimates; /* or NULL */
    text_list budgets;
};

/* They are in the cache, so a failure loses nothing. */
void last_findings_store(const struct last_findings *findings, const struct workspace *workspace);

/* It gives only the budgets if the code or the evaluator has changed. The caller owns it all. */
struct last_findings last_findings_load(const struct workspace *workspace);

#endif
