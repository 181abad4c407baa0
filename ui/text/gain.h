/* The predicted gain in words. Each adds nothing for a model that has no layer with a weight. */
#ifndef UI_GAIN_H
#define UI_GAIN_H

#include "core/deploy/cost.h"
#include "core/plan/plan.h"

/* "weights 57%, prefill 1.62x, decode 1.48x" */
void describe_gain_briefly(struct buffer *out, const struct gain *gain);

/* That as a line, with what it is compared with. */
void describe_gain_in_a_line(struct buffer *out, const struct outline *outline,
                             const struct gpu *gpu);

/* Lines with each figure, and the assumptions behind them. */
void describe_gain(struct buffer *out, const struct outline *outline, const struct gpu *gpu);

/* A sentence on what one site would gain if it alone were on. */
void describe_site_gain(struct buffer *out, const struct plan *plan, const struct trace *baseline,
                        size_t site, const struct gpu *gpu);

#endif
