/* Matches a name against a list of words with spaces between. NULL matches none. */
#ifndef REWRITE_WORDS_H
#define REWRITE_WORDS_H

#include <stdbool.h>

bool is_among(const char *word, const char *words);

/* Whether a name holds one of the words, or ends with one, in any case. */
bool has_part(const char *name, const char *words);
bool has_ending(const char *name, const char *words);

#endif
