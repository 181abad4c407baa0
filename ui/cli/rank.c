/* fp8swap rank */
#include "commands.h"
#include "console.h"

#include "core/search/rank.h"
#include "ui/text/describe.h"

struct work {
    struct batch batch;
    struct ranking *ranking;
};

static int rank(void *argument, struct job *job)
{
    struct work *work = argument;
    const struct options *options = work->batch.options;
    struct rank_options wishes = {
        .metric = options->by,
        .splits = options->split,
        .recipes = options->recipes.count > 1 ? &options->recipes : NULL,
        .schemes = options->compares_schemes ? &options->scheme_options : NULL,
        .estimates = options->estimate,
    };

    return rank_selection(work->ranking, work->batch.runner, &work->batch.selection, &wishes, job);
}

static bool compares_recipes_by_layer(const struct ranked **sorted)
{
    for (const struct ranked **entry = sorted; *entry; entry++)
        if ((*entry)->id && !same_text((*entry)->recipe, (*sorted)->recipe))
            return true;
    return false;
}

static void print_entry(const struct ranked *entry, const struct workspace *workspace,
                        bool names_recipe)
{
    struct buffer line = {0};
    struct buffer interval = {0};

    describe_delta(&line, &entry->metric);
    buffer_format(&line, "%*s", MAX(0, 25 - (int)line.length), "");
    describe_share(&line, 7, entry->share);
    buffer_add_text(&line, "  ");
    if (workspace || !entry->id)
        describe_ranked(&line, entry, workspace, true);
    else
        buffer_format(&line, "%s%s%s", entry->id, entry->path ? "  " : "",
                      entry->path ? entry->path : "");

    if (names_recipe)
        buffer_format(&line, "  %s", entry->recipe);
    if (describe_interval(&interval, &entry->metric))
        buffer_format(&line, "  %s", interval.data);
    if (metric_caveat(&entry->metric))
        buffer_format(&line, "  [%s]", metric_caveat(&entry->metric));
    if (entry->objection)
        buffer_format(&line, "  [engines refuse it: %s]", entry->objection);

    print_field(buffer_text(&line));
    print("\n");
    buffer_free(&interval);
    buffer_free(&line);
}

static void print_as_text(const struct ranking *ranking, const struct workspace *workspace)
{
    const struct ranked **sorted = ranking_sorted(ranking);
    const struct metric *metric = &(*sorted)->metric;
    bool names_recipes = compares_recipes_by_layer(sorted);

    print_field(metric->name);
    print(": baseline %.6g, on %s. The most harmful first.\n\n%-26s FLOPs\n", metric->baseline,
          ranking->device_name, ranking->is_estimated ? "predicted delta" : "delta");
    for (const struct ranked **entry = sorted; *entry; entry++)
        print_entry(*entry, workspace, names_recipes);

    if (ranking->measured < ranking->total)
        print("\nOnly %zu of %zu are measured. The same command goes on from there.\n",
              ranking->measured, ranking->total);
    free(sorted);
}

void print_ranking(const struct ranking *ranking, const struct workspace *workspace, bool as_json)
{
    if (ranking->measured && as_json)
        print_json(ranking_to_json(ranking));
    else if (ranking->measured)
        print_as_text(ranking, workspace);
}

enum exit_code rank_command(const struct options *options)
{
    struct work work = {.ranking = ranking_new()};
    int status = batch_measure(&work.batch, options, rank, &work);

    print_ranking(work.ranking, work.batch.workspace, options->json);
    remark_all(&work.ranking->notes);
    ranking_free(work.ranking);
    return batch_close(&work.batch, status);
}
