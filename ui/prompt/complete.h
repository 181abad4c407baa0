/* What a prompt offers for the text that has been typed. */
#ifndef UI_COMPLETE_H
#define UI_COMPLETE_H

#include "base/memory.h"

struct completion {
    char *text;        /* the prompt's whole text, with it */
    size_t word_start; /* where the part begins that a list shows */
    char *help;
};

typedef LIST(struct completion) completion_list;

/* Appends the completions of `text`. */
typedef void completer(completion_list *out, const char *text, const void *context);

completer complete_path, complete_recipe, complete_dtype, complete_theme, complete_gpu;

/* Appends `word` if it begins with `typed`, in either case. `help` may be NULL. */
void offer_word(completion_list *out, const char *typed, const char *word, const char *help);

/* Completes what follows the first `length` bytes of a text, and leaves those as they are. */
void complete_after(completion_list *out, const char *text, size_t length, completer *complete,
                    const void *context);

void completions_free(completion_list *list);

#endif
