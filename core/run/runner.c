#include "runner.h"

#include "core/patch/patch.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "python.h"
#include "requests.h"
#include "worker.h"

struct runner {
    const struct workspace *workspace;
    const struct run_options *options;
    char *python;
    char *scratch;
    char *device_name;
    struct stamp evaluator_stamp;

    /* Known from the baseline, and each indexed by site. */
    struct trace *trace;
    bool *is_instrumented;
    bool *is_early; /* it acts while the model loads, so switching it means loading again */
    bool repeats;

    struct worker *worker;
    const char **loaded_with; /* the recipes that were on while the worker loaded */
};

struct runner *runner_new(const struct workspace *workspace, const struct run_options *options)
{
    struct runner *runner = allocate(1, sizeof *runner);
    size_t count = workspace->site_count;

    runner->workspace = workspace;
    runner->options = options;
    runner->is_instrumented = allocate(count, sizeof(bool));
    runner->is_early = allocate(count, sizeof(bool));
    runner->loaded_with = allocate(count, sizeof *runner->loaded_with);

    for (size_t site = 0; site < count; site++) {
        struct site_ref ref = workspace_site(workspace, site);
        runner->is_instrumented[site] = site_status(ref) == STATUS_LIKELY || ref.site->recipe;
    }
    return runner;
}

static void stop_worker(struct runner *runner)
{
    worker_stop(runner->worker);
    runner->worker = NULL;
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;

    stop_worker(runner);
    remove_tree(runner->scratch);
    trace_free(runner->trace);
    free(runner->is_instrumented);
    free(runner->is_early);
    free(runner->loaded_with);
    free(runner->device_name);
    free(runner->scratch);
    free(runner->python);
    free(runner);
}

/* The file with its sites instrumented. They come from the same planner as the patch's edits. */
static int serve_overlay(struct buffer *out, const char *path, void *context)
{
    const struct runner *runner = context;
    const struct source_file *file = workspace_find(runner->workspace, path);

    if (!file || !memchr(runner->is_instrumented + file->first_site, true, file->scan.sites.count))
        return 0;

    text_list numbers = {0};
    struct buffer source = {0};
    struct module *module = NULL;

    for (size_t site = file->first_site; site < file->first_site + file->scan.sites.count; site++)
        list_push(&numbers, runner->is_instrumented[site] ? format_text("%zu", site) : NULL);

    struct choice choice = {STYLE_OVERLAY, (const char *const *)numbers.items, 0};
    bool is_served = workspace_read(&source, runner->workspace, file) == 0 &&
                     module_analyse(&module, &source) == 0 &&
                     module_rewrite(out, module, &choice) == 0;

    module_free(module);
    buffer_free(&source);
    text_list_free(&numbers);
    return is_served ? 1 : -1;
}

static int serve_patch(struct buffer *out, const char *path, void *context)
{
    const struct patch *patch = context;

    each_item (change, &patch->changes) {
        if (same_text(change->file->path, path)) {
            buffer_add(out, change->after.data, change->after.length);
            return 1;
        }
    }
    return 0;
}

/* Starts a worker, and has it load the model with `recipes` on. */
static int load(json_t **reply, struct runner *runner, struct worker_setup setup,
                const char *const *recipes, struct job *job)
{
    stop_worker(runner);
    job_progress(job, PROGRESS_UNKNOWN, "Starting Python");

    if (check_evaluator(runner->workspace->request.evaluator) < 0 ||
        (!runner->scratch && make_scratch_folder(&runner->scratch) < 0))
        return -1;
    if (!runner->python)
        runner->python = python_choose(runner->options->python, job);

    setup.python = runner->python;
    setup.log_path = runner->options->log_path;
    setup.timeout = runner->options->timeout;
    if (worker_start(&runner->worker, &setup) < 0)
        return -1;

    return worker_call(reply, runner->worker,
                       load_request(runner->workspace,
                                    runner->options->device ? runner->options->device : "auto",
                                    runner->scratch, recipes),
                       job);
}

static void mark_early(struct runner *runner, const json_t *list)
{
    const json_t *entry = NULL;
    size_t i = 0;

    json_array_foreach (list, i, entry)
        if ((size_t)json_integer_value(entry) < runner->workspace->site_count)
            runner->is_early[json_integer_value(entry)] = true;
}

static int load_overlay(struct runner *runner, struct job *job)
{
    json_t *reply = NULL;

    if (load(&reply, runner, (struct worker_setup){.serve = serve_overlay, .context = runner},
             runner->loaded_with, job) < 0)
        return -1;

    mark_early(runner, json_object_get(reply, "early"));
    replace_text(&runner->device_name, copy_text(json_member_text(reply, "device_name")));
    json_decref(reply);
    return 0;
}

static int measure_baseline(struct runner *runner, struct job *job)
{
    json_t *reply = NULL;

    memset(runner->loaded_with, 0, runner->workspace->site_count * sizeof *runner->loaded_with);
    if (load_overlay(runner, job) < 0 ||
        worker_call(&reply, runner->worker, json_pack("{s:s}", "op", "baseline"), job) < 0)
        return -1;

    runner->trace = trace_read(reply, runner->workspace->site_count);
    runner->repeats = json_is_true(json_object_get(reply, "repeats"));
    mark_early(runner, json_object_get(reply, "early"));
    json_decref(reply);

    if (!runner->repeats)
        stop_worker(runner);
    return 0;
}

/* After a failure, nothing is known of the worker's state. */
static int settle(struct runner *runner, int status)
{
    if (status < 0)
        stop_worker(runner);
    return status;
}

int runner_prepare(struct runner *runner, const struct selection *selection, struct job *job)
{
    struct stamp stamp = stamp_of(runner->workspace->request.evaluator);
    bool is_outdated = memcmp(&stamp, &runner->evaluator_stamp, sizeof stamp) != 0;

    for (size_t site = 0; site < runner->workspace->site_count; site++) {
        is_outdated |= selection->recipes[site] && !runner->is_instrumented[site];
        runner->is_instrumented[site] |= selection->recipes[site] != NULL;
    }
    if (runner->trace && !is_outdated)
        return 0;

    trace_free(runner->trace);
    runner->trace = NULL;
    runner->evaluator_stamp = stamp;
    return settle(runner, measure_baseline(runner, job));
}

/* Loads the model again unless the one that is loaded would be the same. */
static int ready_worker(struct runner *runner, const struct selection *selection, struct job *job)
{
    bool is_ready = worker_is_alive(runner->worker);

    for (size_t site = 0; site < runner->workspace->site_count; site++) {
        const char *wanted =
            runner->is_early[site] || !runner->repeats ? selection->recipes[site] : NULL;

        is_ready &= same_text(wanted, runner->loaded_with[site]);
        runner->loaded_with[site] = wanted;
    }
    return is_ready ? 0 : load_overlay(runner, job);
}

int runner_run(struct result **out, struct runner *runner, const struct selection *selection,
               const char *default_recipe, struct job *job)
{
    json_t *reply = NULL;

    if (runner_prepare(runner, selection, job) < 0 ||
        settle(runner, ready_worker(runner, selection, job)) < 0)
        return -1;

    json_t *request = evaluate_request(selection, runner->trace);
    if (settle(runner, worker_call(&reply, runner->worker, request, job)) < 0)
        return -1;

    int status = result_read(out, reply, selection, default_recipe, runner->trace);
    json_decref(reply);
    if (runner->repeats)
        return status;

    stop_worker(runner);
    if (status == 0) {
        (*out)->standing = STANDING_COLD;
        list_push(
            &(*out)->notes,
            format_text("The baseline did not repeat (training, a lazy cache or noise), so "
                        "each run loads the model anew. If it is noise, it is in the delta too."));
    }
    return status;
}

int runner_verify(struct result *result, struct runner *runner, const struct selection *selection,
                  struct job *job)
{
    struct patch patch;
    json_t *loaded = NULL;
    json_t *reply = NULL;

    if (selection->style == STYLE_MPEMU)
        return fail(
            "A patch in the mpemu style emulates nothing by itself, so it cannot be verified.");

    /* The warm worker makes way, as the GPU may not have room for the model twice. */
    int status = patch_build(&patch, selection, NULL, job);
    if (status == 0)
        status = load(&loaded, runner,
                      (struct worker_setup){.serve = serve_patch, .context = &patch}, NULL, job);
    if (status == 0)
        status = worker_call(&reply, runner->worker, verify_request(), job);
    if (status == 0)
        result_verify(result, reply);
    else if (!job_cancelled(job))
        set_error("The exported patch failed in a fresh process. %s", last_error());

    stop_worker(runner);
    json_decref(reply);
    json_decref(loaded);
    patch_free(&patch);
    return status;
}

const struct trace *runner_trace(const struct runner *runner)
{
    return runner->trace;
}

bool runner_is_warm(const struct runner *runner)
{
    return runner->trace && worker_is_alive(runner->worker);
}

const char *runner_device_name(const struct runner *runner)
{
    return runner->device_name;
}

int check_device(const char *device)
{
    const char *index = starts_with(device, "cuda:") ? device + strlen("cuda:") : "";

    if (same_text(device, "auto") || same_text(device, "cpu") || same_text(device, "cuda") ||
        (*index && strspn(index, "0123456789") == strlen(index)))
        return 0;
    return fail("The device is auto, cpu, cuda or cuda:N, not '%s'.", device);
}

int check_evaluator(const char *path)
{
    if (is_file(path))
        return 0;
    return fail("There is no evaluator %s. Name a Python file that defines evaluate().", path);
}
