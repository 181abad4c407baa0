#include "parser.h"

#include "pool.h"
#include "rewrite/base/error.h"
#include "rewrite/base/text.h"

#include <strings.h>

enum {
    PARSE_SECONDS = 60
};

/* Encodings in which the second byte of a character can look like a backslash or a bracket. */
static const struct double_byte {
    const char *prefix;
    bool has_single_kana;
} double_byte_encodings[] = {
    {"shift", true}, {"sjis", true},   {"cp932", true},  {"gbk", false},   {"gb18030", false},
    {"big5", false}, {"cp936", false}, {"cp949", false}, {"cp950", false},
};

/* The name in a PEP 263 coding cookie, running on to the end of the file; or NULL. */
static const char *declared_encoding(const struct buffer *source)
{
    const char *line = buffer_text(source);

    for (int i = 0; i < 2 && line; i++) {
        size_t length = strcspn(line, "\r\n");
        const char *word = memmem(line, length, "coding", strlen("coding"));

        if (word && line[strspn(line, " \t\f")] == '#' && (word[6] == ':' || word[6] == '='))
            return word + 7 + strspn(word + 7, " \t");
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    return NULL;
}

static const struct double_byte *find_double_byte(const char *encoding)
{
    for (size_t i = 0; encoding && i < COUNT(double_byte_encodings); i++) {
        const char *prefix = double_byte_encodings[i].prefix;
        if (strncasecmp(encoding, prefix, strlen(prefix)) == 0)
            return &double_byte_encodings[i];
    }
    return NULL;
}

/* tree-sitter reads only UTF-8. A letter for each foreign byte keeps the syntax and the offsets. */
static void hide_foreign_bytes(char *text, size_t length, const struct double_byte *encoding)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte < 0x80)
            continue;

        text[i] = 'x';
        bool is_kana = encoding && encoding->has_single_kana && byte >= 0xA1 && byte <= 0xDF;
        if (encoding && !is_kana && i + 1 < length && text[i + 1] != '\n')
            text[++i] = 'x';
    }
}

/* To Python, but not to the grammar, a carriage return alone ends a line. */
static void mend_line_ends(char *text)
{
    for (char *at = strchr(text, '\r'); at; at = strchr(at + 1, '\r'))
        if (at[1] != '\n')
            *at = '\n';
}

TSTree *parse_python(const struct buffer *source)
{
    char *text = copy_bytes(source->data, source->length);
    const struct double_byte *encoding = find_double_byte(declared_encoding(source));

    if (encoding || !utf8_is_valid(text, source->length))
        hide_foreign_bytes(text, source->length, encoding);
    mend_line_ends(text);

    pool_open();
    TSParser *parser = ts_parser_new();
    ts_parser_set_language(parser, tree_sitter_python());
    ts_parser_set_timeout_micros(parser, PARSE_SECONDS * 1000000ULL);
    TSTree *tree = ts_parser_parse_string(parser, NULL, text, (uint32_t)source->length);

    ts_parser_delete(parser);
    free(text);
    if (!tree) {
        pool_close();
        set_error("it took more than %d seconds to parse", PARSE_SECONDS);
    }
    return tree;
}

/* Dropping the pool saves visiting every node to free it. */
void release_tree(TSTree *tree)
{
    (void)tree;
    pool_close();
}
