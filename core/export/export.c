#include "export.h"

#include "base/text.h"
#include "check.h"
#include "core/plan/store.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/worker/exporting.h"
#include "layers.h"

#include <math.h>
#include <sys/stat.h>

/* A tie that rounds the other way in one layer changes the rounding in all that follow. */
#define TOLERANCE 0.005
#define TOLERANCE_OF_ERRORS 0.25

static int measure(struct checkpoint *out, struct runner *runner, const struct selection *selection,
                   json_t *plan, struct job *job)
{
    struct result *result = NULL;

    if (runner_measure(&result, runner, selection, false, job) < 0)
        return -1;
    if (runner_hold_out(result, runner, selection, job) < 0) {
        result_free(result);
        return -1;
    }
    if (history_keep(&out->run, selection->workspace, result, json_incref(plan)) < 0)
        list_push(&out->notes, copy_text(last_error()));
    return 0;
}

static void describe_unmeasured(struct checkpoint *out, struct runner *runner,
                                const struct selection *selection, json_t *plan)
{
    history_describe(&out->run, selection->workspace,
                     result_unmeasured(selection, runner_trace(runner)), json_incref(plan));
    replace_text(&out->run.result->device, copy_text(runner_device(runner)));
    replace_text(&out->run.result->revision, copy_text(runner_trace(runner)->revision));
}

static json_t *layers_to_json(const quantised_list *layers)
{
    json_t *entries = json_array();

    each_item (layer, layers)
        json_array_append_new(entries,
                              json_pack("{s:I, s:o, s:b}", "site", (json_int_t)layer->site, "path",
                                        json_text(layer->layer->path), "is_cache", !layer->scheme));
    return json_pack("{s:o}", "layers", entries);
}

static int write_tensors(struct checkpoint *out, struct runner *runner,
                         const struct selection *selection, const char *folder, struct job *job)
{
    quantised_list layers = {0};
    json_t *reply = NULL;

    list_quantised(&layers, selection, runner_trace(runner));
    out->contents = summarise_quantised(&layers);
    int status = runner_export(&reply, runner, selection, layers_to_json(&layers), folder, job);

    out->bytes = json_member_count(reply, "bytes");
    out->bf16_bytes = json_member_count(reply, "bf16_bytes");
    out->shards = json_member_count(reply, "shards");
    out->rounds_more = json_is_true(json_object_get(reply, "rounds_more"));
    out->licence = json_incref(json_object_get(reply, "licence"));
    json_read_texts(&out->notes, json_object_get(reply, "notes"));

    json_decref(reply);
    free(layers.items);
    return status;
}

/* Where transformers rounds less than engines do, it may come nearer the baseline. */
static bool agrees(const struct metric *ours, double loaded, bool rounds_more)
{
    double delta = metric_delta(ours);
    double room = fmax(TOLERANCE * fabs(ours->patched), ours->high - ours->low);

    if (*ours->measure)
        room = fmax(room, TOLERANCE_OF_ERRORS * fabs(delta));
    return fabs(loaded - ours->patched) <= room || (isnan(loaded) && isnan(ours->patched)) ||
           (rounds_more && fabs(loaded - ours->baseline) <= fabs(delta) + room);
}

static int verify(struct checkpoint *out, struct runner *runner, const char *folder,
                  struct job *job)
{
    if (runner_evaluate_checkpoint(&out->loaded, runner, folder, job) < 0)
        return job_cancelled(job)
                   ? -1
                   : fail("The checkpoint is written, but not verified. %s", last_error());

    if (out->rounds_more)
        list_push(&out->notes,
                  copy_text("transformers does not round the inputs of experts or the "
                            "queries, as engines do, so it underestimates the error."));
    each_item (ours, &out->run.result->metrics) {
        const struct metric *loaded = metrics_find(&out->loaded, ours->name);
        double value = loaded ? loaded->patched : NAN;

        if (!agrees(ours, value, out->rounds_more))
            return fail(
                "The checkpoint is written, but its %s is %.6g in transformers, and was %.6g "
                "here. Do not serve it before you know why; more --samples will rule out chance.",
                ours->name, value, ours->patched);
    }
    return 0;
}

/* Fitted weights would be stored a second time, so with those the plan goes without its values. */
static int write_plan(struct runner *runner, const struct selection *selection, json_t *plan,
                      const char *folder, struct job *job)
{
    char *path = path_join(folder, CHECKPOINT_PLAN);
    char *parent = path_parent(path);
    char *values = calibration_beside(path);
    json_t *stored = json_copy(plan);
    struct selection copy;
    struct buffer text = {0};
    text_list known_notes = {0};
    bool has_values = has_calibration_to_save(selection) && !selection_has(selection, fits_weights);

    if (is_folder(json_member_text(stored, "model")))
        json_object_del(stored, "model");
    json_object_del(stored, "calibration");
    if (has_values)
        json_object_set_new(stored, "calibration", json_string(path_name(values)));
    char *dumped = json_dumps(stored, JSON_ENSURE_ASCII | JSON_INDENT(2));
    buffer_format(&text, "%s\n", dumped);

    selection_copy(&copy, selection);
    int status = make_folders_with(parent, ACCESSPERMS) < 0 ? -1 : write_file(path, &text);
    if (status == 0 && has_values)
        status = runner_save_calibration(&known_notes, runner, &copy, path, job);

    selection_free(&copy);
    text_list_free(&known_notes);
    buffer_free(&text);
    json_decref(stored);
    free(dumped);
    free(values);
    free(parent);
    free(path);
    return status;
}

static int write_card(const struct checkpoint *checkpoint, const struct export_request *request,
                      const char *folder)
{
    char *path = path_join(folder, "README.md");
    struct buffer text = {0};

    char *real = path_absolute(folder);

    request->write_card(&text, checkpoint, real);
    free(real);
    int status = write_file(path, &text);

    buffer_free(&text);
    free(path);
    return status;
}

int export_checkpoint(struct checkpoint *out, struct runner *runner,
                      const struct selection *selection, const struct export_request *request,
                      struct job *job)
{
    char *path = path_absolute(request->folder);
    char *hidden = NULL;
    struct error unverified = {0};
    bool is_measured = request->check != EXPORT_UNMEASURED;
    int status = -1;

    *out = (struct checkpoint){0};
    if (check_export_folder(&selection->workspace->request, request->folder) < 0 ||
        runner_prepare(runner, selection, job) < 0 ||
        check_exportable(selection, runner_trace(runner)) < 0 ||
        (is_measured && measure(out, runner, selection, request->plan, job) < 0) ||
        begin_new_folder(&hidden, path) < 0)
        goto done;
    if (!is_measured)
        describe_unmeasured(out, runner, selection, request->plan);

    if (write_tensors(out, runner, selection, hidden, job) < 0) {
        if (runner_lost_worker(runner) && !job_cancelled(job)) {
            set_error("%s The same export again goes on from the shards in %s.", last_error(),
                      hidden);
            replace_text(&hidden, NULL);
        }
        goto done;
    }
    if (write_plan(runner, selection, request->plan, hidden, job) < 0)
        goto done;

    if (request->check == EXPORT_VERIFIED && verify(out, runner, hidden, job) < 0)
        unverified = copy_last_error();
    if (job_check(job) < 0 || write_card(out, request, hidden) < 0 ||
        finish_new_folder(hidden, path) < 0)
        goto done;

    out->folder = copy_text(path);
    status = unverified.message ? fail_with(unverified) : 0;
done:
    remove_tree(hidden);
    free(unverified.message);
    free(hidden);
    free(path);
    return status;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    kept_run_free(&checkpoint->run);
    metrics_free(&checkpoint->loaded);
    text_list_free(&checkpoint->notes);
    json_decref(checkpoint->licence);
    free(checkpoint->folder);
    free(checkpoint->contents);
    *checkpoint = (struct checkpoint){0};
}
