/* fp8swap export */
#include "commands.h"
#include "console.h"

#include "core/export/torchao.h"
#include "core/plan/store.h"
#include "core/system/files.h"
#include "ui/text/exports.h"
#include "ui/text/gain.h"

struct work {
    struct batch batch;
    struct checkpoint checkpoint;
};

static int write_checkpoint(void *argument, struct job *job)
{
    struct work *work = argument;
    struct batch *batch = &work->batch;
    struct export_request request = {batch->options->output, plan_to_json(batch->plan),
                                     batch->options->verify       ? EXPORT_VERIFIED
                                     : batch->options->no_measure ? EXPORT_UNMEASURED
                                                                  : EXPORT_MEASURED,
                                     write_model_card};
    int status =
        export_checkpoint(&work->checkpoint, batch->runner, &batch->selection, &request, job);

    json_decref(request.plan);
    return status;
}

static void print_objections(const objection_list *objections)
{
    json_t *layers = json_array();

    each_item (objection, objections)
        json_array_append_new(layers, json_pack("{s:o, s:o}", "path", json_text(objection->path),
                                                "reason", json_text(objection->reason)));
    print_json(json_pack("{s:o}", "refused", layers));
}

/* Refuses a plan with objections, unless the options ask for the nearest one in its place. */
static int settle_objections(struct batch *batch, const objection_list *objections)
{
    const struct trace *baseline = batch_trace(batch);
    struct selection nearest;
    struct buffer text = {0};
    int status = 0;

    select_nearest_exportable(&nearest, &batch->selection, baseline);
    describe_objections(&text, objections);
    bool is_of_use = describe_nearest(&text, &nearest, baseline);

    if (is_of_use && batch->options->nearest) {
        remark("%s Exporting that plan.", buffer_text(&text));
        plan_adopt(batch->plan, &nearest);
        selection_free(&batch->selection);
        plan_select(&batch->selection, batch->plan);
    } else {
        remark("%s%s", buffer_text(&text), is_of_use ? " To export that, add --nearest." : "");
        if (batch->options->json)
            print_objections(objections);
        status = check_exportable(&batch->selection, baseline);
    }

    buffer_free(&text);
    selection_free(&nearest);
    return status;
}

static void print_checkpoint(const struct checkpoint *checkpoint, const struct options *options)
{
    struct buffer text = {0};

    if (!options->json) {
        describe_checkpoint(&text, checkpoint, !options->details);
        (options->details ? describe_gain : describe_gain_in_a_line)(
            &text, &checkpoint->run.result->outline, gpu_of_run(&checkpoint->run, options));
        print("%s", buffer_text(&text));
        buffer_free(&text);
        return;
    }

    json_t *object = run_to_json(&checkpoint->run, options);
    json_object_set_new(
        object, "checkpoint",
        json_pack("{s:o, s:s, s:I, s:I, s:o, s:o}", "folder", json_text(checkpoint->folder),
                  "contents", checkpoint->contents, "bytes", (json_int_t)checkpoint->bytes,
                  "shards", (json_int_t)checkpoint->shards, "notes", json_texts(&checkpoint->notes),
                  "metrics",
                  checkpoint->loaded.count ? metrics_to_json(&checkpoint->loaded) : json_null()));
    print_json(object);
}

static int export_to_folder(struct work *work)
{
    struct batch *batch = &work->batch;
    objection_list objections = {0};

    list_export_objections(&objections, &batch->selection, batch_trace(batch));
    int status = objections.count ? settle_objections(batch, &objections) : 0;

    objections_free(&objections);
    if (status == 0)
        status = batch_save_plan(batch);
    if (status == 0)
        status = wait_for(write_checkpoint, work);
    if (work->checkpoint.folder)
        print_checkpoint(&work->checkpoint, batch->options);
    return status;
}

static int export_to_torchao(struct batch *batch)
{
    const struct options *options = batch->options;
    struct buffer source = {0};
    text_list notes = {0};
    int status = write_torchao(&source, &notes, &batch->selection, batch_trace(batch));

    if (status == 0)
        status = batch_save_plan(batch);
    if (status == 0 && options->output)
        status = write_file(options->output, &source);
    else if (status == 0 && options->json)
        print_json(json_pack("{s:o}", "torchao", json_text(buffer_text(&source))));
    else if (status == 0)
        print_bytes(&source);

    remark_all(&notes);
    buffer_free(&source);
    return status;
}

enum exit_code export_command(const struct options *options)
{
    struct work work = {0};

    if (!options->torchao && check_export_folder(&options->request, options->output) < 0)
        return failure();

    int status = batch_open(&work.batch, options);
    if (status == 0)
        status = batch_select(&work.batch);
    if (status == 0)
        status = options->torchao ? export_to_torchao(&work.batch) : export_to_folder(&work);

    checkpoint_free(&work.checkpoint);
    return batch_close(&work.batch, status);
}
