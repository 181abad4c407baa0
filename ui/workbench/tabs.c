/* The views: their order in the header, and which one is on screen. */
#include "handlers.h"

static const struct {
    const struct view *view;
    enum action action;
} tab_order[] = {
    {&sites_view, ACTION_SHOW_CODE},
    {&model_view, ACTION_SHOW_MODEL},
    {&results_view, ACTION_SHOW_RESULTS},
    {&lab_view, ACTION_SHOW_LAB},
    {&diff_view, ACTION_DIFF},
    {&evaluator_view, ACTION_EVALUATOR},
    {&start_view, ACTION_START},
    {&messages_view, ACTION_MESSAGES},
    {&help_view, ACTION_HELP},
};

static struct tab *tab_of(const struct app *app, const struct view *view)
{
    struct tab *tab = app->tabs.items;

    while (tab->pane.view != view)
        tab++;
    return tab;
}

void tabs_open(struct app *app)
{
    each_row (row, tab_order)
        list_push(&app->tabs, (struct tab){.pane = {.view = row->view,
                                                    .session = &app->session,
                                                    .state = allocate(1, row->view->state_size)},
                                           .action = row->action});

    app->tab = tab_of(app, &start_view);
    show_view(app, &start_view, NULL);
}

void tabs_close(struct app *app)
{
    each_item (tab, &app->tabs) {
        if (tab->pane.view->release)
            tab->pane.view->release(&tab->pane);
        free(tab->pane.state);
    }
    free(app->tabs.items);
}

void show_view(struct app *app, const struct view *view, const struct target *target)
{
    struct tab *tab = tab_of(app, view->needs_code && !app->opened.workspace ? &start_view : view);
    struct tab *before = app->tab;

    /* Going back leads to a place, or from the help to whatever it was opened from. */
    while (before->came_from &&
           (before == tab || tab->pane.view->needs_code || !before->pane.view->needs_code))
        before = before->came_from;

    tab->came_from = tab->pane.view->is_overlay ? before : NULL;
    app->tab = tab;
    if (tab->pane.view->enter)
        tab->pane.view->enter(&tab->pane, target);
}

void tell_views(struct app *app, enum news news)
{
    each_item (tab, &app->tabs)
        if (tab->pane.view->hear)
            tab->pane.view->hear(&tab->pane, news);
}

struct offers current_offers(const struct app *app)
{
    const struct pane *pane = &app->tab->pane;
    struct offers offers = pane->view->offers;

    if (pane->view->adjust_offers)
        pane->view->adjust_offers(pane, &offers);
    return offers;
}

struct target current_target(const struct app *app)
{
    const struct pane *pane = &app->tab->pane;
    static struct target target;

    free(target.sites.items);
    free(target.layers.items);
    free(target.value);
    target = (struct target){0};
    if (pane->view->point)
        pane->view->point(pane, &target);
    return target;
}

const struct view *home_view(const struct app *app)
{
    return app->opened.workspace && is_of_model(app->opened.workspace) ? &model_view : &sites_view;
}

void show_tab(struct app *app, struct call call)
{
    if (app->tab->action == call.action && app->tab->came_from) {
        app->tab = app->tab->came_from;
        return;
    }

    each_item (tab, &app->tabs)
        if (tab->action == call.action)
            show_view(app, tab->pane.view, NULL);
}

void next_tab(struct app *app, struct call call)
{
    const struct tab *place = app->tab->came_from ? app->tab->came_from : app->tab;
    size_t next = (size_t)(place - app->tabs.items) + 1;

    (void)call;
    show_view(app, app->tabs.items[next < PLACE_TABS ? next : 0].pane.view, NULL);
}

static void show_source(struct app *app, const struct target *target, size_t site)
{
    site_list shown = {0};
    bool is_shown = false;

    list_shown_sites(&shown, &app->session);
    each_item (other, &shown)
        is_shown |= *other == site;

    if (!is_shown)
        set_filter(app, "status:any");
    show_view(app, &sites_view, target);
    free(shown.items);
}

/* A ranked layer is shown in Model, and a ranked site in Code. */
void inspect_target(struct app *app, struct call call)
{
    struct target target = current_target(app);
    size_t site = 0;

    (void)call;
    if (!target_site(&site, &target))
        say(app, ROLE_WARNING, "Move to a site first.");
    else if (is_showing(app, &model_view) || !(target.layers.count || is_showing(app, &sites_view)))
        show_source(app, &target, site);
    else if (knows_layers(app) && trace_calls(app->session.model.trace, site))
        show_view(app, &model_view, &target);
    else if (app->session.model.trace)
        say(app, ROLE_WARNING, "This site did not run, so it has no layer.");
}
