/* Choosing the format of the plan: a scheme, a recipe, or a KV cache. */
#include "handlers.h"

#include "base/text.h"
#include "core/deploy/apply.h"
#include "core/deploy/stored.h"

#define NO_SCHEME "no-scheme"
#define NO_CACHE "no-kv-cache"
#define CACHE "kv-cache"
#define STORED_SCHEME "checkpoint"

int read_scheme_options(struct scheme_options *out, const struct app *app, const text_list *words,
                        size_t first)
{
    *out = options_plan_request(app->options).options;
    out->kv_cache = NULL;

    for (size_t i = first; i < words->count; i++) {
        const char *word = words->items[i];

        if (starts_with(word, "fit="))
            out->fit = word + strlen("fit=");
        else if (starts_with(word, "smooth="))
            out->smooth = word + strlen("smooth=");
        else if (same_text(word, "kv-cache"))
            out->kv_cache = "tensor";
        else if (starts_with(word, "kv-cache="))
            out->kv_cache = word + strlen("kv-cache=");
        else
            return fail("A scheme takes fit=, smooth= and kv-cache, not '%s'.", word);
    }
    return check_scheme_options(out);
}

static void announce(struct app *app, const struct scheme *scheme)
{
    const objection_list *objections = &app->session.objections;
    size_t rules = 0;

    each_item (rule, &app->opened.plan->rules)
        rules += rule->site == ALL_SITES;
    plan_commit(app->opened.plan);
    update_selection(app);
    tell_views(app, NEWS_SITES);

    if (objections->count)
        say(app, ROLE_WARNING, "An engine could not run %zu layer%s in %s, such as %s: %s.",
            objections->count, plural(objections->count), scheme->name, objections->items->path,
            objections->items->reason);
    else if (rules)
        say(app, ROLE_WARNING,
            "The plan is now %s, with %zu earlier rule%s on top; %s lists the rules.", scheme->name,
            rules, plural(rules), key_of(&app->session, ACTION_RULES));
    else
        say(app, ROLE_GOOD, "The plan is now %s. %s measures it, and %s undoes that.", scheme->name,
            key_of(&app->session, ACTION_RUN), key_of(&app->session, ACTION_UNDO));
}

static void use_stored_layers(struct app *app)
{
    if (!has_stored_layers(app->session.model.trace)) {
        say(app, ROLE_WARNING, "This model is no quantised checkpoint.");
    } else if (plan_use_stored(app->opened.plan, app->session.model.trace) < 0) {
        abandon_change(app);
    } else {
        plan_commit(app->opened.plan);
        say(app, ROLE_GOOD,
            "The plan is what the checkpoint stores. %s compares it with the original.",
            key_of(&app->session, ACTION_RUN));
    }
    tell_views(app, NEWS_SITES);
}

static int apply_words(struct app *app, struct call call, const text_list *words)
{
    struct plan *plan = app->opened.plan;
    struct scheme_options options;

    if (!words->count || same_text(*words->items, NO_SCHEME) || same_text(*words->items, "none")) {
        plan_set_scheme(plan, NULL);
        plan_commit(plan);
        say(app, ROLE_TEXT, "The plan has no scheme now. Its sites and rules are as they were.");
        return 0;
    }

    if (same_text(*words->items, STORED_SCHEME)) {
        if (has_baseline(app, call))
            use_stored_layers(app);
        return 0;
    }

    const struct scheme *scheme = scheme_find(*words->items);
    if (!scheme || read_scheme_options(&options, app, words, 1) < 0)
        return -1;
    if (!has_baseline(app, call))
        return 0;

    if (plan_use_scheme(plan, scheme, &options, app->session.model.trace) < 0)
        abandon_change(app);
    else
        announce(app, scheme);
    return 0;
}

void use_scheme(struct app *app, struct call call)
{
    text_list words = {0};

    split_text(&words, call.argument, " ,");
    if (apply_words(app, call, &words) < 0)
        ask_again(app, call);
    text_list_free(&words);
}

void adopt_scheme(struct app *app, const struct scheme *scheme, const char *recipe)
{
    struct selection selection = {0};

    if (select_scheme(&selection, scheme, recipe, &app->session.selection,
                      app->session.model.trace) < 0) {
        say_error(app);
    } else {
        plan_set_recipe(app->opened.plan, plan_keep_text(app->opened.plan, recipe));
        plan_adopt(app->opened.plan, &selection);
        announce(app, scheme);
    }
    selection_free(&selection);
}

/* `scales` is NULL for no cache. */
static void set_kv_cache(struct app *app, struct call call, const char *scales)
{
    struct plan *plan = app->opened.plan;

    if (!has_baseline(app, call))
        return;

    if (check_scheme_options(&(struct scheme_options){.kv_cache = scales}) < 0 ||
        plan_set_kv_cache(plan, scales, app->session.model.trace) < 0)
        abandon_change(app);
    else if (scales)
        say(app, ROLE_TEXT, "Keys and values are now cached in e4m3, with a scale for each %s.",
            scales);
    else
        say(app, ROLE_TEXT, "Keys and values are no longer rounded.");
    plan_commit(plan);
}

/* mxfp8 and the like name both. They mean the scheme for a model, and the recipe for code. */
static bool names_scheme(const struct app *app, const text_list *words)
{
    struct scheme_options options;
    char *recipe = NULL;
    const char *first = words->count ? *words->items : "";
    bool is_recipe = canonical_recipe(&recipe, first) == 0;

    free(recipe);
    if (same_text(first, NO_SCHEME) || same_text(first, STORED_SCHEME))
        return true;
    return scheme_find(first) &&
           (!is_recipe || (is_of_model(app->opened.workspace) &&
                           read_scheme_options(&options, app, words, 1) == 0));
}

void choose_format(struct app *app, struct call call)
{
    const char *text = call.argument;
    text_list words = {0};

    split_text(&words, text, " ,");
    if (same_text(text, NO_CACHE) || same_text(text, CACHE))
        set_kv_cache(app, call, same_text(text, CACHE) ? "tensor" : NULL);
    else if (starts_with(text, CACHE "="))
        set_kv_cache(app, call, text + strlen(CACHE "="));
    else if (names_scheme(app, &words))
        use_scheme(app, call);
    else
        set_recipe(app, call);
    text_list_free(&words);
}

char *suggest_format(const struct app *app, enum action action)
{
    const struct plan *plan = app->opened.plan;

    return copy_text(plan->scheme              ? plan->scheme
                     : action == ACTION_SCHEME ? schemes->name
                                               : plan->recipe);
}

static void complete_option(completion_list *out, const char *text, const void *context)
{
    (void)context;
    offer_word(out, text, "kv-cache", "also cache keys and values in e4m3, with calibrated scales");
    offer_word(out, text, "kv-cache=head", "the same, with a scale for each head");
    offer_word(out, text, "fit=weighted", "choose each scale for the least error on the inputs");
    offer_word(out, text, "fit=gptq",
               "fit the weights to calibration data; the slowest and the best");
    offer_word(out, text, "fit=search", "choose each block's scale for the least error");
    offer_word(out, text, "smooth=0.5",
               "SmoothQuant: move outliers from the inputs to the weights");
}

void complete_scheme(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;
    const char *comma = strrchr(text, ',');

    if (comma) {
        complete_after(out, text, (size_t)(comma + 1 - text), complete_option, context);
        return;
    }

    for (const struct scheme *scheme = schemes; scheme->name; scheme++)
        offer_word(out, text, scheme->name, scheme->summary);
    if (has_stored_layers(app->session.model.trace))
        offer_word(out, text, STORED_SCHEME,
                   "the layers, weights and scales that this checkpoint stores");
    offer_word(out, text, NO_SCHEME, "keep the selection, but stop checking it against an engine");
}

/* Schemes come first for a model, and last for code. */
void complete_plan_format(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;
    char *first = copy_bytes(text, strcspn(text, ","));
    text_list words = {&first, 1, 1};
    bool is_model = app->opened.plan && is_of_model(app->opened.workspace);
    bool is_first_word = !strchr(text, ',');

    if (!app->opened.plan || !is_first_word) {
        (app->opened.plan && names_scheme(app, &words) ? complete_scheme
                                                       : complete_recipe)(out, text, context);
    } else {
        (is_model ? complete_scheme : complete_recipe)(out, text, context);
        if (plan_has_kv_cache(app->opened.plan))
            offer_word(out, text, NO_CACHE, "stop rounding keys and values");
        else if (app->opened.runner)
            offer_word(out, text, CACHE, "also cache keys and values in e4m3");
        if (app->opened.runner)
            (is_model ? complete_recipe : complete_scheme)(out, text, context);
    }
    free(first);
}
