/* Actions on the plan as a whole. */
#include "handlers.h"

#include "core/plan/store.h"
#include "core/system/files.h"
#include "core/system/paths.h"

void set_recipe(struct app *app, const char *text)
{
    struct plan *plan = app->session.plan;
    const char *recipe = NULL;

    if (plan_intern(&recipe, plan, text) < 0) {
        prompt_open(app, ACTION_RECIPE, text);
        text_list_free(&app->prompt.candidates);
        app->prompt.complaint = copy_text(last_error());
        app->prompt.is_suggested = false;
        return;
    }

    plan_set_recipe(plan, recipe);
    for (size_t site = 0; site < plan->choices.count; site++)
        if (plan_is_on(plan, site))
            plan_set(plan, site, SITE_ON);
    plan_commit(plan);
    say(app, ROLE_TEXT, "Every site that is on now uses %s.", recipe);
}

void switch_style(struct app *app, const char *argument)
{
    struct plan *plan = app->session.plan;
    text_list unwritable = {0};

    (void)argument;
    plan_set_style(plan, plan->style == STYLE_FP8SWAP ? STYLE_MPEMU : STYLE_FP8SWAP);
    plan_commit(plan);
    plan_list_unwritable(&unwritable, plan);

    size_t count = unwritable.count;
    say_all(app, &unwritable);
    if (count)
        say(app, ROLE_WARNING, "The style is now %s, which cannot swap %zu of your sites.",
            style_names[plan->style], count);
    else
        say(app, ROLE_TEXT, "The style is now %s.", style_names[plan->style]);
}

void undo(struct app *app, const char *argument)
{
    (void)argument;
    say(app, ROLE_TEXT, plan_undo(app->session.plan) ? "Undone." : "There is nothing to undo.");
}

void redo(struct app *app, const char *argument)
{
    (void)argument;
    say(app, ROLE_TEXT, plan_redo(app->session.plan) ? "Redone." : "There is nothing to redo.");
}

void clear_plan(struct app *app, const char *argument)
{
    struct plan *plan = app->session.plan;

    (void)argument;
    for (size_t site = 0; site < plan->choices.count; site++)
        plan_switch(plan, site, false);
    plan_forget_lost(plan);
    plan_commit(plan);
}

void export_plan(struct app *app, const char *typed)
{
    char *path = path_absolute(typed);

    if (!must_wait_for_scan(app, ACTION_EXPORT_PLAN) &&
        (!is_file(path) ||
         confirmed(app, ACTION_EXPORT_PLAN, typed, "%s exists. Replace it?", typed))) {
        if (plan_export(app->session.plan, path) < 0)
            say_error(app);
        else
            say(app, ROLE_GOOD, "Exported the plan as %s. --plan replays it.", typed);
    }
    free(path);
}

void import_plan(struct app *app, const char *typed)
{
    if (must_wait_for_scan(app, ACTION_IMPORT_PLAN))
        return;

    char *path = path_absolute(typed);
    text_list lost = {0};

    if (plan_import(&lost, app->session.plan, path) < 0)
        say_error(app);
    else
        say(app, ROLE_GOOD, "Imported %s.", typed);

    plan_commit(app->session.plan);
    say_all(app, &lost);
    app->sites.is_outdated = true;
    free(path);
}
