/* Asking for an action's argument, or for a yes. */
#include "handlers.h"

#include "core/system/files.h"

static void open_prompt(struct app *app, enum action action, const char *text)
{
    struct target target = current_target(app);
    bool is_field = action == ACTION_SETTING && target.field;

    app->asking = action;
    replace_text(&app->suggestion, copy_text(text));
    prompt_ask(&app->prompt, is_field ? &target.field->question : &actions[action].question, app,
               text);
}

void ask_for_argument(struct app *app, enum action action)
{
    struct target target = current_target(app);

    if (action == ACTION_FORMAT && target.is_range && !app->prompt.is_open)
        action = ACTION_ROW_RECIPE;

    const struct action_row *row = &actions[action];
    const char *usual = !row->handle || action == ACTION_SETTING ? target.value : row->suggestion;
    char *text = row->suggest ? row->suggest(app, action) : copy_text(usual);

    open_prompt(app, action, text ? text : "");
    app->prompt.is_suggested = action != ACTION_FILTER;
    if (!app->session.styles.count)
        offer_styles(app);
    free(text);
}

void ask_again(struct app *app, struct call call)
{
    char *complaint = copy_text(last_error());

    open_prompt(app, call.action, call.argument);
    app->prompt.complaint = complaint;
    app->prompt.is_suggested = false;
}

bool confirmed(struct app *app, struct call call, const char *format, ...)
{
    va_list arguments;

    if (call.is_confirmed)
        return true;

    va_start(arguments, format);
    app->asking = call.action;
    prompt_confirm(&app->prompt, format_text_v(format, arguments),
                   call.argument ? call.argument : "");
    va_end(arguments);
    return false;
}

bool may_replace(struct app *app, struct call call, const char *path)
{
    return !is_file(path) || confirmed(app, call, "%s exists. Replace it?", call.argument);
}

/* The view may have changed while the prompt was open, as when its code was closed. */
static void submit(struct app *app)
{
    char *text = buffer_take(&app->prompt.text);
    struct call call = {app->asking, text, app->prompt.confirmation != NULL};

    prompt_close(&app->prompt);
    end_style_offer(app, true);
    if (app->session.keymap->bindings[call.action].is_offered)
        handler_of(call.action)(app, call);
    free(text);
}

/* While the last word is unfinished, the words before it narrow the list. */
static void follow_filter(struct app *app, const char *text)
{
    if (set_filter(app, text) == 0)
        return;

    const char *space = strrchr(text, ' ');
    char *finished = copy_bytes(text, space ? (size_t)(space - text) : 0);

    app->prompt.complaint = copy_text(last_error());
    set_filter(app, finished);
    free(finished);
}

/* Between the recipe of the plan and that of the view's target, with the text as it is. */
static bool switches_scope(struct app *app, const struct input *input)
{
    enum action other = app->asking == ACTION_FORMAT ? ACTION_ROW_RECIPE : ACTION_FORMAT;

    if (input->type != INPUT_KEY || input->key != CONTROL('f') ||
        (app->asking != ACTION_FORMAT && app->asking != ACTION_ROW_RECIPE) ||
        !app->session.keymap->bindings[other].is_offered)
        return false;

    if (app->prompt.is_suggested) {
        ask_for_argument(app, other);
        return true;
    }

    app->asking = other;
    app->prompt.question = &actions[other].question;
    return true;
}

void answer_prompt(struct app *app, const struct input *input)
{
    enum prompt_outcome outcome = switches_scope(app, input) || chooses_style(app, input)
                                      ? PROMPT_UNCHANGED
                                      : prompt_input(&app->prompt, input);

    if (app->asking == ACTION_FILTER && outcome == PROMPT_EDITED)
        follow_filter(app, buffer_text(&app->prompt.text));
    if (app->asking == ACTION_FILTER && outcome == PROMPT_CANCELLED)
        set_filter(app, app->suggestion);

    if (outcome == PROMPT_SUBMITTED)
        submit(app);
    if (outcome == PROMPT_CANCELLED) {
        prompt_close(&app->prompt);
        end_style_offer(app, false);
    }
}
