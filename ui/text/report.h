/* --report: a run as a web page; or as Markdown or CSV, with what is needed to repeat it. */
#ifndef UI_REPORT_H
#define UI_REPORT_H

#include "core/lab/gpus.h"
#include "core/results/estimates.h"
#include "core/results/history.h"

struct report {
    const struct kept_run *run;
    const struct gpu *gpu; /* to predict speed for, or NULL for that of the run */

    /* Only a page has the rest. Without `estimates` of the run's selection, it explains nothing. */
    const struct estimates *estimates;
    const struct selection *selection;
    const struct trace *baseline;
    bool has_samples;
};

int check_report_path(const char *path);
bool is_page_path(const char *path);
int write_report(const struct report *report, const char *path);

/* web_page.c: one file that loads nothing and runs no script. */
void write_page(struct buffer *out, const struct report *report);

#endif
