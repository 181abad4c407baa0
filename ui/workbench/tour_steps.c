#include "tour_steps.h"

#include "base/text.h"
#include "core/results/budget.h"
#include "core/results/explanation.h"
#include "ui/text/describe.h"

#include <math.h>

#define UNSCALED "e2m1,block=none"
#define BUDGET "perplexity=3%"

/* Of the last run, as a share. */
static double rise(const struct session *session)
{
    const struct run_record *run = last_result(session);
    const struct metric *first = run ? run->kept.result->metrics.items : NULL;

    return first ? metric_delta(first) / first->baseline : NAN;
}

static const struct estimate *worst_layer(const struct session *session)
{
    const struct estimate *worst = NULL;

    if (session->model.estimates)
        each_item (layer, &session->model.estimates->layers)
            if (layer->explanation && (!worst || layer->harm > worst->harm))
                worst = layer;
    return worst;
}

static bool has_all_layers_on(const struct app *app)
{
    for (size_t site = 0; site < app->opened.plan->choices.count; site++)
        if (workspace_site(app->opened.workspace, site).site->kind == KIND_LINEAR &&
            !plan_is_on(app->opened.plan, site))
            return false;
    return app->session.selection.count > 0;
}

static bool has_measured(const struct app *app, const char *recipe)
{
    return has_all_layers_on(app) && current_run(&app->session) &&
           same_recipe_with(app->opened.plan->recipe, recipe, "accum=fp32");
}

static bool sees_the_patch(const struct app *app)
{
    return has_all_layers_on(app) && is_showing(app, &diff_view);
}

static bool has_run_fp8(const struct app *app)
{
    return has_measured(app, DEFAULT_RECIPE);
}

static bool has_run_unscaled(const struct app *app)
{
    return has_measured(app, UNSCALED);
}

static bool has_run_scaled(const struct app *app)
{
    return has_measured(app, "e2m1");
}

static bool sees_the_cause(const struct app *app)
{
    const struct estimate *worst = worst_layer(&app->session);

    return is_showing(app, &model_view) && worst &&
           same_recipe_with(worst->recipe, "e2m1", "accum=fp32");
}

static bool has_given_blocks(const struct app *app)
{
    const struct estimate *worst = worst_layer(&app->session);
    const char *recipe =
        worst ? plan_layer_recipe(app->opened.plan, worst->site, worst->path) : NULL;

    return recipe && cast_in(recipe, FP8EMU_FACTOR_A).block == FP8EMU_BLOCK_SIZED;
}

static bool has_run_blocks(const struct app *app)
{
    return has_measured(app, "nvfp4");
}

static bool has_met_the_budget(const struct app *app)
{
    const struct session *session = &app->session;
    const struct result *result = current_run(session) ? current_run(session)->kept.result : NULL;
    double load = 0;

    return result && result->evaluations && text_list_has(&session->budgets, BUDGET) &&
           budget_load(&load, &session->budgets, &result->metrics) == 0 && load <= 1;
}

static int by_rise(const struct session *session)
{
    return rise(session) < 0.03 ? 'a' : rise(session) < 1 ? 'b' : 'c';
}

static int by_cause(const struct session *session)
{
    enum cause cause =
        worst_layer(session) ? diagnose(worst_layer(session)->explanation).cause : CAUSE_NONE;

    return cause == CAUSE_CLIPPING ? 'a' : cause == CAUSE_FLUSHING ? 'b' : 'c';
}

static int by_small_rise(const struct session *session)
{
    return rise(session) < 0.02 ? 'a' : rise(session) < 0.2 ? 'b' : 'c';
}

const struct step steps[STEP_COUNT] = {
    {"This small transformer wrote the line above, a letter at a time. Each row below is a product "
     "that could run in FP8. Press {toggle-shown} to switch them all on, and {diff} to see the "
     "patch.",
     .is_done = sees_the_patch},
    {"Every factor will be rounded to e4m3, which has only 256 codes. Perplexity is how many "
     "letters "
     "the model hesitates between. How much will it rise?",
     .choices = "a  about 1%     b  about 20%     c  it doubles"},
    {"Press {show-results} for the results, and {run} to measure it, on text that the model has "
     "not seen.",
     .is_done = has_run_fp8},
    {"{guess} Perplexity rose by {rise}, with the weights at {size} of their size. Now for four "
     "bits, "
     "and no scale. What will it write?",
     .choices = "a  the same     b  misspelt words     c  noise", .answer = by_rise},
    {"Press {format}, type " UNSCALED ", enter, and then {run}. Watch the writing.",
     .is_done = has_run_unscaled},
    {"{guess} The least value of e2m1 is 0.5, so small weights became zero. A scale stretches each "
     "tensor to fit. Press {format}, type e2m1, enter, and then {run}.",
     .is_done = has_run_scaled, .answer = by_rise},
    {"Letters are back, but perplexity is still up by {rise}. One layer does the most harm. What "
     "happens to its inputs?",
     .choices = "a  large ones are clipped     b  small ones become zero     c  neither"},
    {"Press {show-model} for a map of the layers, then {harm} and enter to find each one's harm.",
     .is_done = sees_the_cause},
    {"{guess} {flushed} become zero. Press {explain} and choose blocks: a scale for each 16 "
     "values.",
     .is_done = has_given_blocks, .answer = by_cause},
    {"A large value now costs only its 15 neighbours. With block scales in every layer, what is "
     "left "
     "of the rise of {rise}?",
     .choices = "a  about 1%     b  about 10%     c  about 30%"},
    {"That format is called NVFP4. Press {format}, type nvfp4, enter, and then {run}.",
     .is_done = has_run_blocks},
    {"{guess} It is {rise}, and words are back. Now let the tool choose four or eight bits for "
     "each "
     "layer: press {tune}, type " BUDGET " memory and press enter.",
     .is_done = has_met_the_budget, .answer = by_small_rise},
    {.text = "The weights take {size} of their size in bf16, and perplexity is up by {rise}. "
             "{ship} lists what "
             "you can take along, and {show-lab} opens the Lab. For your own model, quit with "
             "{quit} and run: "
             "fp8swap --hf NAME"},
};

void describe_figure(struct buffer *out, const struct session *session, const char *name)
{
    const struct estimate *worst = worst_layer(session);

    if (same_text(name, "rise"))
        describe_share(out, 0, rise(session));
    else if (same_text(name, "size"))
        describe_share(out, 0,
                       session->gain.weight_bytes.planned / session->gain.weight_bytes.bf16);
    else if (worst)
        describe_share(out, 0,
                       inner_number(diagnose(worst->explanation).operand, "flushed", "values"));
}
