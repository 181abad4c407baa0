/* One form: the four ways to evaluate a model, and the settings of the one in use. */
#include "core/evaluators/command.h"
#include "core/system/paths.h"
#include "cursor.h"
#include "view.h"

enum {
    TITLE_WIDTH = 26,
};

enum use {
    FOR_ALL,
    FOR_MODELS,
    FOR_COMMANDS,
};

#define DATA_HINT "a file, a folder or a dataset's name; leave it empty for the default"
#define COUNT_HINT "a whole number; leave it empty for the default"
#define SETTING(flag, label, ...)                                                                  \
    ACTION_SETTING,                                                                                \
    {                                                                                              \
        flag,                                                                                      \
        {                                                                                          \
            label, .accepts_empty = true, __VA_ARGS__                                              \
        }                                                                                          \
    }

static const struct entry {
    const char *title;
    const char *remark; /* stands in for a value */
    enum use use;
    enum action action;
    struct form_field field;
} entries[] = {
    {"Hugging Face model", "by its name or folder; needs no code", FOR_ALL, ACTION_MODEL,
     .field.flag = "--hf"},
    {"A command", "a script that trains, or prints metrics: loss: 0.5", FOR_ALL,
     .action = ACTION_SCRIPT},
    {"An existing file", "a .py file that defines evaluate()", FOR_ALL,
     .action = ACTION_EVALUATOR_FILE},
    {"A new evaluator", "from a template for this code, in $EDITOR", FOR_ALL,
     .action = ACTION_NEW_EVALUATOR},
    {"Data", "the default for the model's task", FOR_MODELS,
     SETTING("--data", "Data", .hint = DATA_HINT, .complete = complete_path)},
    {"Samples", "the default for the model's task", FOR_MODELS,
     SETTING("--samples", "Samples", .hint = COUNT_HINT)},
    {"Length", "each sample as it comes", FOR_MODELS,
     SETTING("--length", "Tokens in a sample", .hint = COUNT_HINT)},
    {"dtype", DEFAULT_DTYPE, FOR_MODELS,
     SETTING("--dtype", "dtype", .complete = complete_dtype, .lists_choices = true)},
    {"Memory", "all that is free; a larger model is streamed", FOR_MODELS,
     SETTING("--memory", "Memory", .hint = "such as 20G; leave it empty for all that is free")},
    {"Generate", "no text is generated", FOR_MODELS,
     SETTING("--generate", "Tokens to generate", .hint = COUNT_HINT)},
    {"Calibration", "other samples of the data", FOR_MODELS,
     SETTING("--calibration", "Calibration data", .hint = DATA_HINT, .complete = complete_path)},
    {"Original", "only for a quantised checkpoint", FOR_MODELS,
     SETTING("--original", "Original model", .complete = complete_path,
             .hint = "a name or a folder; leave it empty to go by the checkpoint's card")},
    {"Other options", "none", FOR_MODELS, .action = ACTION_OPTION},
    {"Metric pattern", "JSON lines, or text such as loss: 0.5", FOR_COMMANDS,
     SETTING("--metric", "Pattern",
             .hint = "such as top-1 (?P<accuracy>\\S+); leave it empty to read name: value")},
    {"Training steps", "all that the script takes", FOR_COMMANDS,
     SETTING("--steps", "Optimizer steps", .hint = COUNT_HINT)},
    {"Training seeds", "1", FOR_COMMANDS, SETTING("--seeds", "Seeds", .hint = COUNT_HINT)},
};

struct shown_entries {
    const struct entry *items[COUNT(entries)];
    size_t count;
};

static struct shown_entries list_entries(const struct session *session)
{
    const struct eval_settings *settings = session->workspace->request.settings;
    enum use use = !settings ? FOR_ALL : settings->model ? FOR_MODELS : FOR_COMMANDS;
    struct shown_entries shown = {0};

    each_row (entry, entries)
        if (entry->use == FOR_ALL || entry->use == use)
            shown.items[shown.count++] = entry;
    return shown;
}

/* Of a word that is a flag, alone or with = and its value. */
static const struct entry *entry_of(const char *word)
{
    each_row (entry, entries)
        if (entry->field.flag && starts_with(word, entry->field.flag) &&
            strchr("=", word[strlen(entry->field.flag)]))
            return entry;
    return NULL;
}

/* The value of the entry's flag; or for one without a flag, the options that have no entry. */
static char *option_value(const struct eval_settings *settings, const struct entry *entry)
{
    text_list words = {0};
    struct buffer text = {0};

    eval_settings_arguments(&words, settings);
    for (size_t i = 0; i < words.count && !same_text(words.items[i], "--"); i++) {
        const struct entry *owner = entry_of(words.items[i]);
        const char *equals = strchr(words.items[i], '=');
        const char *value = !owner ? words.items[i] : equals ? equals + 1 : words.items[++i];

        if (owner ? owner == entry && !text.length : !entry->field.flag)
            buffer_format(&text, "%s%s", text.length ? " " : "", value);
    }
    text_list_free(&words);
    return text.length ? buffer_take(&text) : NULL;
}

static char *value_of(const struct workspace *workspace, const struct entry *entry)
{
    const struct open_request *request = &workspace->request;

    if (entry->action == ACTION_EVALUATOR_FILE)
        return request->evaluator ? path_for_display(request->evaluator) : NULL;
    if (!request->settings || entry->action == ACTION_NEW_EVALUATOR)
        return NULL;
    return entry->action == ACTION_SCRIPT
               ? command_as_line(&request->settings->command, workspace->root)
               : option_value(request->settings, entry);
}

static void draw_entry(struct pen pen, const struct session *session, const struct entry *entry,
                       bool is_current)
{
    const char *value = for_frame(value_of(session->workspace, entry));
    const char *box = entry->use != FOR_ALL ? "    " : value ? "(*) " : "( ) ";

    pen.under = is_current ? ROLE_CURSOR : ROLE_TEXT;
    pen_text(&pen, ROLE_TEXT, is_current ? ">" : " ");
    pen_text(&pen, value ? ROLE_ON : ROLE_TEXT, box);
    pen_text(&pen, entry->use == FOR_ALL ? ROLE_TITLE : ROLE_TEXT, entry->title);
    pen_fill(&pen, ROLE_TEXT, " ", pen.start + TITLE_WIDTH);

    if (value)
        pen_tail(&pen, ROLE_TEXT, value, pen.end - pen.x);
    else
        pen_text(&pen, ROLE_DIM, entry->remark);
    pen_finish(&pen);
}

static void draw_data(const struct session *session, struct area area)
{
    const struct run_record *run = last_result(session);
    const struct result *result = run ? run->kept.result : NULL;

    if (!result || (!*result->data && !*result->first_sample) || area.height < 3)
        return;

    draw_rule(take_top(&area, 1), "The data of the last run", "");
    take_left(&area, 1);
    take_top(&area, draw_wrapped(area, ROLE_TEXT, result->data, 0));
    if (*result->first_sample)
        draw_wrapped(area, ROLE_TEXT, frame_text("The first sample: %s", result->first_sample), 0);
}

static void draw(const struct pane *pane, struct area area)
{
    struct cursor *cursor = pane->state;
    struct shown_entries shown = list_entries(pane->session);
    bool is_chosen = has_evaluator(&pane->session->workspace->request);

    draw_rule(take_top(&area, 1), is_chosen ? "Evaluator" : "How should the model be evaluated?",
              is_chosen ? "" : "your choice is remembered");

    struct area list = take_top(&area, (int)shown.count);
    size_t end = cursor_show(cursor, list, shown.count);
    for (size_t i = cursor->top; i < end; i++)
        draw_entry(pen_at(list, (int)(i - cursor->top)), pane->session, shown.items[i],
                   i == cursor->at);
    draw_data(pane->session, area);
}

static struct effect choose(const struct pane *pane)
{
    const struct cursor *cursor = pane->state;
    struct shown_entries shown = list_entries(pane->session);

    return cursor->at < shown.count ? performing(shown.items[cursor->at]->action, NULL)
                                    : no_effect();
}

static void point(const struct pane *pane, struct target *out)
{
    const struct cursor *cursor = pane->state;
    struct shown_entries shown = list_entries(pane->session);

    if (cursor->at < shown.count && shown.items[cursor->at]->action == ACTION_SETTING) {
        out->field = &shown.items[cursor->at]->field;
        out->value = value_of(pane->session->workspace, shown.items[cursor->at]);
    }
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    (void)argument;
    if (action == ACTION_ENTER)
        return choose(pane);
    return handled_if(cursor_move(pane->state, action, list_entries(pane->session).count));
}

static struct effect click(const struct pane *pane, int y, int x)
{
    return cursor_click(pane->state, y, x, list_entries(pane->session).count) ? choose(pane)
                                                                              : no_effect();
}

static void adjust_offers(const struct pane *pane, struct offers *offers)
{
    const struct open_request *request = &pane->session->workspace->request;

    if (!request->evaluator)
        withdraw_offer(offers, ACTION_EDIT);
}

const struct view evaluator_view = {
    .title = "Evaluator",
    .is_overlay = true,
    .state_size = sizeof(struct cursor),
    .needs_code = true,
    .offers = {.groups = GROUPS_OF_WORK,
               .bar = {{ACTION_ENTER, "choose"},
                       {ACTION_EDIT, "edit the file"},
                       {ACTION_RUN, "run"},
                       {ACTION_BACK, "back"}},
               .others = {ACTION_SETTING}},
    .draw = draw,
    .act = act,
    .adjust_offers = adjust_offers,
    .click = click,
    .point = point,
};
