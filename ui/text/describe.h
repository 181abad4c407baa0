/* Results and patches in words, for the screen and for the headless commands alike. */
#ifndef UI_DESCRIBE_H
#define UI_DESCRIBE_H

#include "base/text.h"
#include "core/lab/gpus.h"
#include "core/patch/patch.h"
#include "core/results/history.h"
#include "core/search/rank.h"

/* ---- metrics.c ---- */

/* "+0.0271 (+0.56%)" */
void describe_delta(struct buffer *out, const struct metric *metric);

/* "95% in [+0.017, +0.037]", in the delta's own unit. Returns whether it has one. */
bool describe_interval(struct buffer *out, const struct metric *metric);

/* "within noise", "too few samples", or NULL. */
const char *metric_caveat(const struct metric *metric);

/* All three together. */
void describe_delta_fully(struct buffer *out, const struct metric *metric);

/* A table, with a line for each. */
void describe_metrics(struct buffer *out, const metric_list *metrics);

/* Only the first two, KL, and those with a budget or that are lost; all if `budgets` is NULL. */
void describe_main_metrics(struct buffer *out, const metric_list *metrics,
                           const struct result *result, const text_list *budgets);

/* A line with the KL that bf16 itself has, or nothing. */
void describe_yardstick(struct buffer *out, const struct result *result);

/* "31.2", "exact" or "-"; and "0.12%", which is "0%" only for nothing at all. */
void describe_sqnr(struct buffer *out, int width, double decibels);
void describe_share(struct buffer *out, int width, double share);

/* ---- describe.c ---- */

/* "12 s, 3 min left" */
char *describe_time(const struct job_status *status);

#define UNTRAINED_WARNING "The weights are untrained, so this says little about a trained model.\n"

/* "61% of matrix FLOPs emulated, e4m3, on CPU" */
void describe_conditions(struct buffer *out, const struct result *result);

/* A tuned plan's headline: "Held out, logits.kl is +0.0128: within the budget." Else nothing. */
void describe_held_out(struct buffer *out, const struct result *result);

/* "verified" and the like, or "over the budget". */
const char *standing_of(const struct result *result);

/* Of the matrix FLOPs, at no site. */
double unreached_share(const struct result *result);

/* Its metrics, conditions and notes, as lines of text. */
void describe_result(struct buffer *out, const struct result *result);

/* The same and the gain in a few lines, with every warning. `budgets` may be empty. */
void describe_verdict(struct buffer *out, const struct result *result, const struct gpu *gpu,
                      const text_list *budgets);

/* The rules of what plan_to_json gives, under a heading; or nothing. */
void describe_rules(struct buffer *out, const json_t *plan);

/* Those that its layers ran with, which rules may have changed from its own. */
NEVER_NULL char *recipes_of_site(const struct result_site *site);

/* A table of its sites, with what their casts counted. Ids are shortened to fit any `width`. */
void describe_sites(struct buffer *out, const struct result *result, int width);

/* All that there is to say of a run. */
void describe_kept_run(struct buffer *out, const struct kept_run *run, const struct gpu *gpu,
                       int width);

/* ---- samples.c ---- */

/* Lines, or nothing. The excerpts show where a few generated texts first differ. */
void describe_first_sample(struct buffer *out, const struct result *result);
void describe_texts(struct buffer *out, const struct result *result, bool with_excerpts);
void describe_writing(struct buffer *out, const struct result *result);

/* Of one of a result's tokens. Shade 0 is up to the mean KL, and each next one is twice that. */
double token_kl(const json_t *token);
int token_shade(const struct result *result, const json_t *token);

/* ---- runs.c ---- */

/* Their metrics side by side, and the sites and rules in which they differ. */
void describe_difference(struct buffer *out, const struct kept_run *first,
                         const struct kept_run *second);

/* A tuned result's frontier: each measured plan, and a predicted one for each tenth of the saving.
 */
void describe_trade_off(struct buffer *out, const struct result *result);

/* The commands that lose less, that keep its plan, and that show all of it. */
void describe_next_commands(struct buffer *out, const struct kept_run *run,
                            const text_list *budgets);

/* Its scheme's name if it has one, and else its recipe. */
const char *brief_recipe(const struct result *result);

/* A table of runs, a line each. Its column of recipes is as wide as the caller says. */
void describe_run_heading(struct buffer *out, int recipe_width);
void describe_briefly(struct buffer *out, const struct kept_run *run, int recipe_width);

/* The place and text of a ranked site, or the recipe that was ranked. */
void describe_ranked(struct buffer *out, const struct ranked *entry,
                     const struct workspace *workspace, bool with_folders);

/* ---- patches.c ---- */

/* "3 sites in 1 file" */
void describe_patch(struct buffer *out, const struct patch *patch);

/* Where a patch went (a file, a branch, or else the sources), and what the patched code needs. */
void describe_next_steps(struct buffer *out, const struct workspace *workspace, const char *saved,
                         const char *branch, enum style style);

/* The body of a commit's message: the plan's recipes and rules, and then a result or NULL. */
void describe_plan_for_commit(struct buffer *out, const struct plan *plan);
void describe_result_for_commit(struct buffer *out, const struct result *result);

#endif
