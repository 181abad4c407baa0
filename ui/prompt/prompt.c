#include "prompt.h"

#include "core/system/paths.h"
#include "ui/workbench/app.h"

void prompt_close(struct prompt *prompt)
{
    buffer_free(&prompt->text);
    text_list_free(&prompt->candidates);
    free(prompt->helps.items);
    free(prompt->question);
    free(prompt->initial);
    free(prompt->complaint);
    *prompt = (struct prompt){0};
}

void prompt_open(struct app *app, enum action action, const char *initial)
{
    struct prompt *prompt = &app->prompt;

    prompt_close(prompt);
    prompt->action = action;
    prompt->initial = copy_text(initial);
    prompt->is_suggested = action != ACTION_FILTER;
    prompt_set_text(prompt, initial, strlen(initial));

    if (lists_choices(actions[action].completion))
        find_choices(prompt, actions[action].completion, "");
    else if (actions[action].completion == COMPLETE_THEME ||
             actions[action].completion == COMPLETE_GPU)
        find_completions(&prompt->candidates, actions[action].completion, "");
}

void prompt_reopen(struct app *app, enum action action, const char *text)
{
    char *complaint = copy_text(last_error());

    prompt_open(app, action, text);
    app->prompt.complaint = complaint;
    app->prompt.is_suggested = false;
}

bool confirmed(struct app *app, enum action action, const char *argument, const char *format, ...)
{
    va_list arguments;

    if (app->is_confirmed)
        return true;

    prompt_open(app, action, argument ? argument : "");
    va_start(arguments, format);
    app->prompt.question = format_text_v(format, arguments);
    va_end(arguments);
    return false;
}

bool may_replace(struct app *app, enum action action, const char *typed, const char *path)
{
    return !is_file(path) || confirmed(app, action, typed, "%s exists. Replace it?", typed);
}

static void submit(struct app *app)
{
    enum action action = app->prompt.action;
    char *text = buffer_take(&app->prompt.text);

    app->is_confirmed = app->prompt.question != NULL;
    prompt_close(&app->prompt);
    if (*text || app->is_confirmed || action == ACTION_FILTER || action == ACTION_SEARCH)
        perform(app, action, text);

    app->is_confirmed = false;
    free(text);
}

/* While the last word is unfinished, the words before it narrow the list. */
static void follow_filter(struct app *app, const char *text)
{
    if (sites_filter(app, text) == 0)
        return;

    const char *space = strrchr(text, ' ');
    char *finished = copy_bytes(text, space ? (size_t)(space - text) : 0);

    app->prompt.complaint = copy_text(last_error());
    sites_filter(app, finished);
    free(finished);
}

/* Returns whether the key was for the list. */
static bool choose(struct app *app, int key)
{
    struct prompt *prompt = &app->prompt;
    size_t count = prompt->candidates.count;
    bool has_scopes = actions[ACTION_ROW_RECIPE].contexts & current_context(app);

    if (key == PRESS_UP || key == PRESS_DOWN) {
        prompt->chosen = (prompt->chosen + (key == PRESS_DOWN ? 1 : count)) % (count + 1);
    } else if (key == CONTROL('f') && has_scopes && prompt->action != ACTION_TENSOR) {
        prompt->action = prompt->action == ACTION_RECIPE ? ACTION_ROW_RECIPE : ACTION_RECIPE;
    } else if (prompt->chosen && (key == PRESS_TAB || key == PRESS_ENTER)) {
        const char *text = prompt->candidates.items[prompt->chosen - 1];
        bool is_whole = key == PRESS_ENTER && !ends_with(text, "=");

        prompt_set_text(prompt, text, strlen(text));
        prompt->is_suggested = false;
        find_choices(prompt, actions[prompt->action].completion, buffer_text(&prompt->text));
        return !is_whole;
    } else {
        return false;
    }
    return true;
}

void prompt_input(struct app *app, const struct input *input)
{
    struct prompt *prompt = &app->prompt;
    bool is_key = input->type == INPUT_KEY;
    bool is_filter = prompt->action == ACTION_FILTER;

    if (!is_key && (input->type != INPUT_PASTED || prompt->question))
        return;

    bool has_choices = !prompt->question && lists_choices(actions[prompt->action].completion);
    if (is_key && has_choices && choose(app, input->key))
        return;

    if (prompt->question ? input->key == 'y' || input->key == 'Y'
                         : is_key && input->key == PRESS_ENTER) {
        submit(app);
    } else if (is_key &&
               (prompt->question || input->key == PRESS_ESCAPE || input->key == CONTROL('c'))) {
        if (is_filter)
            sites_filter(app, prompt->initial);
        prompt_close(prompt);
    } else {
        /* A comma goes on from the suggestion, where any other letter replaces it. */
        prompt->is_suggested &= !(has_choices && input->key == ',');
        text_list_free(&prompt->candidates);
        (is_key ? prompt_edit : prompt_insert)(prompt, input->key);
        prompt->is_suggested = false;

        replace_text(&prompt->complaint, NULL);
        if (is_filter)
            follow_filter(app, buffer_text(&prompt->text));
        if (has_choices)
            find_choices(prompt, actions[prompt->action].completion, buffer_text(&prompt->text));
    }
}
