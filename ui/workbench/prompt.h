/* The line at the bottom that asks for an action's argument, or for a yes. */
#ifndef UI_PROMPT_H
#define UI_PROMPT_H

#include "actions.h"
#include "ui/terminal/draw.h"
#include "ui/terminal/keys.h"

struct app;

struct prompt {
    enum action action; /* ACTION_NONE while it is closed */
    char *question;     /* set if it asks for a yes; `text` is then the action's argument */
    struct buffer text;
    size_t at;         /* the cursor, in bytes */
    bool is_suggested; /* typing replaces the text */
    char *initial;
    text_list candidates;
    char *complaint; /* about what has been typed so far */
};

void prompt_open(struct app *app, enum action action, const char *initial);
void prompt_close(struct prompt *prompt);

/* True if the user has said yes already. Otherwise asks, and on a yes performs the action again. */
PRINTF_LIKE(4)
bool confirmed(struct app *app, enum action action, const char *argument, const char *format, ...);

void prompt_input(struct app *app, const struct input *input);

/* Returns where the cursor belongs. */
struct pen prompt_draw(const struct prompt *prompt, struct area line);
void prompt_draw_hints(const struct prompt *prompt, struct area line);

/* complete.c: appends the whole texts that `text` may be the beginning of. */
void find_completions(text_list *out, enum completion completion, const char *text);

#endif
