/* The menu of all that can be shipped from here. */
#include "handlers.h"

#include "base/text.h"

/* Why an entry cannot be used now, or NULL. */
typedef const char *obstacle_finder(const struct app *app);

static const char *without_plan(const struct app *app)
{
    return plan_count(app->opened.plan) ? NULL : "nothing is switched on";
}

static const char *without_evaluator(const struct app *app)
{
    return app->opened.runner ? without_plan(app) : "it needs an evaluator";
}

static const char *without_model(const struct app *app)
{
    return is_of_model(app->opened.workspace) ? without_plan(app) : "it needs a Hugging Face model";
}

static const char *without_gpu(const struct app *app)
{
    bool is_on_cpu = same_text(app->session.model.device_name, "CPU");

    return without_model(app) ? without_model(app) : is_on_cpu ? "it needs a GPU with FP8" : NULL;
}

static const char *without_repository(const struct app *app)
{
    return app->opened.workspace->branch ? NULL : "the code is in no git repository with a commit";
}

static const char *without_run(const struct app *app)
{
    return run_to_report(app) ? NULL : "nothing has been run yet";
}

static const struct entry {
    const char *word;
    enum action action;
    obstacle_finder *find_obstacle; /* or NULL */
    const char *help;
} entries[] = {
    {"checkpoint", ACTION_EXPORT, without_model, "a folder that vLLM and transformers load"},
    {"checked", ACTION_EXPORT_VERIFIED, without_model, "the same, then loaded and measured again"},
    {"patch", ACTION_SAVE, NULL, "a file for git apply, in the style that you choose"},
    {"branch", ACTION_BRANCH, without_repository, "the patch as a commit, with its result"},
    {"files", ACTION_WRITE, NULL, "the patch, written into the source files"},
    {"torchao", ACTION_EXPORT_TORCHAO, without_evaluator,
     "a configuration, to quantise or to train with"},
    {"plan", ACTION_EXPORT_PLAN, NULL, "for --plan, fp8swap.apply and fp8swap.freeze"},
    {"report", ACTION_REPORT, without_run,
     "a web page with the map and the causes; Markdown or CSV"},
    {"verify", ACTION_VERIFY, without_evaluator, "first run the patch in a fresh process"},
    {"speed", ACTION_SPEED, without_gpu, "first freeze the model, and time it beside bf16"},
};

static const char *obstacle_of(const struct entry *entry, const struct app *app)
{
    return entry->find_obstacle ? entry->find_obstacle(app) : NULL;
}

/* Those that can be used come first. */
void complete_shipping(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;

    for (int is_barred = 0; app->opened.plan && is_barred <= 1; is_barred++) {
        each_row (entry, entries) {
            const char *obstacle = obstacle_of(entry, app);
            char *help = obstacle ? format_text("not now: %s", obstacle) : copy_text(entry->help);

            if ((obstacle != NULL) == is_barred)
                offer_word(out, text, entry->word, help);
            free(help);
        }
    }
}

void ship(struct app *app, struct call call)
{
    each_row (entry, entries) {
        if (!same_text(entry->word, call.argument))
            continue;
        if (obstacle_of(entry, app))
            say(app, ROLE_WARNING, "Not now: %s.", obstacle_of(entry, app));
        else
            perform(app, entry->action, NULL);
        return;
    }

    set_error("Choose one from the list.");
    ask_again(app, call);
}
