#include "json.h"

#include "base/text.h"
#include "files.h"

#include <math.h>

enum {
    STORED_SIZE_LIMIT = 512 << 20
};

json_t *json_text(const char *text)
{
    struct buffer repaired = {0};

    if (!text)
        return json_null();

    utf8_add_repaired(&repaired, text, strlen(text));
    json_t *string = json_stringn_nocheck(buffer_text(&repaired), repaired.length);
    buffer_free(&repaired);
    return string;
}

json_t *json_finite(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_bytes(const char *bytes, size_t length)
{
    struct buffer text = {0};

    for (size_t i = 0; i < length; i++)
        utf8_add(&text, (unsigned char)bytes[i]);

    json_t *string = json_stringn_nocheck(buffer_text(&text), text.length);
    buffer_free(&text);
    return string;
}

char *json_read_path(const json_t *string)
{
    struct buffer path = {0};

    for (size_t i = 0, length = json_string_length(string); i < length;) {
        uint32_t character = 0;

        i += utf8_read(&character, json_string_value(string) + i, length - i);
        buffer_add_byte(&path, (char)character);
    }
    return buffer_take(&path);
}

json_t *json_path(const char *path)
{
    return path ? json_bytes(path, strlen(path)) : json_null();
}

const char *json_member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

double json_member_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

uint64_t json_member_count(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

json_t *json_texts(const text_list *texts)
{
    json_t *array = json_array();

    each_item (text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

void json_read_texts(text_list *out, const json_t *array)
{
    const json_t *item = NULL;
    size_t i = 0;

    json_array_foreach (array, i, item)
        if (json_is_string(item))
            list_push(out, copy_text(json_string_value(item)));
}

static int add_chunk(const char *bytes, size_t length, void *out)
{
    buffer_add(out, bytes, length);
    return 0;
}

void json_append(struct buffer *out, json_t *value)
{
    json_dump_callback(value, add_chunk, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(value);
}

void json_append_text(struct buffer *out, const char *text)
{
    const char *end = text;

    while (end && *end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;

    if (!end || *end) {
        json_append(out, json_text(text));
        return;
    }
    buffer_add_byte(out, '"');
    buffer_add(out, text, (size_t)(end - text));
    buffer_add_byte(out, '"');
}

int json_store(const char *path, json_t *value)
{
    struct buffer text = {0};

    json_append(&text, value);
    int status = store_file(path, &text);
    buffer_free(&text);
    return status;
}

int json_load_limited(json_t **out, const char *path, size_t limit)
{
    struct buffer text = {0};
    json_error_t error;
    int status = read_file(&text, path, limit);

    if (status == 0) {
        size_t mark = mark_length(buffer_text(&text));

        *out = json_loadb(buffer_text(&text) + mark, text.length - mark, 0, &error);
        status = *out ? 0 : fail("%s is damaged at line %d: %s.", path, error.line, error.text);
    }
    buffer_free(&text);
    return status;
}

int json_load_stored(json_t **out, const char *path, const char *format, int version)
{
    json_t *root = NULL;

    if (json_load_limited(&root, path, STORED_SIZE_LIMIT) < 0)
        return -1;

    json_int_t found = json_integer_value(json_object_get(root, "version"));
    int status = 0;

    if (!same_text(json_member_text(root, "format"), format) || found < 1)
        status = fail("%s is not an %s file.", path, format);
    else if (found > version)
        status = fail("%s has version %lld, from a newer fp8swap. Update fp8swap to open it.", path,
                      (long long)found);

    if (status < 0)
        json_decref(root);
    *out = status < 0 ? NULL : root;
    return status;
}
