#include "lanes.h"

#include "calibration.h"
#include "core/plan/store.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/workspace/identity.h"
#include "core/workspace/packages.h"
#include "python.h"

#include <inttypes.h>
#include <math.h>

struct runner *runner_new(const struct workspace *workspace, const struct run_options *options)
{
    struct runner *runner = allocate(1, sizeof *runner);
    size_t count = workspace->site_count;

    runner->workspace = workspace;
    runner->options = options;
    runner->is_instrumented = allocate(count, sizeof(bool));
    runner->is_early = allocate(count, sizeof(bool));
    runner->lane_count = MAX(1, options->workers);
    runner->lanes = allocate((size_t)runner->lane_count, sizeof *runner->lanes);

    for (size_t site = 0; site < count; site++) {
        struct site_ref ref = workspace_site(workspace, site);
        runner->is_instrumented[site] = site_status(ref) == STATUS_LIKELY || ref.site->recipe;
    }
    return runner;
}

static void forget_baseline(struct runner *runner)
{
    for (int i = 0; i < runner->lane_count; i++) {
        lane_stop(&runner->lanes[i]);
        selection_free(&runner->lanes[i].loaded_with);
        runner->lanes[i].saw_change = false;
    }

    metrics_free(&runner->metrics);
    trace_free(runner->trace);
    runner->trace = NULL;
    trial_store_free(runner->trials);
    runner->trials = NULL;
    replace_text(&runner->digest, NULL);
    replace_text(&runner->computed, NULL);
}

void runner_free(struct runner *runner)
{
    if (!runner)
        return;

    forget_baseline(runner);
    remove_tree(runner->scratch);
    free(runner->lanes);
    free(runner->is_instrumented);
    free(runner->is_early);
    free(runner->device);
    free(runner->device_name);
    free(runner->store_problem);
    free(runner->scratch);
    free(runner->python);
    free(runner);
}

static int start_first_lane(struct runner *runner, struct job *job)
{
    const char *evaluator = runner->workspace->request.evaluator;
    json_t *reply = NULL;

    if ((evaluator && check_evaluator(evaluator) < 0) ||
        (!runner->scratch && make_scratch_folder(&runner->scratch) < 0))
        return -1;
    if (!runner->python)
        runner->python = python_choose(runner->options->python, job);
    if (lane_load(&reply, runner, runner->lanes, NULL, job) < 0)
        return -1;

    replace_text(&runner->device_name, copy_text(json_member_text(reply, "device_name")));
    json_decref(reply);
    return 0;
}

/* The first of the user's files whose sites ran, or NULL. */
static const struct source_file *first_that_ran(const struct runner *runner)
{
    for (size_t site = 0; site < runner->workspace->site_count; site++) {
        const struct source_file *file = workspace_site(runner->workspace, site).file;

        if (trace_calls(runner->trace, site) && !file->is_package && !file->is_evaluator)
            return file;
    }
    return NULL;
}

static void read_baseline(struct runner *runner, const json_t *reply)
{
    const json_t *entry = NULL;
    size_t i = 0;

    runner->trace = trace_read(reply, runner->workspace->site_count);
    runner->digest = copy_text(json_member_text(reply, "digest"));
    runner->computed = copy_text(json_member_text(reply, "computed"));
    runner->repeats = json_is_true(json_object_get(reply, "repeats"));
    runner->is_cold = json_is_true(json_object_get(reply, "cold"));
    runner->plans_at_once = MAX(json_member_count(reply, "plans_at_once"), 1);
    runner->has_holdout = json_is_true(json_object_get(reply, "holdout"));
    runner->found_packages = remember_package_files(
        runner->workspace, json_object_get(reply, "files"), first_that_ran(runner));
    metrics_read(&runner->metrics, json_object_get(reply, "metrics"));

    replace_text(&runner->device, copy_text("cpu"));
    json_array_foreach (json_object_get(reply, "sites"), i, entry)
        if (starts_with(json_member_text(entry, "device"), "cuda"))
            replace_text(&runner->device, copy_text(json_member_text(entry, "device")));

    json_array_foreach (json_object_get(reply, "early"), i, entry)
        if ((size_t)json_integer_value(entry) < runner->workspace->site_count)
            runner->is_early[json_integer_value(entry)] = true;
}

/* What still differs in a fresh process is noise, rather than state that an evaluation left. */
static int measure_noise(struct runner *runner, struct job *job)
{
    json_t *reply = NULL;
    metric_list again = {0};

    if ((!runner->is_cold && start_first_lane(runner, job) < 0) ||
        lane_call(&reply, runner->lanes, plain_request("Measuring the baseline's noise"), job) < 0)
        return -1;

    metrics_read(&again, json_object_get(reply, "metrics"));
    for (size_t i = 0; i < MIN(again.count, runner->metrics.count); i++)
        runner->metrics.items[i].noise = fabs(metric_delta(&again.items[i]));

    if (!runner->is_cold)
        lane_stop(runner->lanes);
    metrics_free(&again);
    json_decref(reply);
    return 0;
}

/* A kept baseline counts sites by their numbers, so it names all that those depend on. */
static json_t *baseline_request(const struct runner *runner)
{
    struct stamp program = stamp_of("/proc/self/exe");
    char *folder = user_path(PLACE_CACHE, "baselines");
    json_t *code = json_sprintf("%" PRIx64 " %" PRIx64 " %" PRIu64, code_hash(runner->workspace),
                                hash_bytes(runner->is_instrumented, runner->workspace->site_count),
                                program.modified);
    json_t *request =
        json_pack("{s:s, s:o, s:o}", "op", "baseline", "folder", json_path(folder), "code", code);

    free(folder);
    return request;
}

static int measure_baseline(struct runner *runner, struct job *job)
{
    json_t *reply = NULL;

    if (start_first_lane(runner, job) < 0 ||
        lane_call(&reply, runner->lanes, baseline_request(runner), job) < 0)
        return -1;

    read_baseline(runner, reply);
    json_decref(reply);
    return runner->repeats ? 0 : measure_noise(runner, job);
}

int runner_prepare(struct runner *runner, const struct selection *selection, struct job *job)
{
    const char *evaluator = runner->workspace->request.evaluator;
    struct stamp stamp = evaluator ? stamp_of(evaluator) : (struct stamp){0};
    bool is_outdated = !same_stamp(stamp, runner->evaluator_stamp);

    for (int i = 0; i < runner->lane_count; i++)
        is_outdated |= runner->lanes[i].saw_change;
    for (size_t site = 0; site < runner->workspace->site_count; site++) {
        is_outdated |= selection->recipes[site] && !runner->is_instrumented[site];
        runner->is_instrumented[site] |= selection->recipes[site] != NULL;
    }
    if (runner->trace && !is_outdated)
        return 0;

    forget_baseline(runner);
    runner->evaluator_stamp = stamp;
    if (measure_baseline(runner, job) == 0)
        return 0;

    forget_baseline(runner);
    return -1;
}

int runner_run(struct result **out, struct runner *runner, const struct selection *selection,
               unsigned extras, struct job *job)
{
    if (runner_prepare(runner, selection, job) < 0)
        return -1;
    return lane_run(out, runner, runner->lanes, selection, extras, job);
}

int runner_hold_out(struct result *result, struct runner *runner, const struct selection *selection,
                    struct job *job)
{
    struct result *other = NULL;

    if (!runner->has_holdout)
        return 0;
    if (runner_run(&other, runner, selection, RUN_HOLDOUT, job) < 0)
        return -1;

    result->held_out_metrics = other->metrics;
    other->metrics = (metric_list){0};
    result_free(other);
    return 0;
}

int runner_measure(struct result **out, struct runner *runner, const struct selection *selection,
                   bool verifies, struct job *job)
{
    if (runner_run(out, runner, selection, RUN_STATISTICS | (verifies ? RUN_DIGEST : 0), job) < 0)
        return -1;
    return verifies ? runner_verify(*out, runner, selection, job) : 0;
}

static int copy_given_calibration(const struct selection *selection, const char *output)
{
    struct buffer values = {0};
    int status = check_given_calibration(selection);

    if (status == 0)
        status = read_file(&values, selection->calibration, SIZE_MAX / 2);
    if (status == 0)
        status = write_file(output, &values);
    buffer_free(&values);
    return status;
}

static int calibrate(text_list *notes, struct runner *runner, const struct selection *selection,
                     const char *output, struct job *job)
{
    json_t *reply = NULL;

    if (runner_prepare(runner, selection, job) < 0)
        return -1;

    json_t *request = operation_request("calibrate", "Calibrating", selection, runner->trace);
    json_object_set_new(request, "output", json_path(output));

    int status = runner_ask(&reply, runner, selection, request, job);
    json_read_texts(notes, json_object_get(reply, "notes"));
    json_decref(reply);
    return status;
}

int runner_save_calibration(text_list *notes, struct runner *runner, struct selection *selection,
                            const char *path, struct job *job)
{
    if (!has_calibration_to_save(selection))
        return 0;

    char *output = calibration_beside(path);
    replace_text(&output, path_absolute(output));
    selection->saved_calibration = selection_keep_text(selection, output);

    int status = runner ? calibrate(notes, runner, selection, output, job)
                        : copy_given_calibration(selection, output);
    free(output);
    return status;
}

static int fetch_values(struct buffer *out, text_list *notes, struct runner *runner,
                        struct selection *selection, struct job *job)
{
    char *folder = NULL;

    if (make_scratch_folder(&folder) < 0)
        return -1;

    char *path = path_join(folder, "values");
    int status = runner_save_calibration(notes, runner, selection, path, job);
    if (status == 0)
        status = read_file(out, selection->saved_calibration, SIZE_MAX / 2);

    replace_text(&path, calibration_in_tree(selection->workspace));
    selection->saved_calibration = selection_keep_text(selection, path);
    remove_tree(folder);
    free(folder);
    free(path);
    return status;
}

static bool has_run(const struct selection *selection, const struct trace *baseline)
{
    for (size_t site = 0; site < selection->workspace->site_count; site++)
        if (selection->recipes[site] &&
            (trace_calls(baseline, site) ||
             workspace_site(selection->workspace, site).site->kind == KIND_FUSION))
            return true;
    return false;
}

static int try_patch(struct result **out, struct runner *runner, const struct selection *selection,
                     struct job *job)
{
    if (runner_prepare(runner, selection, job) < 0)
        return -1;
    if (!has_run(selection, runner->trace))
        return 0;
    if (runner_measure(out, runner, selection, true, job) < 0)
        return -1;

    /* Where no metric of the baseline repeats, no two runs agree. */
    bool is_noisy = true;
    each_item (metric, &(*out)->metrics)
        is_noisy &= metric->noise != 0;
    if ((*out)->standing != STANDING_DIFFERS || is_noisy)
        return 0;
    return fail("In a fresh process, the patch gave another result than the one shown. To keep it "
                "all the same, save it as a file.");
}

int runner_build_for_tree(struct patch *out, struct result **result, text_list *notes,
                          struct runner *runner, struct selection *selection, struct job *job)
{
    struct buffer values = {0};
    int status = has_calibration_to_save(selection)
                     ? fetch_values(&values, notes, runner, selection, job)
                     : 0;

    *out = (struct patch){0};
    if (status == 0)
        status = patch_build(out, selection, NULL, job);
    out->values = values;

    *result = NULL;
    if (status == 0 && runner && out->changes.count && selection->style != STYLE_MPEMU)
        status = try_patch(result, runner, selection, job);
    return status;
}

/* With its calibrated values in the scratch folder. Free the patch either way. */
static int build_for_verifying(struct patch *out, struct runner *runner,
                               const struct selection *selection, struct job *job)
{
    char *path = path_join(runner->scratch, "verified");
    text_list known_notes = {0};
    struct selection copy;

    *out = (struct patch){0};
    selection_copy(&copy, selection);
    int status = runner_save_calibration(&known_notes, runner, &copy, path, job);
    if (status == 0)
        status = patch_build(out, &copy, NULL, job);

    replace_text(&path, path_join(runner->scratch, TREE_PLAN));
    if (status == 0 && patch_plan(out))
        status = write_file(path, &patch_plan(out)->after);

    selection_free(&copy);
    text_list_free(&known_notes);
    free(path);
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
    int status = build_for_verifying(&patch, runner, selection, job);
    if (status == 0)
        status = lane_load(&loaded, runner, runner->lanes, &patch, job);
    if (status == 0)
        status =
            lane_call(&reply, runner->lanes, plain_request("Verifying the exported patch"), job);
    if (status == 0)
        result_verify(result, reply);
    else if (!job_cancelled(job))
        set_error("The exported patch failed in a fresh process. %s", last_error());

    lane_stop(runner->lanes);
    json_decref(reply);
    json_decref(loaded);
    patch_free(&patch);
    return status;
}

bool runner_found_packages(const struct runner *runner)
{
    return runner->trace && runner->found_packages;
}

struct trace *runner_trace(const struct runner *runner)
{
    return runner->trace;
}

const char *runner_computed(const struct runner *runner)
{
    return runner->computed;
}

const metric_list *runner_metrics(const struct runner *runner)
{
    return &runner->metrics;
}

const char *runner_device(const struct runner *runner)
{
    return runner->device;
}

bool runner_lost_worker(const struct runner *runner)
{
    return runner->lanes->was_lost;
}

bool runner_is_warm(const struct runner *runner)
{
    return runner->trace && !runner->is_cold && worker_is_alive(runner->lanes->worker);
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
