/* The prompt's line, the hints beneath it, and the choices above it. */
#include "prompt.h"

enum {
    TALLEST_LIST = 10,
    LEAST_WORD_WIDTH = 12,
};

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

    if (prompt->confirmation) {
        pen_text(&pen, ROLE_TEXT, " ");
        pen_tail(&pen, ROLE_WARNING, prompt->confirmation, line.width - (int)strlen("  [y/N]  "));
        pen_text(&pen, ROLE_KEY, " [y/N] ");
        return pen;
    }

    char *shown = mask_secrets(buffer_text(&prompt->text));
    enum role role = prompt->is_suggested ? ROLE_SITE : ROLE_TEXT;

    pen_format(&pen, ROLE_KEY, " %s: ", prompt->question->label);
    pen.skipped = pen.column + MAX(0, text_width(shown, prompt->at) - (pen.end - pen.x - 1));
    pen_bytes(&pen, role, shown, prompt->at);

    struct pen cursor = pen;
    pen_text(&pen, role, shown + prompt->at);
    free(shown);
    return cursor;
}

static const char *hint_of(const struct prompt *prompt)
{
    if (prompt->confirmation)
        return "y goes on; any other key does not";
    if (prompt->question->hint)
        return prompt->question->hint;
    if (lists_choices(prompt))
        return "up and down choose, enter accepts, esc cancels";
    return prompt->question->complete ? "tab completes, enter accepts, esc cancels"
                                      : "enter accepts, esc cancels";
}

static const char *word_of(const struct completion *completion)
{
    return completion->text + completion->word_start;
}

void prompt_draw_hints(const struct prompt *prompt, struct area line)
{
    struct pen pen = pen_at(line, 0);

    if (prompt->completions.count && !lists_choices(prompt))
        each_item (completion, &prompt->completions)
            pen_format(&pen, ROLE_TEXT, " %s ", word_of(completion));
    else if (prompt->complaint)
        pen_format(&pen, ROLE_WARNING, " %s", prompt->complaint);
    else
        pen_format(&pen, ROLE_DIM, " %s", hint_of(prompt));
    pen_finish(&pen);
}

static void draw_list(const struct prompt *prompt, struct area area, size_t top)
{
    const struct completion *shown = prompt->completions.items + top;
    int count = (int)MIN(prompt->completions.count - top, (size_t)area.height);
    int width = LEAST_WORD_WIDTH;

    for (int i = 0; i < count; i++)
        width = MAX(width, width_of(word_of(&shown[i])) + 1);

    for (int i = 0; i < count; i++) {
        struct pen pen = pen_at(area, i);
        bool is_chosen = top + (size_t)i + 1 == prompt->chosen;

        pen.under = is_chosen ? ROLE_CURSOR : ROLE_TEXT;
        pen_format(&pen, ROLE_KEY, "%c%s", is_chosen ? '>' : ' ', word_of(&shown[i]));
        pen_fill(&pen, ROLE_TEXT, " ", pen.start + width + 2);
        pen_text(&pen, ROLE_TEXT, shown[i].help);
        pen_finish(&pen);
    }
}

void prompt_draw_choices(const struct prompt *prompt, struct area *area)
{
    size_t count = prompt->completions.count;
    int height = prompt->question && prompt->question->is_menu
                     ? MIN((int)count + 1, area->height - 1)
                     : MIN(TALLEST_LIST + 1, area->height / 2);

    if (!lists_choices(prompt) || height < 2)
        return;

    struct area list = take_bottom(area, height);
    size_t rows = (size_t)height - 1;
    size_t top = prompt->chosen > rows ? prompt->chosen - rows : 0;
    char *more = count > top + rows ? format_text("%zu more", count - top - rows) : copy_text("");

    draw_rule(take_top(&list, 1), count ? "Choices" : "No choice fits, so type it in full", more);
    if (count)
        draw_list(prompt, list, top);
    free(more);
}
