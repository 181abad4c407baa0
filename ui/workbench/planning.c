/* Actions on the plan. */
#include "handlers.h"

#include "base/text.h"
#include "core/plan/nearest.h"
#include "core/plan/store.h"
#include "core/results/precise.h"
#include "core/system/files.h"
#include "core/system/paths.h"

/* NULL, with the prompt open again, after a mistake. */
static const char *read_recipe(struct app *app, struct call call)
{
    const char *recipe = NULL;

    if (plan_intern(&recipe, app->opened.plan, call.argument) < 0)
        ask_again(app, call);
    return recipe;
}

void abandon_change(struct app *app)
{
    say_error(app);
    if (plan_commit(app->opened.plan))
        plan_undo(app->opened.plan);
}

int read_recipes(text_list *out, const char *text)
{
    text_list words = {0};
    int status = 0;

    split_text(&words, text, " ;");
    for (size_t i = 0; i < words.count && status == 0; i++) {
        char *canonical = NULL;

        status = canonical_recipe(&canonical, words.items[i]);
        keep_once(out, canonical);
        free(canonical);
    }
    text_list_free(&words);
    return status;
}

char *suggest_recipe(const struct app *app, enum action action)
{
    const struct plan *plan = app->opened.plan;
    struct target target = current_target(app);
    size_t site = 0;
    bool has_own = action == ACTION_ROW_RECIPE && target_site(&site, &target);
    const char *recipe = !has_own ? NULL
                         : target.layers.count
                             ? plan_layer_recipe(plan, site, target.layers.items->path)
                             : plan_recipe_of(plan, site);

    return copy_text(recipe ? recipe : plan->recipe);
}

/* A group's precise sites stay off. */
static void set_recipe_of_sites(struct app *app, const struct target *target, const char *recipe)
{
    struct plan *plan = app->opened.plan;
    size_t count = 0;

    if (target->is_group)
        plan_switch_group_on(plan, app->session.model.trace, &target->sites);
    each_item (site, &target->sites) {
        if (!target->is_group || plan_is_on(plan, *site))
            plan_set(plan, *site, recipe == plan->recipe ? SITE_ON : recipe);
        count += plan_is_on(plan, *site);
    }
    say(app, ROLE_TEXT, "%zu site%s now on, in %s.", count, count == 1 ? " is" : "s are", recipe);
}

/* Precise layers that are off stay so, unless there are no others. */
static void set_recipe_of_layers(struct app *app, const layer_list *layers, const char *recipe)
{
    struct plan *plan = app->opened.plan;
    const struct trace *trace = app->session.model.trace;
    layer_list ordinary = {0};

    each_item (ref, layers) {
        const struct layer *layer = activity_find(&trace->sites[ref->site], ref->path);

        if (!layer || plan_layer_recipe(plan, ref->site, ref->path) ||
            !layer_precise(workspace_site(plan->workspace, ref->site), layer))
            list_push(&ordinary, *ref);
    }

    layers = ordinary.count ? &ordinary : layers;
    plan_set_layers(plan, trace, layers, recipe);
    say(app, ROLE_TEXT, "%zu layer%s now in %s.", layers->count,
        layers->count == 1 ? " is" : "s are", recipe);
    free(ordinary.items);
}

void set_target_recipe(struct app *app, struct call call)
{
    const char *recipe = read_recipe(app, call);
    struct target target = current_target(app);

    if (target.layers.count && !knows_layers(app))
        recipe = NULL;
    if (recipe && target.layers.count)
        set_recipe_of_layers(app, &target.layers, recipe);
    else if (recipe)
        set_recipe_of_sites(app, &target, recipe);

    if (recipe) {
        plan_commit(app->opened.plan);
        tell_views(app, NEWS_CHOICE);
    }
}

void set_recipe(struct app *app, struct call call)
{
    struct plan *plan = app->opened.plan;
    const char *recipe = read_recipe(app, call);

    if (!recipe)
        return;

    plan_use_recipe(plan, recipe);
    plan_commit(plan);
    say(app, ROLE_TEXT, "Every site that is on now uses %s.", recipe);
}

void undo(struct app *app, struct call call)
{
    (void)call;
    say(app, ROLE_TEXT, plan_undo(app->opened.plan) ? "Undone." : "There is nothing to undo.");
}

void redo(struct app *app, struct call call)
{
    (void)call;
    say(app, ROLE_TEXT, plan_redo(app->opened.plan) ? "Redone." : "There is nothing to redo.");
}

void clear_plan(struct app *app, struct call call)
{
    struct plan *plan = app->opened.plan;

    (void)call;
    plan_clear(plan);
    plan_commit(plan);
}

void report_lost(struct app *app, text_list *lost)
{
    suggestion_list nearest = {0};
    bool has_news = lost->count;

    say_all(app, lost);
    if (has_news)
        suggest_nearest_sites(&nearest, app->opened.plan);
    if (nearest.count) {
        char *first = describe_suggested(app->opened.plan, nearest.items);

        say(app, ROLE_WARNING, "%s no longer in the code. Press %s to take the nearest%s %s.",
            nearest.count > 1 ? "Some sites are" : "A site is",
            key_of(&app->session, ACTION_ACCEPT_NEAREST), nearest.count > 1 ? ", such as" : ":",
            first);
        free(first);
    }
    free(nearest.items);
    tell_views(app, NEWS_SITES);
}

void accept_nearest(struct app *app, struct call call)
{
    if (must_wait_for_scan(app, call))
        return;

    size_t count = plan_accept_nearest(app->opened.plan);
    plan_commit(app->opened.plan);
    if (count)
        say(app, ROLE_GOOD, "Moved %zu lost site%s to the nearest; %s undoes that.", count,
            plural(count), key_of(&app->session, ACTION_UNDO));
    else
        say(app, ROLE_TEXT, "No lost site has a new one that is like it.");
}

void import_plan(struct app *app, struct call call)
{
    if (must_wait_for_scan(app, call))
        return;

    char *path = path_absolute(call.argument);
    text_list lost = {0};

    if (plan_import(&lost, app->opened.plan, path) < 0)
        say_error(app);
    else
        say(app, ROLE_GOOD, "Imported %s.", call.argument);

    plan_commit(app->opened.plan);
    report_lost(app, &lost);
    free(path);
}

void take_spare_plan(struct app *app, struct call call)
{
    struct autosave *autosave = app->opened.autosave;
    text_list lost = {0};

    if (must_wait_for_scan(app, call))
        return;

    if (!autosave || !autosave_spare(autosave))
        say(app, ROLE_WARNING, "No other workbench has left a plan for this code and model.");
    else if (autosave_take_spare(&lost, autosave) < 0)
        say_error(app);
    else
        say(app, ROLE_GOOD, "The other workbench's plan is now yours; %s undoes that.",
            key_of(&app->session, ACTION_UNDO));

    report_lost(app, &lost);
}

/* The saved plan was restored before, so that undo brings it back. */
void apply_launch_options(struct app *app)
{
    struct plan_request request = options_plan_request(app->options);
    struct plan *plan = app->opened.plan;
    text_list notices = {0};

    app->opened.awaits_baseline = false;
    if (request.plan || request.filters.count)
        plan_reset(plan);

    if (request_apply(&notices, plan, &request, app->session.model.trace) < 0)
        abandon_change(app);
    plan_commit(plan);
    report_lost(app, &notices);
}
