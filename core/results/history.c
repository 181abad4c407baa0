#include "history.h"

#include "base/text.h"
#include "core/plan/store.h"
#include "core/system/paths.h"
#include "core/system/process.h"
#include "core/workspace/identity.h"

#define FOLDER "runs"
#define FORMAT "fp8swap-run"

enum {
    FORMAT_VERSION = 2,
    MOST_LISTED = 100,
};

/* Version 1 names its model only in its arguments. */
static char *model_from_arguments(const text_list *words)
{
    struct eval_settings settings = {0};
    struct open_request request = {0};

    for (size_t i = 0; i + 1 < words->count && !settings.command.count; i++) {
        if (same_text(words->items[i], "--eval"))
            request.evaluator = words->items[++i];
        else if (same_text(words->items[i], "--hf"))
            settings.model = words->items[++i];
        else if (same_text(words->items[i], "--"))
            settings.command = (text_list){words->items + i + 1, words->count - i - 1, 0};
    }
    request.settings = settings.model || settings.command.count ? &settings : NULL;
    return model_identity(&request);
}

static void read_heading(struct kept_run *out, const json_t *root)
{
    out->time = copy_text(json_member_text(root, "time"));
    out->workspace_name = copy_text(json_member_text(root, "workspace"));
    out->program_version = copy_text(json_member_text(root, "fp8swap"));
    json_read_texts(&out->arguments, json_object_get(root, "arguments"));
    out->model = json_object_get(root, "model") ? copy_text(json_member_text(root, "model"))
                                                : model_from_arguments(&out->arguments);
}

/* Moves what a command wrote out of the runner's scratch folder. mv can cross file systems. */
static void keep_written(struct result *result, const char *run_path)
{
    char *folder = path_parent(run_path);
    struct buffer log = {0};

    replace_text(&folder, path_join(folder, "files"));
    struct command move = {.arguments =
                               (const char *[]){"mv", "--", result->written, folder, NULL}};

    if (process_run(&log, move, NULL, NULL) == 0) {
        replace_text(&result->written, copy_text(folder));
        list_push(&result->notes, format_text("What the command wrote is kept in %s.", folder));
    } else {
        replace_text(&result->written, copy_text(""));
        list_push(&result->notes,
                  format_text("What the command wrote could not be kept. %s", buffer_text(&log)));
    }
    buffer_free(&log);
    free(folder);
}

void history_describe(struct kept_run *out, const struct workspace *workspace,
                      struct result *result, json_t *plan)
{
    json_t *root = history_heading(FORMAT, FORMAT_VERSION, workspace);

    *out = (struct kept_run){.plan = plan, .result = result};
    read_heading(out, root);
    json_decref(root);
}

int history_keep(struct kept_run *out, const struct workspace *workspace, struct result *result,
                 json_t *plan)
{
    json_t *root = history_heading(FORMAT, FORMAT_VERSION, workspace);
    char *path = NULL;

    *out = (struct kept_run){.plan = plan, .result = result};
    int status = history_claim(&out->number, &path, FOLDER, workspace);
    if (status == 0 && *result->written)
        keep_written(result, path);

    read_heading(out, root);
    json_object_set(root, "plan", plan);
    json_object_set_new(root, "result", result_to_json(result));

    if (status < 0 || json_store(path, json_incref(root)) < 0) {
        out->number = 0;
        status = fail("The run could not be kept for later. %s", last_error());
    }
    json_decref(root);
    free(path);
    return status;
}

static int load(struct kept_run *out, const char *path, const char *number)
{
    json_t *root = NULL;

    if (json_load_stored(&root, path, FORMAT, FORMAT_VERSION) < 0)
        return -1;

    *out = (struct kept_run){.number = strtol(number, NULL, 10),
                             .plan = json_incref(json_object_get(root, "plan")),
                             .result = result_from_json(json_object_get(root, "result"))};
    read_heading(out, root);
    json_decref(root);
    return 0;
}

static int compare_runs(const void *left, const void *right)
{
    const struct kept_run *a = left;
    const struct kept_run *b = right;

    return (a->number > b->number) - (a->number < b->number);
}

void history_list(run_list *out, text_list *notices, const struct workspace *workspace)
{
    text_list numbers = {0};

    history_numbers(&numbers, FOLDER);
    for (size_t i = numbers.count; i-- > 0 && out->count < MOST_LISTED;) {
        char *path = history_path(FOLDER, numbers.items[i], workspace);
        struct kept_run run = {0};

        if (path && load(&run, path, numbers.items[i]) < 0)
            list_push(notices, copy_text(last_error()));
        else if (path && is_listed_for(run.model, workspace))
            list_push(out, run);
        else
            kept_run_free(&run);
        if (run.result)
            result_drop_layers(run.result);
        free(path);
    }

    list_sort(out, compare_runs);
    text_list_free(&numbers);
}

bool history_find_plan(struct kept_run *out, const struct plan *plan)
{
    json_t *wanted = plan_to_json(plan);
    run_list runs = {0};
    text_list ignored = {0};

    *out = (struct kept_run){0};
    history_list(&runs, &ignored, plan->workspace);
    each_item (run, &runs) {
        bool is_same = same_stored_decisions(run->plan, wanted);

        kept_run_free(is_same ? out : run);
        if (is_same)
            *out = *run;
    }

    text_list_free(&ignored);
    free(runs.items);
    json_decref(wanted);
    return out->result != NULL;
}

int history_find(struct kept_run *out, const char *number)
{
    char *path = history_path(FOLDER, number, NULL);
    int status = path ? load(out, path, number)
                      : fail("There is no run %s. `fp8swap runs` lists them.", number);

    free(path);
    return status;
}

void kept_run_free(struct kept_run *run)
{
    free(run->time);
    free(run->workspace_name);
    free(run->model);
    free(run->program_version);
    text_list_free(&run->arguments);
    json_decref(run->plan);
    result_free(run->result);
    *run = (struct kept_run){0};
}
