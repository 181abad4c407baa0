/* What fp8swap adds to jansson. */
#ifndef CORE_JSON_H
#define CORE_JSON_H

#include "base/buffer.h"

#include <jansson.h>

/* A string from bytes that may not be UTF-8. NULL gives null. */
json_t *json_text(const char *text);

/* JSON has no NaN or infinity, so those give null. */
json_t *json_finite(double value);

/* Any bytes, one character for each. */
json_t *json_bytes(const char *bytes, size_t length);

/* The same for a path or a command's word, and back. NULL gives null, and null gives "". */
json_t *json_path(const char *path);
NEVER_NULL char *json_read_path(const json_t *string);

/* A member that is a string, or "". */
NEVER_NULL const char *json_member_text(const json_t *object, const char *key);

/* A member that is a number, or 0. */
double json_member_number(const json_t *object, const char *key);
uint64_t json_member_count(const json_t *object, const char *key);

/* Each text, and back. Items that are no strings are passed over. */
json_t *json_texts(const text_list *texts);
void json_read_texts(text_list *out, const json_t *array);

/* Appends the value on one line, all in ASCII so that no terminal acts on it, and releases it. */
void json_append(struct buffer *out, json_t *value);

/* The same for json_text(text), but quickly. */
void json_append_text(struct buffer *out, const char *text);

/* Writes that line with store_file, and releases the value. */
int json_store(const char *path, json_t *value);

/* Reads a file of at most `limit` bytes, which may begin with a byte order mark. */
int json_load_limited(json_t **out, const char *path, size_t limit);

/*
 * Reads a stored file: an object whose "format" is `format`, and whose "version" is at most
 * `version`. The error for any other says which it is, damaged or newer.
 */
int json_load_stored(json_t **out, const char *path, const char *format, int version);

#endif
