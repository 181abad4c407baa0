/* Sends each action to the handler in its row, and carries out what views ask for. */
#include "handlers.h"

#include "base/text.h"

void carry_out(struct app *app, struct effect effect)
{
    if (effect.message.text)
        say(app, effect.message.role, "%s", effect.message.text);

    if (effect.kind == EFFECT_PERFORM) {
        perform(app, effect.action, effect.argument);
    } else if (effect.kind == EFFECT_SWITCH) {
        plan_switch(app->opened.plan, effect.site, effect.is_on);
        plan_commit(app->opened.plan);
    } else if (effect.kind == EFFECT_REOPEN) {
        open_recent(app, effect.recent);
    } else if (effect.kind == EFFECT_PATCH) {
        build_shown_patch(app);
    } else if (effect.kind == EFFECT_SEARCH) {
        show_search(app, effect.number);
    } else if (effect.kind == EFFECT_STEP) {
        app->session.model.step = effect.number;
        tell_views(app, NEWS_STEP);
    } else if (effect.kind == EFFECT_EXPERIMENT) {
        queue_experiment(app, effect);
    }

    free(effect.message.text);
    free(effect.argument);
    json_decref(effect.values);
}

void refresh_view(struct app *app)
{
    const struct pane *pane = &app->tab->pane;
    struct binding *bindings = app->settings.keymap.bindings;

    update_selection(app);
    if (pane->view->update)
        carry_out(app, pane->view->update(pane));

    struct offers offers = current_offers(app);
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        bindings[action].is_offered = actions[action].group & (offers.groups | GROUP_ALWAYS);
        bindings[action].is_in_bar = false;
    }
    for (int i = 0; i < MOST_OFFERS; i++) {
        bindings[offers.bar[i].action].is_offered = bindings[offers.others[i]].is_offered = true;
        bindings[offers.bar[i].action].is_in_bar = true;
    }
    app->session.legend = pane->view->legend;
}

static void ask_view(struct app *app, struct call call)
{
    view_takes(app, call);
}

handler *handler_of(enum action action)
{
    return actions[action].handle ? actions[action].handle : ask_view;
}

void perform(struct app *app, enum action action, const char *argument)
{
    if (!action)
        return;

    if (actions[action].question.label && !argument)
        ask_for_argument(app, action);
    else
        handler_of(action)(app, (struct call){action, argument, false});
}

bool view_takes(struct app *app, struct call call)
{
    struct effect effect = app->tab->pane.view->act(&app->tab->pane, call.action, call.argument);

    carry_out(app, effect);
    return effect.kind != EFFECT_DECLINED;
}

void quit(struct app *app, struct call call)
{
    if (!current_offers(app).is_modal || !view_takes(app, call))
        app->is_quitting = true;
}

void cancel(struct app *app, struct call call)
{
    (void)call;
    app->waiting = ACTION_NONE;
    app->opened.measures_itself = false;
    if (cancel_followed(app))
        return;

    for (enum task_kind kind = 0; kind <= TASK_LAB; kind++) {
        if (is_busy(app, kind)) {
            job_cancel(app->tasks[kind].job);
            return;
        }
    }
    say(app, ROLE_TEXT, "Nothing is running. %s quits.", key_of(&app->session, ACTION_QUIT));
}

/* Out of whatever the view has begun; else out of the view; else out of a job. */
void go_back(struct app *app, struct call call)
{
    bool has_job = is_busy(app, TASK_OPEN) || is_busy(app, TASK_KEEP) || is_busy(app, TASK_MODEL);
    bool is_at_home =
        is_showing(app, home_view(app)) ||
        (is_showing(app, &start_view) && (is_busy(app, TASK_OPEN) || !app->opened.workspace));

    if (view_takes(app, call))
        return;

    if (app->tab->came_from)
        app->tab = app->tab->came_from;
    else if (!is_at_home)
        show_view(app, home_view(app), NULL);
    else if (has_job)
        cancel(app, call);
}

static enum action action_named(const struct app *app, const char *word, size_t length)
{
    char *name = copy_bytes(word, length);
    enum action action = keymap_named(app->session.keymap, same_text(name, "q")   ? "quit"
                                                           : same_text(name, "w") ? "save"
                                                                                  : name);

    free(name);
    return action;
}

/* "recipe e5m2" */
void run_command_line(struct app *app, struct call call)
{
    const char *name = call.argument + strspn(call.argument, " :");
    size_t length = strcspn(name, " ");
    const char *rest = name + length + strspn(name + length, " ");
    enum action action = action_named(app, name, length);

    /* What follows a colon or a slash may be a URL with a password. */
    if (!action)
        say(app, ROLE_ERROR, "There is no action '%.*s'. Tab lists them, and so does the help.",
            (int)strcspn(name, " :/@"), name);
    else if (!app->session.keymap->bindings[action].is_offered)
        say(app, ROLE_ERROR, "'%s' does nothing in this view.", actions[action].info.name);
    else if (action != ACTION_COMMAND)
        perform(app, action, *rest ? rest : NULL);
}

void complete_command(completion_list *out, const char *text, const void *context)
{
    size_t length = strcspn(text, " ");
    enum action named = text[length] ? action_named(context, text, length) : ACTION_NONE;

    if (named != ACTION_COMMAND && actions[named].question.complete)
        complete_after(out, text, length + 1, actions[named].question.complete, context);

    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        offer_word(out, text, actions[action].info.name, NULL);
}
