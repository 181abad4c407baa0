#include "trials.h"

#include "core/parallel.h"
#include "core/workspace/identity.h"
#include "lanes.h"

#include <inttypes.h>
#include <pthread.h>

#define ESTIMATING "Estimating each layer's harm"

enum {
    MOST_ATTEMPTS = 3
};

static const text_list none;

struct queue {
    struct runner *runner;
    const struct trials *trials;
    struct job *job;

    pthread_mutex_t lock; /* over the callbacks and the rest */
    size_t next;
    int next_lane;
    struct error error;
};

/*
 * Trials hold for as long as the baseline computes the same. Where its products are noisy, no other
 * process finds them. A metric that is noisy by itself, such as a time, is left out.
 */
static struct trial_store *open_store(const struct runner *runner)
{
    char *evaluation = evaluation_identity(&runner->workspace->request);
    struct stamp program = stamp_of("/proc/self/exe");
    struct buffer conditions = {0};
    bool is_noisy = false;

    buffer_format(&conditions, "%s\n%s\n%s\n%" PRIu64 " %" PRIu64 "\n%s", evaluation,
                  runner->python, runner->device_name, program.size, program.modified,
                  getenv("FP8SWAP") ? getenv("FP8SWAP") : "");
    each_item (metric, &runner->metrics) {
        buffer_format(&conditions, "\n%s %a", metric->name,
                      metric->noise != 0 ? 0 : metric->baseline);
        is_noisy |= metric->noise != 0;
    }
    buffer_format(&conditions, "\n%s %s", runner->computed, is_noisy ? "" : runner->digest);

    struct trial_store *store = trial_store_open(runner->workspace, conditions.data);
    buffer_free(&conditions);
    free(evaluation);
    return store;
}

/* Opens the store, and has it know all that this selection depends on. */
static int prepare_store(struct runner *runner, const struct selection *selection,
                         const text_list *others, struct job *job)
{
    json_t *reply = NULL;

    if (!runner->trials)
        runner->trials = open_store(runner);
    if (trial_store_knows_calibration(runner->trials) ||
        !trial_needs_calibration(selection, others))
        return 0;

    json_t *request = json_pack("{s:s}", "op", "digest_calibration");
    if (runner_ask(&reply, runner, selection, request, job) < 0)
        return -1;

    trial_store_set_calibration(runner->trials, json_member_text(reply, "digest"));
    json_decref(reply);
    return 0;
}

static int prepare_store_for_all(struct queue *queue)
{
    int status = 0;

    for (size_t i = 0; i < queue->trials->count && status == 0; i++) {
        struct selection selection;

        queue->trials->select(queue->trials->context, i, &selection);
        status = prepare_store(queue->runner, &selection, NULL, queue->job);
        selection_free(&selection);
    }
    return status;
}

/* Gives the next trial to measure. Those that are stored are handed over on the way. */
static bool take_next(size_t *index, struct selection *selection, struct queue *queue)
{
    bool has_next = false;

    pthread_mutex_lock(&queue->lock);
    while (!has_next && !queue->error.message && queue->next < queue->trials->count) {
        *index = queue->next++;
        queue->trials->select(queue->trials->context, *index, selection);

        struct result *stored = trial_store_find(queue->runner->trials, selection);
        if (stored) {
            queue->runner->reused_trials += !queue->trials->may_repeat;
            queue->trials->take(queue->trials->context, *index, stored);
            selection_free(selection);
        }
        has_next = !stored;
    }
    pthread_mutex_unlock(&queue->lock);
    return has_next;
}

static int attempt(struct result **out, struct queue *queue, struct lane *lane,
                   const struct selection *selection)
{
    for (int i = 0; i < MOST_ATTEMPTS; i++) {
        if (lane_run(out, queue->runner, lane, selection, 0, queue->job) == 0)
            return 0;
        if (!lane->was_lost || job_cancelled(queue->job))
            return job_cancelled(queue->job) ? job_check(queue->job) : -1;
    }
    return fail("A worker was lost %d times at one trial. %s", MOST_ATTEMPTS, last_error());
}

struct taken {
    size_t index;
    struct selection selection;
};

typedef LIST(struct taken) taken_list;

/* As many as one pass can serve, but no more than this lane's share. */
static bool take_some(taken_list *out, struct queue *queue)
{
    const struct runner *runner = queue->runner;
    size_t share =
        (queue->trials->count + (size_t)runner->lane_count - 1) / (size_t)runner->lane_count;
    struct taken next;

    out->count = 0;
    while (out->count < MIN(runner->repeats ? runner->plans_at_once : 1, share) &&
           take_next(&next.index, &next.selection, queue))
        list_push(out, next);
    return out->count > 0;
}

static int measure(struct queue *queue, struct lane *lane, const struct taken *trial)
{
    struct result *result = NULL;
    int status = attempt(&result, queue, lane, &trial->selection);

    pthread_mutex_lock(&queue->lock);
    if (status == 0 && trial_store_add(queue->runner->trials, &trial->selection, result) < 0)
        replace_text(&queue->runner->store_problem, copy_text(last_error()));
    if (status == 0)
        queue->trials->take(queue->trials->context, trial->index, result);
    else if (!queue->error.message)
        queue->error = copy_last_error();
    pthread_mutex_unlock(&queue->lock);
    return status;
}

static void *work_in_lane(void *argument)
{
    struct queue *queue = argument;
    taken_list taken = {0};
    int status = 0;

    pthread_mutex_lock(&queue->lock);
    struct lane *lane = &queue->runner->lanes[queue->next_lane++];
    pthread_mutex_unlock(&queue->lock);

    lane->is_quiet = true;
    while (take_some(&taken, queue)) {
        lane->ahead = json_array();
        for (size_t i = 1; i < taken.count; i++)
            json_array_append_new(
                lane->ahead, evaluate_request(&taken.items[i].selection, queue->runner->trace, 0));

        each_item (trial, &taken) {
            status = status < 0 ? -1 : measure(queue, lane, trial);
            selection_free(&trial->selection);
            json_decref(lane->ahead);
            lane->ahead = NULL;
        }
    }

    lane->is_quiet = false;
    free(taken.items);
    return NULL;
}

int run_trials(struct runner *runner, const struct trials *trials, struct job *job)
{
    struct queue queue = {runner, trials, job, PTHREAD_MUTEX_INITIALIZER, 0, 0, {0}};

    if (prepare_store_for_all(&queue) < 0)
        return -1;
    run_on_threads(MIN((size_t)runner->lane_count, trials->count), work_in_lane, &queue);

    int status = queue.error.message ? fail_with(queue.error) : 0;
    free(queue.error.message);
    return status;
}

static json_t *estimate_request(const struct runner *runner, const struct selection *selection,
                                const text_list *others, const char *label)
{
    json_t *request = operation_request("estimate", label, selection, runner->trace);
    json_t *recipes = json_texts(others);

    json_array_insert_new(recipes, 0, json_null()); /* each layer's own */
    json_object_set_new(request, "recipes", recipes);
    return request;
}

int run_explanation(struct estimates **out, struct runner *runner,
                    const struct selection *selection, const text_list *others, json_t *layers,
                    struct job *job)
{
    json_t *reply = NULL;
    json_t *request = estimate_request(runner, selection, others ? others : &none,
                                       layers ? "Trying the fixes" : ESTIMATING);

    json_object_update_new(request, json_pack("{s:b, s:O*}", "explain", true, "layers", layers));
    if (runner_ask(&reply, runner, selection, request, job) < 0)
        return -1;

    *out = estimates_read(reply, selection, others ? others : &none);
    json_decref(reply);
    return 0;
}

int run_estimate(struct estimates **out, struct runner *runner, const struct selection *selection,
                 const text_list *others, struct job *job)
{
    others = others ? others : &none;
    if (prepare_store(runner, selection, others, job) < 0)
        return -1;

    json_t *reply = json_incref(trial_store_find_estimates(runner->trials, selection, others));
    if (!reply) {
        json_t *request = estimate_request(runner, selection, others, ESTIMATING);

        if (runner_ask(&reply, runner, selection, request, job) < 0)
            return -1;

        /* A refusal may be for want of memory, which can pass. */
        if (!*json_member_text(reply, "refusal") &&
            trial_store_add_estimates(runner->trials, selection, others, reply) < 0)
            replace_text(&runner->store_problem, copy_text(last_error()));
    }

    *out = estimates_read(reply, selection, others);
    json_decref(reply);
    return 0;
}

void take_trial_notes(text_list *out, struct runner *runner)
{
    size_t count = runner->reused_trials;

    if (count)
        list_push(out, format_text("%zu trial%s had been measured before on the same code, model "
                                   "and data, and did not run again.",
                                   count, plural(count)));
    if (runner->store_problem)
        list_push(out, format_text("Trials are not being stored, so a search that is cut short "
                                   "starts over. %s",
                                   runner->store_problem));
    runner->reused_trials = 0;
    replace_text(&runner->store_problem, NULL);
}
