#include "text.h"

#include "error.h"

#include <ctype.h>
#include <endian.h>

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *after_last_dot(const char *text)
{
    const char *dot = strrchr(text, '.');

    return dot ? dot + 1 : text;
}

int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int find_name(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (same_text(word, names[i]))
            return (int)i;
    return -1;
}

int read_count(int *out, const char *name, const char *text, long most)
{
    char *end = NULL;
    long count = text ? strtol(text, &end, 10) : 0;

    if (text && (*end || count < 1 || count > most))
        return fail("%s takes a whole number from 1 to %ld, not '%s'.", name, most, text);
    *out = (int)count;
    return 0;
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

bool is_word_byte(char byte)
{
    return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') ||
           byte == '_' || (unsigned char)byte >= 0x80;
}

void split_text(text_list *out, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);

        list_push(out, copy_bytes(text, length));
        text += length;
    }
}

size_t common_ends(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t shorter = MIN(a_length, b_length);
    size_t head = 0;
    size_t tail = 0;

    while (head < shorter && a[head] == b[head])
        head++;
    while (head + tail < shorter && a[a_length - 1 - tail] == b[b_length - 1 - tail])
        tail++;
    return head + tail;
}

/* $'...' can spell any byte. POSIX has had it since 2024, and bash, zsh and ksh long before. */
static void add_escaped_word(struct buffer *out, const char *word)
{
    buffer_add_text(out, "$'");
    for (; *word; word++) {
        bool is_plain = *word >= ' ' && *word <= '~' && !strchr("\\'", *word);

        buffer_format(out, is_plain ? "%c" : "\\%03o", (unsigned char)*word);
    }
    buffer_add_byte(out, '\'');
}

void add_script_word(struct buffer *out, const char *word)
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

void add_shell_word(struct buffer *out, const char *word)
{
    if (is_printable(word))
        add_script_word(out, word);
    else
        add_escaped_word(out, word);
}

void add_shell_words(struct buffer *out, const text_list *words)
{
    each_item (word, words) {
        buffer_add_text(out, word > words->items ? " " : "");
        add_shell_word(out, *word);
    }
}

void add_on_one_line(struct buffer *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, " \t\r\n");
        size_t gap = strspn(text + length, " \t\r\n");
        const char *next = text + length + gap;
        bool breaks_at_bracket =
            memchr(text + length, '\n', gap) &&
            ((length && strchr("([{", text[length - 1])) || (*next && strchr(")]}", *next)));

        buffer_add(out, text, length);
        buffer_add_text(out, gap && !breaks_at_bracket ? " " : "");
        text = next;
    }
}
