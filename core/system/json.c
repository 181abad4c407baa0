#include "json.h"

#include "files.h"
#include "rewrite/base/text.h"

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

void json_read_bytes(struct buffer *out, const json_t *string)
{
    for (size_t i = 0, length = json_string_length(string); i < length;) {
        uint32_t character = 0;

        i += utf8_read(&character, json_string_value(string) + i, length - i);
        buffer_add_byte(out, (char)character);
    }
}

const char *json_member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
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

int json_load_stored(json_t **out, const char *path, const char *format, int version)
{
    struct buffer text = {0};
    json_error_t error;

    if (read_file(&text, path, STORED_SIZE_LIMIT) < 0) {
        buffer_free(&text);
        return -1;
    }

    size_t mark = starts_with(buffer_text(&text), "\xEF\xBB\xBF") ? 3 : 0;
    json_t *root = json_loadb(buffer_text(&text) + mark, text.length - mark, 0, &error);
    json_int_t found = json_integer_value(json_object_get(root, "version"));
    int status = 0;

    if (!root)
        status = fail("%s is damaged at line %d: %s.", path, error.line, error.text);
    else if (!same_text(json_member_text(root, "format"), format) || found < 1)
        status = fail("%s is not an %s file.", path, format);
    else if (found > version)
        status = fail("%s has version %lld, from a newer fp8swap. Update fp8swap to open it.", path,
                      (long long)found);

    if (status < 0)
        json_decref(root);
    *out = status < 0 ? NULL : root;
    buffer_free(&text);
    return status;
}
