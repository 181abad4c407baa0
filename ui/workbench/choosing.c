/* Narrowing the list of sites, and switching sites and layers on and off. */
#include "handlers.h"

#include "base/text.h"
#include "core/results/precise.h"

int set_filter(struct app *app, const char *text)
{
    struct session *session = &app->session;
    struct filter *filter = NULL;

    if (session->filter && same_text(text, session->filter_text ? session->filter_text : ""))
        return 0;
    if (filter_parse(&filter, text) < 0)
        return -1;

    filter_free(session->filter);
    session->filter = filter;
    replace_text(&session->filter_text, *text ? copy_text(text) : NULL);
    tell_views(app, NEWS_FILTER);
    return 0;
}

void filter_sites(struct app *app, struct call call)
{
    if (set_filter(app, call.argument) < 0)
        say_error(app);
}

char *suggest_filter(const struct app *app, enum action action)
{
    (void)action;
    return copy_text(app->session.filter_text);
}

static void toggle_site(struct app *app, size_t site)
{
    struct plan *plan = app->opened.plan;
    const struct trace *trace = app->session.model.trace;
    enum obstacle obstacle = site_obstacle(workspace_site(plan->workspace, site), plan->style);
    enum precise precise = site_precise(plan->workspace, trace, site);

    if (obstacle && (!plan_is_on(plan, site) ||
                     site_status(workspace_site(plan->workspace, site)) == STATUS_BLOCKED)) {
        say(app, ROLE_WARNING, "This cannot be swapped: %s.", obstacle_reasons[obstacle]);
        return;
    }

    plan_switch(plan, site, !plan_is_on(plan, site));
    plan_leave_precise_layers(plan, trace, site);
    plan_commit(plan);
    if (precise && plan_is_on(plan, site))
        say(app, ROLE_WARNING, "On, though it should stay precise: %s.", precise_reasons[precise]);
}

/* Adds are not in the default selection, so a delta with them is not the one that `run` gives. */
static void announce_group(struct app *app, const site_list *sites, size_t count, bool went_off,
                           size_t left_out)
{
    const struct plan *plan = app->opened.plan;
    struct buffer text = {0};
    size_t adds = 0;

    each_item (site, sites)
        adds += plan_is_on(plan, *site) &&
                workspace_site(plan->workspace, *site).site->kind == KIND_ADD;

    buffer_format(&text, "%zu site%s switched %s", count, plural(count), went_off ? "off" : "on");
    if (adds && adds < count)
        buffer_format(&text, ", with %zu add%s", adds, plural(adds));
    if (left_out)
        buffer_format(&text, ". %zu precise site%s left off", left_out, plural(left_out));
    say(app, ROLE_TEXT, "%s.", buffer_text(&text));
    buffer_free(&text);
}

/* Switches them all on, but for the precise ones; or if they are on already, off. */
static void toggle_group(struct app *app, const site_list *sites)
{
    struct plan *plan = app->opened.plan;
    const struct trace *trace = app->session.model.trace;
    size_t before = plan_count(plan);
    site_list usable = {0};
    size_t left_out = 0;

    each_item (site, sites)
        if (plan_is_on(plan, *site) ||
            !site_obstacle(workspace_site(plan->workspace, *site), plan->style))
            list_push(&usable, *site);

    bool was_on = plan_group_is_on(plan, trace, &usable);
    if (was_on)
        each_item (site, &usable)
            plan_switch(plan, *site, false);
    else
        left_out = plan_switch_group_on(plan, trace, &usable);
    plan_commit(plan);

    if (usable.count)
        announce_group(app, &usable, was_on ? before - plan_count(plan) : plan_count(plan) - before,
                       was_on, left_out);
    else if (sites->count)
        say(app, ROLE_WARNING, "None of these can be swapped. Move to one to see why.");
    free(usable.items);
}

static void toggle_layers(struct app *app, const layer_list *layers)
{
    struct plan *plan = app->opened.plan;
    size_t count = 0;

    each_item (layer, layers)
        count -= plan_layer_recipe(plan, layer->site, layer->path) != NULL;
    bool went_on = plan_toggle_layers(plan, app->session.model.trace, layers);
    each_item (layer, layers)
        count += plan_layer_recipe(plan, layer->site, layer->path) != NULL;

    count = went_on ? count : -count;
    if (!plan_commit(plan))
        say(app, ROLE_WARNING, "This cannot be swapped. Its site in Code says why.");
    else if (layers->count > 1)
        say(app, ROLE_TEXT, "%zu layer%s switched %s.", count, plural(count),
            went_on ? "on" : "off");
}

/* Puts them as their files have them. */
static void take_out_changes(struct plan *plan, const site_list *sites)
{
    each_item (site, sites) {
        plan_switch(plan, *site, false);
        if (site_written_recipe(workspace_site(plan->workspace, *site)))
            plan_set(plan, *site, SITE_AS_WRITTEN);
    }
    plan_commit(plan);
}

static void adopt_selection(struct app *app, const struct selection *selection)
{
    plan_adopt(app->opened.plan, selection);
    if (plan_commit(app->opened.plan))
        say(app, ROLE_GOOD, "This is now the plan. %s measures it, and %s undoes that.",
            key_of(&app->session, ACTION_RUN), key_of(&app->session, ACTION_UNDO));
    else
        say(app, ROLE_TEXT, "This is the plan already.");
}

void toggle_target(struct app *app, struct call call)
{
    struct target target = current_target(app);

    (void)call;
    if ((target.scheme || target.layers.count) && !knows_layers(app))
        return;

    if (target.selection)
        adopt_selection(app, target.selection);
    else if (target.scheme)
        adopt_scheme(app, target.scheme, target.recipe);
    else if (target.recipe)
        perform(app, ACTION_RECIPE, target.recipe);
    else if (target.layers.count)
        toggle_layers(app, &target.layers);
    else if (target.run)
        restore_run(app, &target.run->kept);
    else if (!target.sites.count)
        say(app, ROLE_WARNING, "There is no site to switch here.");
    else if (target.is_changes)
        take_out_changes(app->opened.plan, &target.sites);
    else if (target.is_group || target.sites.count > 1)
        toggle_group(app, &target.sites);
    else
        toggle_site(app, *target.sites.items);

    tell_views(app, NEWS_CHOICE);
}

void toggle_shown(struct app *app, struct call call)
{
    site_list shown = {0};

    if (view_takes(app, call))
        return;

    list_shown_sites(&shown, &app->session);
    toggle_group(app, &shown);
    tell_views(app, NEWS_CHOICE);
    free(shown.items);
}

static void list_alike(site_list *out, const struct workspace *workspace, struct site_ref model)
{
    for (uint32_t site = 0; site < workspace->site_count; site++) {
        struct site_ref ref = workspace_site(workspace, site);

        if (ref.site->kind == model.site->kind && ref.site->status == model.site->status &&
            same_text(site_text(ref), site_text(model)))
            list_push(out, site);
    }
}

void toggle_alike(struct app *app, struct call call)
{
    const struct workspace *workspace = app->opened.workspace;
    struct target target = current_target(app);
    site_list alike = {0};

    (void)call;
    if (target.is_group || !target.sites.count) {
        say(app, ROLE_WARNING, "Move to a site first.");
    } else {
        list_alike(&alike, workspace, workspace_site(workspace, *target.sites.items));
        toggle_group(app, &alike);
        tell_views(app, NEWS_CHOICE);
    }
    free(alike.items);
}
