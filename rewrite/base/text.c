#include "text.h"

#include <ctype.h>

#include <endian.h>

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

int find_name(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (same_text(word, names[i]))
            return (int)i;
    return -1;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 29;
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    const unsigned char *next = bytes;
    uint64_t hash = mix(0, length + 1);
    uint64_t word = 0;

    for (; length >= sizeof word; length -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = mix(hash, le64toh(word));
    }

    for (word = 0; length > 0; length--)
        word = word << 8 | next[length - 1];
    return mix(mix(hash, word), 0);
}

size_t utf8_read(uint32_t *character, const char *bytes, size_t length)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *byte = (const unsigned char *)bytes;
    size_t size = byte[0] >= 0xF0 ? 4 : byte[0] >= 0xE0 ? 3 : 2;

    *character = byte[0];
    if (byte[0] < 0xC2 || byte[0] > 0xF4 || size > length)
        return 1;

    uint32_t value = byte[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((byte[i] & 0xC0) != 0x80)
            return 1;
        value = value << 6 | (byte[i] & 0x3FU);
    }

    if (value < least[size] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
        return 1;
    *character = value;
    return size;
}

void utf8_add(struct buffer *out, uint32_t character)
{
    static const unsigned lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    buffer_add_byte(out, (char)(lead[following] | character >> (6 * following)));
    while (following--)
        buffer_add_byte(out, (char)(0x80 | ((character >> (6 * following)) & 0x3F)));
}

bool utf8_is_valid(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length;) {
        uint64_t eight = UINT64_MAX;
        uint32_t character = 0;

        if (length - i >= sizeof eight)
            memcpy(&eight, bytes + i, sizeof eight);

        bool is_ascii = !(eight & 0x8080808080808080U);
        size_t size = is_ascii ? sizeof eight : utf8_read(&character, bytes + i, length - i);
        if (size == 1 && character >= 0x80)
            return false;
        i += size;
    }
    return true;
}

void utf8_add_repaired(struct buffer *out, const char *bytes, size_t length)
{
    if (utf8_is_valid(bytes, length)) {
        buffer_add(out, bytes, length);
        return;
    }

    for (size_t i = 0; i < length;) {
        uint32_t character = 0;

        i += utf8_read(&character, bytes + i, length - i);
        utf8_add(out, character);
    }
}

bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7F && character < 0xA0) ||
           (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

void add_control_name(struct buffer *out, uint32_t character)
{
    if (character < 0x80)
        buffer_format(out, "^%c", (char)(character ^ 0x40));
    else
        buffer_format(out, "<%02X>", character);
}

void add_shell_word(struct buffer *out, const char *word)
{
    bool is_plain = *word;

    for (const char *at = word; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("/._-+=,:", *at);

    buffer_add_text(out, is_plain ? "" : "'");
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\'");
        buffer_add_byte(out, *word);
    }
    buffer_add_text(out, is_plain ? "" : "'");
}

void add_on_one_line(struct buffer *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, " \t\r\n");
        size_t gap = strspn(text + length, " \t\r\n");

        buffer_add(out, text, length);
        buffer_add_text(out, gap ? " " : "");
        text += length + gap;
    }
}
