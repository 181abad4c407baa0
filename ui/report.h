/* Results and patches in words, for the screen and for the headless commands alike. */
#ifndef UI_REPORT_H
#define UI_REPORT_H

#include "core/patch/patch.h"
#include "core/run/result.h"

/* "+0.0271 (+0.56%)" */
void describe_delta(struct buffer *out, const struct metric *metric);

/* "61% of matrix FLOPs emulated, e4m3, on CPU" */
void describe_conditions(struct buffer *out, const struct result *result);

/* The whole result, as lines of text. */
void describe_result(struct buffer *out, const struct result *result);

/* "3 sites in 1 file" */
void describe_patch(struct buffer *out, const struct patch *patch);

/* How to apply a saved patch, and what the patched code needs to run. */
void describe_next_steps(struct buffer *out, const struct workspace *workspace, const char *saved,
                         enum style style);

/* Appends source text as one line. */
void add_on_one_line(struct buffer *out, const char *text);

#endif
