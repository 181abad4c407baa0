#include "prompt.h"

#include "base/text.h"

void prompt_close(struct prompt *prompt)
{
    buffer_free(&prompt->text);
    completions_free(&prompt->completions);
    free(prompt->confirmation);
    free(prompt->complaint);
    *prompt = (struct prompt){0};
}

void prompt_ask(struct prompt *prompt, const struct question *question, const void *context,
                const char *suggestion)
{
    prompt_close(prompt);
    *prompt = (struct prompt){
        .is_open = true, .question = question, .context = context, .is_suggested = true};
    prompt_set_text(prompt, suggestion, strlen(suggestion));

    if (lists_choices(prompt))
        prompt_find_completions(prompt, "");
    prompt->chosen = question->is_menu && !*suggestion && prompt->completions.count;
}

void prompt_confirm(struct prompt *prompt, char *confirmation, const char *text)
{
    prompt_close(prompt);
    *prompt = (struct prompt){.is_open = true, .confirmation = confirmation};
    prompt_set_text(prompt, text, strlen(text));
}

/* Returns whether the key was for the list alone. */
static bool choose(struct prompt *prompt, int key)
{
    size_t count = prompt->completions.count;

    if (key == PRESS_UP || key == PRESS_DOWN) {
        prompt->chosen = (prompt->chosen + (key == PRESS_DOWN ? 1 : count)) % (count + 1);
        return true;
    }
    if (!prompt->chosen || (key != PRESS_TAB && key != PRESS_ENTER))
        return false;

    const char *text = prompt->completions.items[prompt->chosen - 1].text;
    bool is_whole = key == PRESS_ENTER && !ends_with(text, "=") && !ends_with(text, "/") &&
                    !ends_with(text, " ");

    prompt_set_text(prompt, text, strlen(text));
    prompt->is_suggested = false;
    prompt_find_completions(prompt, buffer_text(&prompt->text));
    return !is_whole;
}

static void edit(struct prompt *prompt, const struct input *input)
{
    /* A comma goes on from the suggestion, where any other letter replaces it. */
    prompt->is_suggested &= !(lists_choices(prompt) && input->key == ',');
    completions_free(&prompt->completions);
    (input->type == INPUT_KEY ? prompt_edit : prompt_insert)(prompt, input->key);
    prompt->is_suggested = false;

    replace_text(&prompt->complaint, NULL);
    if (lists_choices(prompt))
        prompt_find_completions(prompt, buffer_text(&prompt->text));
    prompt->chosen |= prompt->question->is_menu && prompt->completions.count;
}

enum prompt_outcome prompt_input(struct prompt *prompt, const struct input *input)
{
    int key = input->type == INPUT_KEY ? input->key : 0;

    if (input->type != INPUT_KEY && (input->type != INPUT_PASTED || prompt->confirmation))
        return PROMPT_UNCHANGED;
    if (prompt->confirmation)
        return key == 'y' || key == 'Y' ? PROMPT_SUBMITTED : PROMPT_CANCELLED;
    if (lists_choices(prompt) && choose(prompt, key))
        return PROMPT_UNCHANGED;

    if (key == PRESS_ENTER && (prompt->text.length || prompt->question->accepts_empty))
        return PROMPT_SUBMITTED;
    if (key == PRESS_ENTER || key == PRESS_ESCAPE || key == CONTROL('c'))
        return PROMPT_CANCELLED;

    edit(prompt, input);
    return PROMPT_EDITED;
}
