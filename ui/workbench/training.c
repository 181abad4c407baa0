/* Training runs: their curves while they are under way, and the cures for what went wrong. */
#include "handlers.h"

#include "base/text.h"

#define ONLY_HERE "here"
#define SWITCH_OFF "off"

void follow_training(struct app *app)
{
    const struct task *task = &app->tasks[TASK_MODEL];
    json_t **shown = &app->session.model.live_curves;
    json_t *curves = task->job ? job_preview(task->job) : NULL;

    if (curves && !*shown && (!task->only_loads || app->waiting) && !app->prompt.is_open &&
        (is_showing(app, &sites_view) || is_showing(app, &model_view)))
        show_view(app, &results_view, NULL);
    json_decref(*shown);
    *shown = curves;
}

/* Once there has been a run, the recipe is the user's own. */
void take_training_recipe(struct app *app)
{
    struct plan *plan = app->opened.plan;
    bool is_chosen = app->options->recipe || app->options->plan;

    each_item (run, &app->session.runs)
        is_chosen |= run->kept.result && run->kept.result->training;
    if (is_chosen || !use_training_recipe(plan, app->session.model.trace))
        return;

    plan_commit(plan);
    say(app, ROLE_TEXT,
        "The command trains, so the recipe is " TRAINING_RECIPE ", which rounds gradients too.");
}

static struct blame blame_target(const struct app *app)
{
    struct target target = current_target(app);

    return blame_layers(&app->session, &target.layers);
}

void offer_cures(struct app *app)
{
    if (blame_target(app).fault)
        perform(app, ACTION_FIX, NULL);
    else
        say(app, ROLE_WARNING, "No rounded gradient has been measured here. %s measures the plan.",
            key_of(&app->session, ACTION_RUN));
}

void complete_cure(completion_list *out, const char *text, const struct app *app)
{
    struct blame blame = blame_target(app);
    cure_list cures = {0};

    list_cures(&cures, &blame);
    each_item (cure, &cures)
        offer_word(out, text, cure->word, frame_text("in every layer: %s", cure->help));
    if (cures.count)
        offer_word(out, text, ONLY_HERE, frame_text("only here: %s", cures.items->help));
    if (blame.fault)
        offer_word(out, text, SWITCH_OFF, "only here: round nothing");
    cures_free(&cures);
}

/* The plan's own recipe takes the change, so that it needs no rules. */
static void cure_everywhere(struct app *app, const char *sick, const char *cured)
{
    const struct trace *trace = app->session.model.trace;
    struct plan *plan = app->opened.plan;
    layer_list layers = {0};

    if (same_text(plan->recipe, sick))
        plan_set_recipe(plan, cured);
    for (size_t site = 0; site < trace->site_count; site++)
        each_item (layer, &trace->sites[site].layers)
            if (same_text(plan_layer_recipe(plan, site, layer->path), sick))
                list_push(&layers, (struct layer_ref){site, layer->path});
    if (layers.count)
        plan_set_layers(plan, trace, &layers, cured);
    free(layers.items);
}

static void give_cure(struct app *app, const struct blame *blame, const struct cure *cure,
                      bool is_local)
{
    struct plan *plan = app->opened.plan;
    struct target target = current_target(app);
    char *recipe = cure ? recipe_with(blame->layer->recipe, cure->settings) : NULL;

    if (is_local)
        plan_set_layers(plan, app->session.model.trace, &target.layers,
                        plan_keep_text(plan, recipe));
    else
        cure_everywhere(app, blame->layer->recipe, plan_keep_text(plan, recipe));
    plan_commit(plan);

    tell_views(app, NEWS_CHOICE);
    say(app, ROLE_GOOD, "%s %s. %s measures it, and %s undoes it.", cure ? "Added" : "Switched",
        cure ? cure->settings : "off", key_of(&app->session, ACTION_RUN),
        key_of(&app->session, ACTION_UNDO));
    free(recipe);
}

void apply_cure(struct app *app, struct call call)
{
    struct blame blame = blame_target(app);
    bool is_here = same_text(call.argument, ONLY_HERE);
    const struct cure *chosen = NULL;
    cure_list cures = {0};

    list_cures(&cures, &blame);
    each_item (cure, &cures)
        if (same_text(cure->word, call.argument) || (is_here && !chosen))
            chosen = cure;

    if (!blame.fault) {
        offer_cures(app);
    } else if (chosen || same_text(call.argument, SWITCH_OFF)) {
        give_cure(app, &blame, chosen, is_here || !chosen);
    } else {
        set_error("Choose one from the list.");
        ask_again(app, call);
    }
    cures_free(&cures);
}
