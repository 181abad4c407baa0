#include "timing.h"

#include "base/text.h"
#include "core/plan/store.h"
#include "core/system/paths.h"
#include "core/workspace/identity.h"
#include "lanes.h"

int check_timing(const struct runner *runner)
{
    const struct eval_settings *settings = runner->workspace->request.settings;

    if (!settings || !settings->model)
        return fail("Speed is measured on Hugging Face language models. For any other, call "
                    "fp8swap.freeze(model), and time your own workload.");
    if (!starts_with(runner_device(runner), "cuda"))
        return fail("Measuring speed needs a GPU with FP8 tensor cores, and this model runs on %s.",
                    runner_device_name(runner));
    return 0;
}

static int write_plan(text_list *notes, struct runner *runner, struct selection *selection,
                      json_t *plan, const char *path, struct job *job)
{
    char *values = calibration_beside(path);

    if (has_calibration_to_save(selection))
        json_object_set_new(plan, "calibration", json_string(path_name(values)));

    int status = json_store(path, json_incref(plan));
    if (status == 0)
        status = runner_save_calibration(notes, runner, selection, path, job);
    free(values);
    return status;
}

static json_t *timing_request(const struct runner *runner, const char *plan, struct workload work)
{
    const struct eval_settings *settings = runner->workspace->request.settings;
    char *model = model_location(settings->model);
    json_t *request = json_pack(
        "{s:s, s:o, s:b, s:s, s:o, s:[i, i], s:i}", "op", "time_frozen", "model", json_path(model),
        "trust", settings->trusts_code, "device", runner_device(runner), "plan", json_path(plan),
        "prefill", work.prefill_sequences, work.prefill_length, "decode", work.decode_sequences);

    free(model);
    return request;
}

static struct timing read_timing(const json_t *object)
{
    return (struct timing){json_member_number(object, "prefill"),
                           json_member_number(object, "decode"),
                           json_member_number(object, "bytes")};
}

int runner_time_frozen(struct timings *out, struct runner *runner, struct selection *selection,
                       json_t *plan, struct workload workload, struct job *job)
{
    struct worker_setup setup = {.python = runner->python,
                                 .launcher = runner->options->launcher,
                                 .log_path = runner->options->log_path};
    char *path = path_join(runner->scratch, "timed.json");
    struct worker *worker = NULL;
    json_t *reply = NULL;
    int status = write_plan(&out->notes, runner, selection, plan, path, job);

    /* The warm worker makes way, as the GPU may not have room for the model twice. */
    if (status == 0) {
        lane_stop(runner->lanes);
        job_progress(job, PROGRESS_UNKNOWN, "Starting a fresh process");
        status = worker_start(&worker, &setup, job);
    }
    if (status == 0)
        status = worker_call(&reply, worker, timing_request(runner, path, workload), job);

    out->bf16 = read_timing(json_object_get(reply, "bf16"));
    out->frozen = read_timing(json_object_get(reply, "frozen"));
    json_read_texts(&out->notes, json_object_get(reply, "notes"));

    worker_stop(worker);
    json_decref(reply);
    free(path);
    return status;
}
