/* Trying the fixes for a layer, and applying one. */
#include "handlers.h"

#include "base/text.h"
#include "core/search/explain.h"
#include "ui/text/describe.h"
#include "ui/text/explanations.h"

struct trial {
    struct runner *runner;
    struct selection selection;
    layer_list layers;
    text_list paths; /* that those borrow */
    bool opens_menu;
    struct estimates *estimates;
};

static int attempt(void *argument, struct job *job)
{
    struct trial *work = argument;

    return try_fixes(&work->estimates, work->runner, &work->selection, &work->layers, job);
}

/* The worst of the layers under the cursor, once its fixes have been tried; or NULL. */
static const struct estimate *tried_layer(const struct app *app)
{
    struct target target = current_target(app);
    const struct estimate *worst = worst_explained(&app->session, &target.layers);

    return worst && worst->has_fixes ? worst : NULL;
}

static void conclude(struct app *app, void *argument, struct error error)
{
    struct trial *work = argument;
    struct model_facts *model = &app->session.model;

    if (work->opens_menu)
        record_run(app, NULL, NULL, error);
    else if (error.message && error.kind != ERROR_CANCELLED)
        say(app, ROLE_WARNING, "The fixes could not be tried. %s", error.message);
    settle_model(app, work->opens_menu ? error : (struct error){0});

    if (work->estimates && model->estimates) {
        estimates_merge(model->estimates, work->estimates);
        work->estimates = NULL;
        tell_views(app, NEWS_ESTIMATES);
        save_findings(app);
        refresh_view(app);
    }
    if (work->opens_menu && !error.message && is_showing(app, &model_view) && !app->waiting) {
        if (tried_layer(app))
            put_off(app, (struct call){.action = ACTION_FIX});
        else
            say(app, ROLE_TEXT, "No harm was found here, so there is nothing to fix.");
    }

    estimates_free(work->estimates);
    selection_free(&work->selection);
    text_list_free(&work->paths);
    free(work->layers.items);
    free(work);
}

/* It takes over the layers. */
static void start(struct app *app, layer_list layers, bool opens_menu)
{
    struct trial *work = allocate(1, sizeof *work);

    *work =
        (struct trial){.runner = app->opened.runner, .layers = layers, .opens_menu = opens_menu};
    each_item (layer, &work->layers)
        layer->path = keep_once(&work->paths, layer->path);
    plan_select(&work->selection, app->opened.plan);
    task_start(app, TASK_MODEL, attempt, work, conclude);
}

void try_worst_fixes(struct app *app)
{
    layer_list worst = {0};

    if (app->waiting || app->has_hung_up || is_busy(app, TASK_OPEN))
        return;

    update_selection(app);
    list_worst_layers(&worst, app->session.model.estimates, &app->session.selection, WORST_LAYERS);
    if (worst.count)
        start(app, worst, false);
}

void explain_target(struct app *app, struct call call)
{
    if (is_training(&app->session)) {
        offer_cures(app);
        return;
    }

    struct target target = current_target(app);
    const struct estimate *worst = worst_explained(&app->session, &target.layers);
    layer_list on = {0};

    each_item (layer, &target.layers)
        if (plan_layer_recipe(app->opened.plan, layer->site, layer->path) &&
            (!worst || (layer->site == worst->site && same_text(layer->path, worst->path))))
            list_push(&on, *layer);

    if (tried_layer(app)) {
        perform(app, ACTION_FIX, NULL);
    } else if (!on.count) {
        say(app, ROLE_WARNING, "Nothing is on here. %s switches it on.",
            key_of(&app->session, ACTION_TOGGLE));
    } else if (!app->session.model.estimates) {
        estimate_harm(app, call, "");
        put_off(app, call);
    } else if (claim_model(app, call)) {
        start(app, on, true);
        return;
    }
    free(on.items);
}

void complete_fix(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;
    const struct estimate *layer = is_showing(app, &model_view) ? tried_layer(app) : NULL;
    struct buffer help = {0};
    fix_list fixes = {0};

    if (is_training(&app->session))
        complete_cure(out, text, app);
    if (layer)
        list_tried_fixes(&fixes, patient_of(&app->session, layer), app->session.model.estimates);
    each_item (fix, &fixes) {
        buffer_truncate(&help, 0);
        buffer_format(&help, "%-17s", fix->label);
        describe_share(&help, 6, fix->harm / layer->harm);
        buffer_add_text(&help, " of the harm is left; it costs ");
        describe_cost(&help, fix);
        offer_word(out, text, fix->word, help.data);
    }
    fixes_free(&fixes);
    buffer_free(&help);
}

static void give_fix(struct app *app, struct patient patient, const struct fix *fix)
{
    struct plan *plan = app->opened.plan;
    layer_list together = {0};

    list_fixed_together(&together, patient);
    plan_set_layers(plan, patient.baseline, &together,
                    same_text(fix->recipe, NO_RECIPE) ? SITE_OFF
                                                      : plan_keep_text(plan, fix->recipe));
    plan_commit(plan);
    tell_views(app, NEWS_CHOICE);
    say(app, ROLE_GOOD, "Applied to %zu layer%s: %s. %s measures it, and %s undoes it.",
        together.count, plural(together.count), fix->label, key_of(&app->session, ACTION_RUN),
        key_of(&app->session, ACTION_UNDO));
    free(together.items);
}

void apply_fix(struct app *app, struct call call)
{
    const struct estimate *layer = tried_layer(app);
    const struct fix *chosen = NULL;
    fix_list fixes = {0};

    if (is_training(&app->session)) {
        apply_cure(app, call);
        return;
    }
    if (!layer) {
        say(app, ROLE_WARNING, "Press %s first, to try the fixes on this layer.",
            key_of(&app->session, ACTION_EXPLAIN));
        return;
    }

    list_tried_fixes(&fixes, patient_of(&app->session, layer), app->session.model.estimates);
    each_item (fix, &fixes)
        chosen = same_text(fix->word, call.argument) ? fix : chosen;
    if (chosen) {
        give_fix(app, patient_of(&app->session, layer), chosen);
    } else {
        set_error("Choose one from the list.");
        ask_again(app, call);
    }
    fixes_free(&fixes);
}
