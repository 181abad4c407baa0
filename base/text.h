/* Small helpers for strings. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "utf8.h"

static inline bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix);

/* All of a text that has no dot. */
const char *after_last_dot(const char *text);

/* For sorting a text_list. */
int compare_texts(const void *a, const void *b);

/* "s", unless the count is 1. */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* The place of `word` among `count` names, or -1. */
int find_name(const char *word, const char *const *names, size_t count);

/* Reads the value of `name`: a whole number from 1 to `most`. NULL gives 0. */
int read_count(int *out, const char *name, const char *text, long most);

/* A fast hash that is the same in every release, as saved plans are found by it. */
uint64_t hash_bytes(const void *bytes, size_t length);

/* True for a byte that can be part of a name or a number. */
bool is_word_byte(char byte);

/* Appends the pieces of a text that lie between any of the separators, leaving out empty ones. */
void split_text(text_list *out, const char *text, const char *separators);

/* How many bytes two texts share at the start, and then at the end. */
size_t common_ends(const char *a, size_t a_length, const char *b, size_t b_length);

/* Appends a word so that any sh reads it as exactly that. Control characters stay as they are. */
void add_script_word(struct buffer *out, const char *word);

/* The same for the user's shell, which knows escapes. The text is safe to show. */
void add_shell_word(struct buffer *out, const char *word);

/* The same for several, with spaces between. */
void add_shell_words(struct buffer *out, const text_list *words);

/* Appends source text as one line. */
void add_on_one_line(struct buffer *out, const char *text);

#endif
