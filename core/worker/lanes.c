#include "lanes.h"

#include "base/text.h"
#include "calibration.h"
#include "core/deploy/objections.h"
#include "core/system/paths.h"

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

    struct choice choice = {.style = STYLE_OVERLAY, .recipes = (const char *const *)numbers.items};
    bool is_served = workspace_read(&source, file) == 0 && module_analyse(&module, &source) == 0 &&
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

void lane_stop(struct lane *lane)
{
    worker_stop(lane->worker);
    lane->worker = NULL;
}

int lane_call(json_t **reply, struct lane *lane, json_t *request, struct job *job)
{
    worker_set_quiet(lane->worker, lane->is_quiet);
    json_object_set_new(request, "expected_seconds", json_real(lane->seconds));
    int status = worker_call(reply, lane->worker, request, job);

    if (status == 0 && json_object_get(*reply, "seconds"))
        lane->seconds = json_member_number(*reply, "seconds");
    lane->was_lost = status < 0 && !worker_is_alive(lane->worker);
    lane->saw_change |= status < 0 && last_error_kind() == ERROR_OUTDATED;
    if (status < 0)
        lane_stop(lane);
    return status;
}

/* The plan of the apply style is where runner_verify has put it. */
static void ask_for_no_help(json_t *request, const struct runner *runner, const struct patch *patch)
{
    char *plan = path_join(runner->scratch, TREE_PLAN);

    json_object_set_new(request, "patched", json_true());
    if (patch_plan(patch))
        json_object_set_new(request, "plan", json_path(plan));
    free(plan);
}

int lane_load(json_t **reply, struct runner *runner, struct lane *lane, const struct patch *patch,
              struct job *job)
{
    const struct run_options *options = runner->options;
    struct worker_setup setup = {.python = runner->python,
                                 .launcher = options->launcher,
                                 .log_path = options->log_path,
                                 .timeout = options->timeout,
                                 .serve = patch ? serve_patch : serve_overlay,
                                 .context = patch ? (void *)patch : runner};

    lane_stop(lane);
    if (!lane->is_quiet)
        job_progress(job, PROGRESS_UNKNOWN,
                     options->launcher ? "Waiting for the launcher" : "Starting Python");

    lane->was_lost = worker_start(&lane->worker, &setup, job) < 0;
    if (lane->was_lost)
        return -1;

    json_t *request = load_request(runner->workspace, options->device, (int)(lane - runner->lanes),
                                   runner->scratch,
                                   patch || !lane->loaded_with.count ? NULL : &lane->loaded_with);
    if (patch)
        ask_for_no_help(request, runner, patch);
    return lane_call(reply, lane, request, job);
}

static bool needs_reloading(const struct runner *runner)
{
    return !runner->repeats && !runner->is_cold;
}

/* Loads the model again unless the one that is loaded would be the same. */
static int make_ready(struct runner *runner, struct lane *lane, const struct selection *selection,
                      struct job *job)
{
    struct selection wanted;
    json_t *reply = NULL;

    selection_copy(&wanted, selection);
    for (size_t site = 0; site < runner->workspace->site_count; site++)
        if (!runner->is_early[site] && !needs_reloading(runner))
            selection_set(&wanted, site, NULL);

    char *fingerprint = selection_fingerprint(&wanted);
    char *loaded = selection_fingerprint(&lane->loaded_with);
    bool is_ready = worker_is_alive(lane->worker) && same_text(fingerprint, loaded);

    selection_free(&lane->loaded_with);
    lane->loaded_with = wanted;
    free(fingerprint);
    free(loaded);

    int status = is_ready ? 0 : lane_load(&reply, runner, lane, NULL, job);
    json_decref(reply);
    return status;
}

static void note_coldness(struct result *result, const struct runner *runner)
{
    /* A script's timings never repeat, and come last. */
    bool is_noisy = runner->metrics.count && runner->metrics.items->noise != 0;

    for (size_t i = 0; i < MIN(result->metrics.count, runner->metrics.count); i++)
        result->metrics.items[i].noise = runner->metrics.items[i].noise;

    result->standing = STANDING_COLD;
    if (is_noisy)
        list_push(
            &result->notes,
            format_text("The baseline did not repeat, even in a fresh process. That is noise, and "
                        "it is in the delta too. Seed the evaluator to be rid of it."));
    else if (needs_reloading(runner))
        list_push(&result->notes,
                  format_text("The baseline did not repeat in one process (training, or "
                              "a lazy cache), so each run loads the model anew."));
}

int lane_run(struct result **out, struct runner *runner, struct lane *lane,
             const struct selection *selection, unsigned extras, struct job *job)
{
    json_t *reply = NULL;

    if (check_given_calibration(selection) < 0 || make_ready(runner, lane, selection, job) < 0)
        return -1;

    json_t *request = evaluate_request(selection, runner->trace, extras);
    if (lane->ahead)
        json_object_set(request, "ahead", lane->ahead);
    if (lane_call(&reply, lane, request, job) < 0)
        return -1;

    int status = result_read(out, reply, selection, runner->trace);
    json_decref(reply);

    if (needs_reloading(runner))
        lane_stop(lane);
    if (status == 0 && (!runner->repeats || runner->is_cold))
        note_coldness(*out, runner);
    if (status == 0 && extras & RUN_STATISTICS)
        list_deployment_notes(&(*out)->notes, selection, runner->trace);
    return status;
}

int runner_ask(json_t **reply, struct runner *runner, const struct selection *selection,
               json_t *request, struct job *job)
{
    struct lane *lane = runner->lanes;
    struct selection nothing;

    selection_empty(&nothing, selection);
    int status = check_given_calibration(selection);
    if (status == 0)
        status = make_ready(runner, lane, &nothing, job);
    if (status == 0)
        status = lane_call(reply, lane, json_incref(request), job);

    if (needs_reloading(runner))
        lane_stop(lane);
    selection_free(&nothing);
    json_decref(request);
    return status;
}
