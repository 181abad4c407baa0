/* Small helpers for strings, and for bytes that may or may not be UTF-8. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "buffer.h"

static inline bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix);

/* "s", unless the count is 1. */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* The place of `word` among `count` names, or -1. */
int find_name(const char *word, const char *const *names, size_t count);

/* A fast hash that is the same in every release, as saved plans are found by it. */
uint64_t hash_bytes(const void *bytes, size_t length);

/*
 * Reads one character and returns its length in bytes. `length` must not be 0.
 * A byte that begins no valid sequence is read alone, as Latin-1.
 */
size_t utf8_read(uint32_t *character, const char *bytes, size_t length);
void utf8_add(struct buffer *out, uint32_t character);
bool utf8_is_valid(const char *bytes, size_t length);

/* Appends the bytes as valid UTF-8. */
void utf8_add_repaired(struct buffer *out, const char *bytes, size_t length);

/* True for characters that a terminal would act on, or that reorder the text around them. */
bool is_control(uint32_t character);

/* Appends a visible stand-in for a control character, such as ^[ or <202E>. */
void add_control_name(struct buffer *out, uint32_t character);

/* Appends a word so that a POSIX shell reads it as exactly that. */
void add_shell_word(struct buffer *out, const char *word);

/* Appends source text as one line. */
void add_on_one_line(struct buffer *out, const char *text);

#endif
