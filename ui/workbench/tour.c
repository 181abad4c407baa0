#include "app.h"

#include "base/text.h"

enum {
    ONE_SWAP,
    POOR_RECIPE,
    MENDED,
};

static size_t count_sites(const struct app *app, enum site_kind kind, bool on)
{
    size_t count = 0;

    for (size_t site = 0; site < app->opened.plan->choices.count; site++)
        count += workspace_site(app->opened.workspace, site).site->kind == kind &&
                 plan_is_on(app->opened.plan, site) == on;
    return count;
}

/* Whether the last run is of the plan as it is now. If so, its delta is noted. */
static bool has_measured(struct app *app, int slot)
{
    const struct run_record *run = current_run(&app->session);
    const struct result *result = run ? run->kept.result : NULL;

    if (!result || !result->sites.count)
        return false;

    app->tour.deltas[slot] =
        100 * metric_delta(result->metrics.items) / result->metrics.items->baseline;
    return true;
}

static bool has_swapped_a_matmul(struct app *app)
{
    return count_sites(app, KIND_MATMUL, true) > 0;
}

static bool sees_the_diff(struct app *app)
{
    return is_showing(app, &diff_view) || has_measured(app, ONE_SWAP);
}

static bool has_first_delta(struct app *app)
{
    return has_measured(app, ONE_SWAP);
}

static bool has_swapped_the_layers(struct app *app)
{
    return count_sites(app, KIND_LINEAR, false) == 0;
}

static bool has_lost_accuracy(struct app *app)
{
    return has_measured(app, POOR_RECIPE) && app->tour.deltas[POOR_RECIPE] > 10;
}

static bool has_ranked(struct app *app)
{
    const struct ranking *ranking = app->session.model.ranking;

    return ranking && !is_busy(app, TASK_MODEL) && ranking->measured > 1;
}

static bool has_mended(struct app *app)
{
    return has_measured(app, MENDED) && app->tour.deltas[MENDED] < app->tour.deltas[POOR_RECIPE];
}

static bool sees_the_layers(struct app *app)
{
    return is_showing(app, &model_view) && app->session.model.estimates;
}

static bool has_tuned(struct app *app)
{
    const struct result *result =
        app->session.runs.count ? list_last(&app->session.runs)->kept.result : NULL;

    return result && result->evaluations && text_list_has(&app->session.budgets, "perplexity=1%");
}

/* In a text, {NAME} is the key of that action, and {0} to {2} are the deltas. */
static const struct step {
    const char *text;
    bool (*is_done)(struct app *app);
} steps[] = {
    {"This small transformer predicts the next letter of a text. Each row is a site: a place in "
     "its source that could run in FP8. Go down with {down} to the matmul q @ k.mT, and press "
     "{toggle}.",
     has_swapped_a_matmul},
    {"Both of its factors will now be rounded to e4m3, which has only 256 codes. No file has "
     "changed. Press {diff} to see the patch that you are making.",
     sees_the_diff},
    {"What does that cost? Press {run} to run the model on text that it has not seen. Perplexity "
     "is how many letters it hesitates between, so lower is better.",
     has_first_delta},
    {"Perplexity moved by {0}: one product hardly matters. Press {show-code} for the list, and "
     "{toggle-shown} to switch every site on.",
     has_swapped_the_layers},
    {"Now for a poor recipe. Press {format}, type e2m1 and press enter: that format has four "
     "bits. Then press {run}.",
     has_lost_accuracy},
    {"Perplexity rose by {1}. Which lines are to blame? Press {harm}, and choose sites, to measure "
     "each site alone.",
     has_ranked},
    {"The longest bar does the most harm. Give that site more bits: press {recipe-here}, type "
     "e4m3 and press enter. Then press {run}.",
     has_mended},
    {"That one site took it from {1} to {2}. One line of source can serve many layers. Press "
     "{show-model} to see each of them, then {harm} and enter to estimate their harm in one pass.",
     sees_the_layers},
    {"A darker cell is a more harmful layer. Switch one with {toggle}, and the prediction above "
     "follows. Then press {tune}, type perplexity=1% and press enter, to keep the most FLOPs "
     "within that.",
     has_tuned},
    {"That is the whole job. {save} saves the patch, {ship} lists all that you can take along, and "
     "{show-lab} opens the Lab. For your own model, quit with {quit} and run: fp8swap --hf NAME",
     NULL},
};

void tour_follow(struct app *app)
{
    struct tour *tour = &app->tour;

    while (tour->is_on && app->opened.plan && steps[tour->step].is_done &&
           steps[tour->step].is_done(app))
        tour->step++;
}

static char *fill_in(const struct app *app, const char *text)
{
    struct buffer out = {0};

    for (const char *open; (open = strchr(text, '{')); text = strchr(open, '}') + 1) {
        char *name = copy_bytes(open + 1, strcspn(open + 1, "}"));

        buffer_add(&out, text, (size_t)(open - text));
        if (keymap_named(app->session.keymap, name))
            buffer_add_text(&out, key_of(&app->session, keymap_named(app->session.keymap, name)));
        else
            buffer_format(&out, "%+.2f%%", app->tour.deltas[*name - '0']);
        free(name);
    }
    buffer_add_text(&out, text);
    return buffer_take(&out);
}

void tour_draw(const struct app *app, struct area *area)
{
    if (!app->tour.is_on || !app->tab->pane.view->needs_code)
        return;

    const char *text = for_frame(fill_in(app, steps[app->tour.step].text));
    const char *title = frame_text("Tour, step %zu of %zu", app->tour.step + 1, COUNT(steps));
    int rows = draw_wrapped((struct area){.width = area->width - 2}, ROLE_TEXT, text, 0);
    struct area box = take_top(area, MIN(rows + 1, area->height / 2));

    draw_rule(take_top(&box, 1), title, "");
    take_left(&box, 1);
    box.width--;
    draw_wrapped(box, ROLE_TITLE, text, 0);
}
