#include "prompt.h"

#include "app.h"
#include "core/system/paths.h"

enum {
    LONGEST_TEXT = 8192
};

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

static void set_text(struct prompt *prompt, const char *text, size_t length)
{
    buffer_truncate(&prompt->text, 0);
    buffer_add(&prompt->text, text, length);
    prompt->at = length;
}

void prompt_open(struct app *app, enum action action, const char *initial)
{
    struct prompt *prompt = &app->prompt;

    prompt_close(prompt);
    prompt->action = action;
    prompt->initial = copy_text(initial);
    prompt->is_suggested = action != ACTION_FILTER;
    set_text(prompt, initial, strlen(initial));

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

static void complete(struct prompt *prompt)
{
    find_completions(&prompt->candidates, actions[prompt->action].completion,
                     buffer_text(&prompt->text));
    if (!prompt->candidates.count)
        return;

    const char *first = prompt->candidates.items[0];
    size_t common = strlen(first);
    each_item (candidate, &prompt->candidates)
        while (strncmp(first, *candidate, common) != 0 ||
               (common && (first[common] & 0xC0) == 0x80))
            common--;

    if (common >= prompt->text.length)
        set_text(prompt, first, common);
    if (prompt->candidates.count == 1)
        text_list_free(&prompt->candidates);
}

static size_t step(const struct prompt *prompt, int direction)
{
    size_t at = prompt->at;

    while (direction < 0 ? at > 0 : at < prompt->text.length) {
        at += (size_t)direction;
        if ((prompt->text.data[at] & 0xC0) != 0x80)
            break;
    }
    return at;
}

static size_t word_before(const struct prompt *prompt)
{
    size_t at = prompt->at - (prompt->at > 0);

    while (at > 0 && !strchr(" /,", prompt->text.data[at - 1]))
        at--;
    return at;
}

static void replace_range(struct prompt *prompt, size_t start, size_t end, const char *bytes,
                          size_t length)
{
    char *rest = copy_text(buffer_text(&prompt->text) + end);

    buffer_truncate(&prompt->text, start);
    buffer_add(&prompt->text, bytes, length);
    prompt->at = prompt->text.length;
    buffer_add_text(&prompt->text, rest);
    free(rest);
}

static void insert(struct prompt *prompt, int key)
{
    if (key < ' ' || key == PRESS_BACKSPACE || key >= PRESS_UP ||
        prompt->text.length >= LONGEST_TEXT)
        return;
    if (prompt->is_suggested)
        set_text(prompt, "", 0);
    replace_range(prompt, prompt->at, prompt->at, &(char){(char)key}, 1);
}

static void edit(struct prompt *prompt, int key)
{
    switch (key) {
    case PRESS_TAB:
        complete(prompt);
        break;
    case PRESS_LEFT:
    case PRESS_RIGHT:
        prompt->at = step(prompt, key == PRESS_LEFT ? -1 : 1);
        break;
    case PRESS_HOME:
    case CONTROL('a'):
        prompt->at = 0;
        break;
    case PRESS_END:
    case CONTROL('e'):
        prompt->at = prompt->text.length;
        break;
    case PRESS_BACKSPACE:
        replace_range(prompt, step(prompt, -1), prompt->at, "", 0);
        break;
    case PRESS_DELETE:
        replace_range(prompt, prompt->at, step(prompt, 1), "", 0);
        break;
    case CONTROL('w'):
        replace_range(prompt, word_before(prompt), prompt->at, "", 0);
        break;
    case CONTROL('u'):
        replace_range(prompt, 0, prompt->at, "", 0);
        break;
    case CONTROL('k'):
        buffer_truncate(&prompt->text, prompt->at);
        break;
    default:
        insert(prompt, key);
    }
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

        set_text(prompt, text, strlen(text));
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
        (is_key ? edit : insert)(prompt, input->key);
        prompt->is_suggested = false;

        replace_text(&prompt->complaint, NULL);
        if (is_filter)
            follow_filter(app, buffer_text(&prompt->text));
        if (has_choices)
            find_choices(prompt, actions[prompt->action].completion, buffer_text(&prompt->text));
    }
}

/* Stars for all of a URL that is, or may turn out to be, a credential. */
static char *mask_secrets(const char *text)
{
    char *masked = copy_bytes(text, strlen(text));
    char *host = strstr(masked, "://");

    if (!host)
        return masked;

    host += strlen("://");
    size_t length = strcspn(host, "/");
    char *at = memrchr(host, '@', length);
    char *colon = host[length] ? NULL : memchr(host, ':', length);
    char *query = strchr(host, '?');

    if (at)
        memset(host, '*', (size_t)(at - host));
    else if (colon)
        memset(colon + 1, '*', strlen(colon + 1));
    if (query)
        memset(query + 1, '*', strlen(query + 1));
    return masked;
}

struct pen prompt_draw(const struct prompt *prompt, struct area line)
{
    struct pen pen = pen_at(line, 0);

    if (prompt->question) {
        pen_text(&pen, ROLE_TEXT, " ");
        pen_tail(&pen, ROLE_WARNING, prompt->question, line.width - (int)strlen("  [y/N]  "));
        pen_text(&pen, ROLE_KEY, " [y/N] ");
        return pen;
    }

    char *shown = mask_secrets(buffer_text(&prompt->text));
    enum role role = prompt->is_suggested ? ROLE_SITE : ROLE_TEXT;

    pen_format(&pen, ROLE_KEY, " %s: ", actions[prompt->action].prompt);
    pen.skipped = pen.column + MAX(0, text_width(shown, prompt->at) - (pen.end - pen.x - 1));
    pen_bytes(&pen, role, shown, prompt->at);

    struct pen cursor = pen;
    pen_text(&pen, role, shown + prompt->at);
    free(shown);
    return cursor;
}

void prompt_draw_hints(const struct prompt *prompt, struct area line)
{
    struct pen pen = pen_at(line, 0);
    const char *hint = actions[prompt->action].completion
                           ? "tab completes, enter accepts, esc cancels"
                           : "enter accepts, esc cancels";

    if (prompt->question)
        hint = "y goes on; any other key does not";
    else if (prompt->action == ACTION_FILTER)
        hint = "words, -word, kind:matmul,add,fusion  path:GLOB  status:any  on:yes  ran:yes";
    else if (actions[prompt->action].completion == COMPLETE_RECIPE)
        hint = prompt->action == ACTION_RECIPE
                   ? "up, down and tab choose; a comma adds a setting; ctrl-f: only for this row"
                   : "up, down and tab choose; a comma adds a setting; ctrl-f: for the whole plan";
    else if (prompt->action == ACTION_TUNE)
        hint = "how much worse a metric may get, such as perplexity=1% or accuracy=0.005";
    else if (prompt->action == ACTION_CLONE)
        hint = "a git URL, with #BRANCH, #TAG or #COMMIT if you like; or an archive or .py file";

    size_t count = lists_choices(actions[prompt->action].completion) ? 0 : prompt->candidates.count;
    for (size_t i = 0; i < count; i++) {
        const char *candidate = prompt->candidates.items[i];
        const char *name = memrchr(candidate, '/', strlen(candidate) - 1);

        pen_format(&pen, ROLE_TEXT, " %s ", name ? name + 1 : candidate);
    }
    if (!count)
        pen_format(&pen, prompt->complaint ? ROLE_WARNING : ROLE_DIM, " %s",
                   prompt->complaint ? prompt->complaint : hint);
    pen_finish(&pen);
}
