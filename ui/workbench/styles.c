/* Choosing the style of the patch, by its key or while saving. */
#include "handlers.h"

#include "base/text.h"

void switch_style(struct app *app, struct call call)
{
    struct plan *plan = app->opened.plan;
    text_list unwritable = {0};

    (void)call;
    plan_set_style(plan, (enum style)((plan->style + COUNT(style_names) - 1) % COUNT(style_names)));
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

void offer_styles(struct app *app)
{
    if (app->asking != ACTION_SAVE && app->asking != ACTION_BRANCH)
        return;

    app->before_offer = (struct before_offer){app->tab->pane.view, app->opened.plan->style};
    app->session.styles = (struct style_offer){
        .count = TORCHAO_STYLE + (app->asking == ACTION_SAVE), .chosen = app->opened.plan->style};
    show_view(app, &diff_view, NULL);
}

/* The whole choice is one step of undo. */
static void set_style(struct app *app, enum style style)
{
    struct plan *plan = app->opened.plan;

    if (plan->style != app->before_offer.style)
        plan_undo(plan);
    plan_set_style(plan, style);
    plan_commit(plan);
}

static void warn_of_unwritable(struct app *app)
{
    text_list unwritable = {0};

    plan_list_unwritable(&unwritable, app->opened.plan);
    replace_text(&app->prompt.complaint,
                 unwritable.count ? format_text("This style leaves out %zu of your sites. %s",
                                                unwritable.count, *unwritable.items)
                                  : NULL);
    text_list_free(&unwritable);
}

bool chooses_style(struct app *app, const struct input *input)
{
    struct style_offer *offer = &app->session.styles;

    if (!offer->count || !app->opened.plan || input->type != INPUT_KEY ||
        (input->key != PRESS_UP && input->key != PRESS_DOWN))
        return false;

    bool was_torchao = offer->chosen == TORCHAO_STYLE;
    offer->chosen =
        (offer->chosen + (input->key == PRESS_UP ? offer->count - 1 : 1)) % offer->count;

    bool is_torchao = offer->chosen == TORCHAO_STYLE;
    if (is_torchao != was_torchao)
        ask_for_argument(app, is_torchao ? ACTION_EXPORT_TORCHAO : ACTION_SAVE);
    set_style(app, is_torchao ? app->before_offer.style : (enum style)offer->chosen);
    warn_of_unwritable(app);
    forget_shown_patch(app);
    return true;
}

void end_style_offer(struct app *app, bool keeps_choice)
{
    struct style_offer offer = app->session.styles;

    app->session.styles = (struct style_offer){0};
    if (!offer.count || !app->opened.plan)
        return;

    if (!keeps_choice)
        set_style(app, app->before_offer.style);
    if (offer.chosen == TORCHAO_STYLE)
        forget_shown_patch(app);
    show_view(app, app->before_offer.view, NULL);
}
