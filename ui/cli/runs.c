/* fp8swap runs */
#include "commands.h"
#include "console.h"

#include "core/search/record.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "ui/text/describe.h"
#include "ui/text/report.h"

static json_t *summary_of(const struct kept_run *run)
{
    const struct result *result = run->result;

    return json_pack(
        "{s:I, s:s, s:s, s:o, s:s, s:s, s:f, s:s, s:o}", "number", (json_int_t)run->number, "time",
        run->time, "workspace", run->workspace_name, "model", json_text(run->model), "device",
        result->device, "recipe", result->recipe, "flops_emulated", result->flops_emulated,
        "standing", standing_names[result->standing], "metrics", metrics_to_json(&result->metrics));
}

/* Every Hugging Face model has the same code, so it goes by its own name. */
static const char *name_of(const char *model, const char *workspace_name)
{
    return starts_with(model, "hf:") ? path_name(model + strlen("hf:")) : workspace_name;
}

static void list(bool as_json)
{
    run_list runs = {0};
    text_list notices = {0};
    struct buffer line = {0};
    int recipe_width = 0;
    int name_width = (int)strlen("model");

    history_list(&runs, &notices, NULL);
    remark_all(&notices);
    each_item (run, &runs) {
        recipe_width = MAX(recipe_width, (int)strlen(brief_recipe(run->result)));
        name_width = MAX(name_width, field_width(name_of(run->model, run->workspace_name)));
    }

    describe_run_heading(&line, recipe_width);
    if (!runs.count)
        remark("No run has been kept yet. Try: fp8swap run --demo");
    else if (!as_json)
        print("%-10s  %-*s  %s\n", "date", name_width, "model", buffer_text(&line));

    each_item (run, &runs) {
        buffer_truncate(&line, 0);
        buffer_format(&line, "%-10.10s  ", run->time);
        add_padded_field(&line, name_of(run->model, run->workspace_name), name_width);
        buffer_add_text(&line, "  ");
        describe_briefly(&line, run, recipe_width);

        if (as_json) {
            print_json(summary_of(run));
        } else {
            print_field(buffer_text(&line));
            print("\n");
        }
        kept_run_free(run);
    }
    buffer_free(&line);
    free(runs.items);
}

static void print_search(const struct kept_search *search, bool as_json)
{
    const char *state = search_state_names[search->state];

    if (as_json) {
        print_json(json_pack("{s:I, s:s, s:s, s:s, s:s, s:s, s:I}", "number",
                             (json_int_t)search->number, "time", search->time, "workspace",
                             search->workspace_name, "model", search->model, "title", search->title,
                             "state", state, "trials", (json_int_t)search->trial_count));
        return;
    }

    char *line = format_text("%-10.10s  %6ld  %6zu  %-9s  %s: %s", search->time, search->number,
                             search->trial_count, state,
                             name_of(search->model, search->workspace_name), search->title);
    print_field(line);
    print("\n");
    free(line);
}

/* Below the runs, a tune that is complete is left out, as its result is one of them. */
static void list_searches(bool is_below_runs, bool as_json)
{
    search_list searches = {0};
    text_list notices = {0};
    size_t count = 0;

    searches_list(&searches, &notices, NULL);
    remark_all(&notices);
    each_item (search, &searches) {
        if (is_below_runs && search->state == SEARCH_COMPLETE && !search->ranking)
            continue;
        if (!count++ && !as_json)
            print("%s%-10s  search  trials  state\n", is_below_runs ? "\n" : "", "date");
        print_search(search, as_json);
    }

    if (count && !as_json)
        remark("--search NUMBER shows a ranking. To go on with one that was cut short, repeat its "
               "command.");
    else if (!count && !is_below_runs)
        remark("No search has been kept yet. Try: fp8swap rank --demo");
    searches_free(&searches);
}

static int show_search(const char *number, bool as_json)
{
    struct kept_search search = {0};

    if (search_find(&search, number) < 0)
        return -1;

    struct ranking *ranking = ranking_from_json(search.ranking, NULL);
    if (ranking->measured)
        print_ranking(ranking, NULL, as_json);
    else
        print_search(&search, as_json);

    ranking_free(ranking);
    kept_search_free(&search);
    return 0;
}

static int show(const struct kept_run *run, const struct options *options)
{
    struct buffer plan = {0};
    struct report report = {run, options->gpu, .has_samples = options->report_samples};
    int status = options->report ? write_report(&report, options->report) : 0;

    print_run(run, options);
    if (status == 0 && options->save_plan) {
        json_append(&plan, json_incref(run->plan));
        status = write_file(options->save_plan, &plan);
    }
    buffer_free(&plan);
    return status;
}

static void compare(const struct kept_run runs[2], bool as_json)
{
    struct buffer text = {0};

    describe_difference(&text, &runs[0], &runs[1]);
    if (as_json)
        print_json(
            json_pack("[o, o]", result_to_json(runs[0].result), result_to_json(runs[1].result)));
    else
        print("%s", buffer_text(&text));
    buffer_free(&text);
}

enum exit_code runs_command(const struct options *options)
{
    const text_list *numbers = &options->request.targets;
    struct kept_run runs[2] = {{0}};
    int status = 0;

    if (same_text(options->search, "all")) {
        list_searches(false, options->json);
        return EXIT_DONE;
    }
    if (options->search)
        return show_search(options->search, options->json) < 0 ? failure() : EXIT_DONE;

    for (size_t i = 0; status == 0 && i < numbers->count; i++)
        status = history_find(&runs[i], numbers->items[i]);

    if (status == 0 && numbers->count == 0)
        list(options->json);
    else if (status == 0 && numbers->count == 1)
        status = show(runs, options);
    else if (status == 0)
        compare(runs, options->json);

    if (status == 0 && numbers->count == 0 && !options->json)
        list_searches(true, false);

    kept_run_free(&runs[0]);
    kept_run_free(&runs[1]);
    return status < 0 ? failure() : EXIT_DONE;
}
