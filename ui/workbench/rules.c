/* Adding and removing rules. */
#include "handlers.h"

#include "base/table.h"
#include "base/text.h"
#include "core/plan/layer_rules.h"
#include "core/results/unmatched.h"
#include "core/system/paths.h"

static void report_matches(struct app *app, const rule_list *rules)
{
    const struct trace *trace = app->session.model.trace;
    text_list unmatched = {0};
    size_t count = 0;

    if (!trace) {
        say(app, ROLE_TEXT, "Added. Which layers it matches is known once the model has run.");
        return;
    }

    update_selection(app);
    each_item (rule, rules)
        count += count_rule_matches(rule, &app->session.selection, trace);
    if (count)
        say(app, ROLE_TEXT, "Added. It matches %zu selected layer%s.", count, plural(count));

    list_unmatched_rules(&unmatched, &app->session.selection, trace);
    say_all(app, &unmatched);
}

void add_rule(struct app *app, struct call call)
{
    rule_list rules = {0};

    if (rules_parse(&rules, call.argument) < 0) {
        ask_again(app, call);
    } else {
        plan_add_rules(app->opened.plan, &rules);
        plan_commit(app->opened.plan);
        report_matches(app, &rules);
    }
    rules_free(&rules);
}

/* By its number, from 1. */
void remove_rule(struct app *app, struct call call)
{
    struct plan *plan = app->opened.plan;
    size_t index = strtoul(call.argument, NULL, 10) - 1;

    if (index >= plan->rules.count) {
        say(app, ROLE_WARNING, "There is no such rule. %s adds one.",
            key_of(&app->session, ACTION_RULE));
        return;
    }

    say(app, ROLE_TEXT, "Removed the rule for %s; %s undoes that.", plan->rules.items[index].glob,
        key_of(&app->session, ACTION_UNDO));
    plan_remove_rule(plan, index);
    plan_commit(plan);
}

static void describe_rule(struct buffer *out, const struct session *session,
                          const struct rule *rule)
{
    const struct trace *trace = session->model.trace;
    size_t count = trace ? count_rule_matches(rule, &session->selection, trace) : 0;

    if (trace)
        buffer_format(out, count ? "%zu layer%s: " : "no layer: ", count, plural(count));
    buffer_add_text(out, rule->recipe ? rule->recipe : "the site's own recipe");
    if (rule->site != ALL_SITES) {
        struct site_ref ref = workspace_site(session->workspace, rule->site);

        buffer_format(out, ", at %s:%u", path_name(ref.file->path), ref.site->line);
    }
}

void list_rules(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;

    if (app->opened.plan && !app->opened.plan->rules.count)
        offer_word(out, text, "none", "this plan has no rule yet");
    for (size_t i = 0; app->opened.plan && i < app->opened.plan->rules.count; i++) {
        const struct rule *rule = &app->opened.plan->rules.items[i];
        char *word = format_text("%zu %s", i + 1, rule->glob);
        struct buffer help = {0};

        describe_rule(&help, &app->session, rule);
        offer_word(out, text, word, buffer_text(&help));
        buffer_free(&help);
        free(word);
    }
}

/* Each path with a * for its numbers; and once a digit has been typed, each path itself. */
static void complete_glob(completion_list *out, const char *text, const struct trace *trace)
{
    struct table seen = {0};

    for (size_t site = 0; site < trace->site_count; site++) {
        each_item (layer, &trace->sites[site].layers) {
            char *glob = glob_for_every_block(layer->path);
            size_t known = seen.keys.count;

            if (!starts_with(glob, text))
                replace_text(&glob, glob_for_path(layer->path));
            replace_text(&glob, format_text("%s=", glob));
            if (*layer->path && table_add(&seen, glob, strlen(glob)) == known)
                offer_word(out, text, glob, NULL);
            free(glob);
        }
    }
    table_free(&seen);
}

void complete_rule(completion_list *out, const char *text, const void *context)
{
    const struct app *app = context;
    size_t length = strcspn(text, "=");

    if (text[length])
        complete_after(out, text, length + 1, complete_recipe, context);
    else if (app->session.model.trace)
        complete_glob(out, text, app->session.model.trace);
}
