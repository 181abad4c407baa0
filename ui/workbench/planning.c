/* Actions on the plan. */
#include "handlers.h"

#include "core/plan/store.h"
#include "core/system/files.h"
#include "core/system/paths.h"

/* NULL, with the prompt open again, after a mistake. */
static const char *read_recipe(struct app *app, enum action action, const char *text)
{
    const char *recipe = NULL;

    if (plan_intern(&recipe, app->session.plan, text) < 0)
        prompt_reopen(app, action, text);
    return recipe;
}

void current_sites(site_list *out, const struct app *app)
{
    size_t site = app->inspect.site;

    if (app->view == &inspect_view || (app->view == &rank_view && rank_current_site(&site, app)))
        list_push(out, (uint32_t)site);
    else if (app->view == &sites_view)
        sites_under_cursor(out, &app->sites);
}

void set_row_recipe(struct app *app, const char *text)
{
    struct plan *plan = app->session.plan;
    const char *recipe = read_recipe(app, ACTION_ROW_RECIPE, text);
    site_list sites = {0};
    size_t count = 0;

    if (!recipe)
        return;

    current_sites(&sites, app);
    each_item (site, &sites) {
        plan_set(plan, *site, recipe == plan->recipe ? SITE_ON : recipe);
        count += plan_is_on(plan, *site);
    }

    plan_commit(plan);
    app->sites.has_range = false;
    say(app, ROLE_TEXT, "%zu site%s now on, in %s.", count, count == 1 ? " is" : "s are", recipe);
    free(sites.items);
}

void skip_paths(struct app *app, const char *glob)
{
    if (plan_skip(app->session.plan, glob) < 0)
        prompt_reopen(app, ACTION_SKIP, glob);
    plan_commit(app->session.plan);
}

void set_recipe(struct app *app, const char *text)
{
    struct plan *plan = app->session.plan;
    const char *recipe = read_recipe(app, ACTION_RECIPE, text);

    if (!recipe)
        return;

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
        may_replace(app, ACTION_EXPORT_PLAN, typed, path)) {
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
