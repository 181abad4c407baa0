/* The line at the bottom that asks for a text, or for a yes. It knows nothing of what is asked. */
#ifndef UI_PROMPT_H
#define UI_PROMPT_H

#include "complete.h"
#include "ui/terminal/draw.h"
#include "ui/terminal/keys.h"

struct question {
    const char *label;
    const char *hint;    /* or NULL for the usual one */
    completer *complete; /* or NULL */
    bool lists_choices;  /* above the prompt, all the time; otherwise only after a tab */
    bool is_menu;        /* its first choice is chosen from the start */
    bool accepts_empty;
};

struct prompt {
    bool is_open;
    const struct question *question;
    const void *context; /* for the question's completer */
    char *confirmation;  /* set if it asks for a yes; `text` then stays as it was given */

    struct buffer text;
    size_t at;         /* the cursor, in bytes */
    bool is_suggested; /* typing replaces the text */
    completion_list completions;
    size_t chosen;   /* of those, counted from 1; 0 for none */
    char *complaint; /* about what has been typed so far */
};

enum prompt_outcome {
    PROMPT_UNCHANGED,
    PROMPT_EDITED,
    PROMPT_SUBMITTED,
    PROMPT_CANCELLED,
};

void prompt_ask(struct prompt *prompt, const struct question *question, const void *context,
                const char *suggestion);

/* Takes over `confirmation`, the question that wants a yes. */
void prompt_confirm(struct prompt *prompt, char *confirmation, const char *text);
void prompt_close(struct prompt *prompt);

/* The prompt stays open whatever the outcome, so that the caller can read its text. */
enum prompt_outcome prompt_input(struct prompt *prompt, const struct input *input);

/* line.c. A typed key may move or delete; a pasted one is only ever inserted. */
void prompt_set_text(struct prompt *prompt, const char *text, size_t length);
void prompt_edit(struct prompt *prompt, int key);
void prompt_insert(struct prompt *prompt, int key);
void prompt_find_completions(struct prompt *prompt, const char *text);

/* draw.c. The first returns where the cursor belongs. */
struct pen prompt_draw(const struct prompt *prompt, struct area line);
void prompt_draw_hints(const struct prompt *prompt, struct area line);

/* Takes its rows from the bottom of the area. */
void prompt_draw_choices(const struct prompt *prompt, struct area *area);

static inline bool lists_choices(const struct prompt *prompt)
{
    return prompt->question && prompt->question->lists_choices;
}

#endif
