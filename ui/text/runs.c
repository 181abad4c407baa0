/* Runs and rankings in lists, two runs compared, and what to do after one. */
#include "describe.h"
#include "training.h"

#include "core/results/budget.h"
#include "core/system/paths.h"

#include <math.h>

#define SUGGESTED_SHARE 0.6 /* of a delta, as a budget */

enum {
    LEAST_RECIPE_WIDTH = sizeof "recipe" - 1
};

void describe_run_heading(struct buffer *out, int recipe_width)
{
    buffer_format(out, "run  sites  FLOPs  standing  %-*s  delta",
                  MAX(recipe_width, LEAST_RECIPE_WIDTH), "recipe");
}

const char *brief_recipe(const struct result *result)
{
    return *result->scheme && !same_text(result->recipe, "mixed") ? result->scheme : result->recipe;
}

void describe_briefly(struct buffer *out, const struct kept_run *run, int recipe_width)
{
    const struct result *result = run->result;
    int width = MAX(recipe_width, LEAST_RECIPE_WIDTH);

    buffer_format(out, "%3ld  %5zu  %4.0f%%  %-9s %-*.*s  ", run->number, result->sites.count,
                  100 * result->flops_emulated, standing_of(result), width, width,
                  brief_recipe(result));
    if (result->training) {
        describe_training_briefly(out, result->training);
    } else if (result->metrics.count) {
        add_field(out, result->metrics.items->name);
        buffer_add_byte(out, ' ');
        describe_delta(out, result->metrics.items);
    }
}

/* The points after the chosen one save more. */
static const char *verdict_on(const json_t *point, bool chosen_misses, bool is_past_chosen)
{
    if (json_is_true(json_object_get(point, "chosen")))
        return chosen_misses ? "chosen, but over the budget when checked" : "chosen";
    if (!json_is_true(json_object_get(point, "within_budget")))
        return "over the budget";
    return is_past_chosen ? "too near the budget" : "fits";
}

static void add_delta(struct buffer *out, const json_t *delta)
{
    if (json_is_number(delta))
        buffer_format(out, " %+11.3g", json_number_value(delta));
    else
        buffer_format(out, " %11s", "-");
}

void describe_trade_off(struct buffer *out, const struct result *result)
{
    size_t count = json_array_size(result->frontier);
    const json_t *last = json_array_get(result->frontier, count - 1);
    bool is_past_chosen = false;
    double shown = 0;

    if (count < 2)
        return;

    buffer_add_text(out, "\nThe trade-off, as the delta of ");
    add_field(out, json_member_text(last, "metric"));
    buffer_format(out, ":\n%12s %8s %11s %11s\n", "saving", "FLOPs", "predicted", "measured");
    for (size_t i = 0; i < count; i++) {
        const json_t *point = json_array_get(result->frontier, i);
        bool is_measured = json_object_get(point, "within_budget") != NULL;
        double saving = json_member_number(point, "saving");

        if (is_measured || saving - shown >= json_member_number(last, "saving") / 10) {
            buffer_format(out, "%11.1f%% %7.1f%%", 100 * saving,
                          100 * json_member_number(point, "flops_emulated"));
            add_delta(out, json_object_get(point, "predicted"));
            add_delta(out, json_object_get(point, "measured"));
            buffer_format(out, is_measured ? "  %s\n" : "\n",
                          verdict_on(point, result->misses_budget, is_past_chosen));
            shown = saving;
        }
        is_past_chosen |= json_is_true(json_object_get(point, "chosen"));
    }
}

/* Ends a command. --hf finds the installed code of a model by itself. */
static void add_plan_and_code(struct buffer *out, const struct kept_run *run)
{
    bool is_located = starts_with(run->model, "hf:");

    buffer_format(out, " --plan run:%ld", run->number);
    each_item (word, &run->arguments) {
        is_located = is_located && strstr(*word, "-packages/");
        if (!is_located) {
            buffer_add_byte(out, ' ');
            add_shell_word(out, *word);
        }
    }
    buffer_add_byte(out, '\n');
}

/* The budgets that were missed; with none given, a share of the delta that has the least noise. */
static void suggest_budgets(text_list *out, const metric_list *metrics, const text_list *budgets)
{
    const struct metric *metric = metrics->items;
    double load = 0;

    each_item (other, metrics)
        metric = same_text(other->measure, "kl") ? other : metric;
    double harm = metric ? metric_harm(metric, metric->direction) : 0;

    if (budget_load(&load, budgets, metrics) == 0 && load > 1)
        text_list_add_all(out, budgets);
    else if (!budgets->count && harm > 0 && isfinite(harm))
        list_push(out, format_text("%s=%.2g", metric->name, SUGGESTED_SHARE * harm));
}

static void add_training_command(struct buffer *out, const struct kept_run *run)
{
    const json_t *training = run->result->training;
    struct blame blame = blame_run(run->result, NULL);
    cure_list cures = {0};

    list_cures(&cures, &blame);
    if (cures.count) {
        char *cured = recipe_with(blame.layer->recipe, cures.items->settings);

        buffer_format(out, "To %s, run it again with --recipe %s\n", cures.items->help, cured);
        free(cured);
    } else if (json_member_count(training, "seeds_needed")) {
        buffer_format(out, "To settle it, run it again with --seeds %.0f\n",
                      json_member_number(training, "seeds_needed"));
    } else if (!blame.fault) {
        buffer_add_text(out, "To train in real FP8: fp8swap export --torchao");
        add_plan_and_code(out, run);
    }
    cures_free(&cures);
}

void describe_next_commands(struct buffer *out, const struct kept_run *run,
                            const text_list *budgets)
{
    const struct result *result = run->result;
    text_list suggested = {0};

    buffer_format(out, "\nThis is run %ld. To see all of it: fp8swap runs %ld --details\n",
                  run->number, run->number);
    if (result->training && result->sites.count) {
        add_training_command(out, run);
        return;
    }

    if (!result->evaluations)
        suggest_budgets(&suggested, &result->metrics, budgets);
    each_item (budget, &suggested) {
        buffer_add_text(out, budget == suggested.items ? "To lose less: fp8swap tune" : "");
        buffer_add_text(out, " --budget ");
        add_shell_word(out, *budget);
    }
    if (suggested.count)
        add_plan_and_code(out, run);

    if (result->sites.count) {
        buffer_add_text(out, *result->scheme && starts_with(run->model, "hf:")
                                 ? "To write a checkpoint: fp8swap export -o FOLDER"
                                 : "To write a patch: fp8swap patch -o fp8.diff");
        add_plan_and_code(out, run);
    }
    text_list_free(&suggested);
}

static void add_change(struct buffer *out, char sign, const char *id, const char *earlier,
                       const char *recipe)
{
    buffer_format(out, "%c ", sign);
    add_field(out, id);
    buffer_format(out, "  (%s%s%s)\n", earlier, *earlier ? " to " : "", recipe);
}

static void add_changed_sites(struct buffer *out, const struct result *first,
                              const struct result *second)
{
    size_t length = out->length;

    each_item (site, &first->sites)
        if (!result_find(second, site->id))
            add_change(out, '-', site->id, "", site->recipe);

    each_item (site, &second->sites) {
        const struct result_site *before = result_find(first, site->id);

        if (!before)
            add_change(out, '+', site->id, "", site->recipe);
        else if (!same_text(before->recipe, site->recipe))
            add_change(out, '~', site->id, before->recipe, site->recipe);
    }
    if (out->length == length)
        buffer_add_text(out, "They have the same sites and recipes.\n");
}

void describe_difference(struct buffer *out, const struct kept_run *first,
                         const struct kept_run *second)
{
    bool have_one_baseline = true;

    buffer_format(out, "%-24s delta in run %-4ld delta in run %-4ld difference\n", "metric",
                  first->number, second->number);
    each_item (metric, &first->result->metrics) {
        const struct metric *other = metrics_find(&second->result->metrics, metric->name);

        if (other) {
            add_padded_field(out, metric->name, 24);
            buffer_format(out, " %-+17.4g %-+17.4g %+.4g\n", metric_delta(metric),
                          metric_delta(other), metric_delta(other) - metric_delta(metric));
        }
        have_one_baseline &= other && other->baseline == metric->baseline;
    }

    for (int i = 0; i < 2; i++) {
        buffer_format(out, "\nRun %ld: ", (i ? second : first)->number);
        describe_conditions(out, (i ? second : first)->result);
    }
    buffer_add_text(out, have_one_baseline
                             ? "\n\n"
                             : "\nTheir baselines differ: so did the model, data or device.\n\n");
    add_changed_sites(out, first->result, second->result);

    const json_t *rules[] = {json_object_get(first->plan, "rules"),
                             json_object_get(second->plan, "rules")};
    for (int i = 0; i < 2 && !json_equal(rules[0], rules[1]); i++) {
        const struct kept_run *run = i ? second : first;

        if (json_array_size(rules[i]))
            buffer_format(out, "\nRun %ld. ", run->number);
        describe_rules(out, run->plan);
    }
}

void describe_ranked(struct buffer *out, const struct ranked *entry,
                     const struct workspace *workspace, bool with_folders)
{
    if (entry->site == ALL_SITES) {
        buffer_add_text(out, entry->scheme ? entry->scheme->name : entry->recipe);
        return;
    }

    struct site_ref ref = workspace_site(workspace, entry->site);
    buffer_format(out, "%s:%u  ", with_folders ? ref.file->path : path_name(ref.file->path),
                  ref.site->line);
    add_on_one_line(out, entry->path ? entry->path : site_text(ref));
}
