/* Measuring the speed of the frozen model, to show beside the prediction. */
#include "handlers.h"

#include "core/plan/store.h"
#include "core/worker/timing.h"

struct timing_work {
    struct runner *runner;
    struct selection selection;
    json_t *plan;
    struct gain predicted;
    struct timings timings;
};

static int time_frozen(void *argument, struct job *job)
{
    struct timing_work *work = argument;

    return runner_time_frozen(
        &work->timings, work->runner, &work->selection, work->plan,
        (struct workload){PREFILL_SEQUENCES, PREFILL_LENGTH, DECODE_SEQUENCES}, job);
}

static void add_speed(struct buffer *out, const char *name, double bf16, double frozen,
                      struct cost predicted)
{
    buffer_format(out, "%-9s %8.2f ms %8.2f ms %9.2fx", name, 1e3 * bf16, 1e3 * frozen,
                  bf16 / frozen);
    if (cost_applies(predicted))
        buffer_format(out, " %9.2fx", predicted.bf16 / predicted.planned);
    buffer_add_byte(out, '\n');
}

static void describe_timings(struct buffer *out, const struct timing_work *work, const char *device)
{
    struct timing bf16 = work->timings.bf16;
    struct timing frozen = work->timings.frozen;
    struct cost bytes = work->predicted.weight_bytes;

    buffer_format(out, "The frozen model against bf16, on %s:\n\n%21s %11s %10s %10s\n", device,
                  "bf16", "frozen", "measured", "predicted");
    add_speed(out, "prefill", bf16.prefill_seconds, frozen.prefill_seconds,
              work->predicted.prefill_seconds);
    add_speed(out, "decode", bf16.decode_seconds, frozen.decode_seconds,
              work->predicted.decode_seconds);
    buffer_format(out, "%-9s %8.0f MB %8.0f MB %9.0f%% %9.0f%%\n", "weights",
                  bf16.weight_bytes / 1e6, frozen.weight_bytes / 1e6,
                  100 * frozen.weight_bytes / bf16.weight_bytes, 100 * bytes.planned / bytes.bf16);

    buffer_format(out,
                  "\nEach block is compiled. Prefill is %d sequences of %d tokens. Decode is one "
                  "token for each of %d sequences, in a CUDA graph, with no cache. The prediction "
                  "is for %s.\n",
                  PREFILL_SEQUENCES, PREFILL_LENGTH, DECODE_SEQUENCES, work->predicted.gpu->name);
    each_item (note, &work->timings.notes)
        buffer_format(out, "\n%s\n", *note);
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct timing_work *work = argument;
    struct buffer text = {0};

    record_run(app, NULL, NULL, error);
    settle_model(app, error);
    if (!error.message) {
        describe_timings(&text, work, app->session.model.device_name);
        show_outcome(app, NULL, "Speed", &text);
    }

    text_list_free(&work->timings.notes);
    selection_free(&work->selection);
    json_decref(work->plan);
    free(work);
}

void measure_speed(struct app *app, struct call call)
{
    if (!plan_count(app->opened.plan)) {
        say(app, ROLE_WARNING, "Switch some sites on first.");
        return;
    }
    if (!claim_model(app, call))
        return;
    if (check_timing(app->opened.runner) < 0) {
        say_error(app);
        return;
    }

    struct timing_work *work = allocate(1, sizeof *work);
    work->runner = app->opened.runner;
    work->plan = plan_to_json(app->opened.plan);
    work->predicted = app->session.gain;
    plan_select(&work->selection, app->opened.plan);
    task_start(app, TASK_MODEL, time_frozen, work, conclude);
}
