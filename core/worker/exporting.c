#include "exporting.h"

#include "lanes.h"

int runner_export(json_t **reply, struct runner *runner, const struct selection *selection,
                  json_t *checkpoint, const char *folder, struct job *job)
{
    json_t *request =
        operation_request("export", "Writing the checkpoint", selection, runner->trace);

    json_object_update_new(request, checkpoint);
    json_object_set_new(request, "folder", json_path(folder));
    return runner_ask(reply, runner, selection, request, job);
}

/* The evaluator as it was, with no instrumented code, and the checkpoint in place of the model. */
static json_t *load_checkpoint_request(const struct runner *runner, const char *folder)
{
    json_t *request =
        load_request(runner->workspace, runner->options->device, 0, runner->scratch, NULL);

    json_object_set_new(json_object_get(request, "options"), "exported", json_path(folder));
    return request;
}

int runner_evaluate_checkpoint(metric_list *out, struct runner *runner, const char *folder,
                               struct job *job)
{
    struct worker_setup setup = {.python = runner->python,
                                 .launcher = runner->options->launcher,
                                 .log_path = runner->options->log_path,
                                 .timeout = runner->options->timeout};
    struct worker *worker = NULL;
    json_t *loaded = NULL;
    json_t *reply = NULL;

    /* The warm worker makes way, as the GPU may not have room for the model twice. */
    lane_stop(runner->lanes);
    job_progress(job, PROGRESS_UNKNOWN, "Starting a fresh process");

    int status = worker_start(&worker, &setup, job);
    if (status == 0)
        status = worker_call(&loaded, worker, load_checkpoint_request(runner, folder), job);
    if (status == 0)
        status = worker_call(&reply, worker, plain_request("Verifying the checkpoint"), job);
    if (status == 0)
        metrics_read(out, json_object_get(reply, "metrics"));

    worker_stop(worker);
    json_decref(reply);
    json_decref(loaded);
    return status;
}
