#include "calls.h"

#include "base/text.h"
#include "rewrite/syntax/literals.h"

enum {
    INDENT = 4,
    USUAL_LIMIT = 88,
    NARROWEST = 40,
};

static bool fits(const struct call_text *call, size_t width)
{
    return width <= (size_t)(call->line_limit ? MAX(call->line_limit, NARROWEST) : USUAL_LIMIT);
}

static void begin_line(struct call_text *call, int depth)
{
    buffer_format(&call->text, "%s%*s", call->line_end, depth * INDENT, "");
}

static char *literal_of(const char *text, size_t length)
{
    char *piece = copy_bytes(text, length);
    struct buffer literal = {0};

    add_string_literal(&literal, piece);
    free(piece);
    return buffer_take(&literal);
}

/* How much of the text fits on a line. It ends after a space or a separator if it can. */
static size_t measure_piece(const struct call_text *call, const char *text, int depth)
{
    size_t width = (size_t)depth * INDENT + strlen("\"\",");
    size_t at_gap = 0;
    size_t length = 0;

    while (text[length]) {
        uint32_t character = 0;
        size_t size = utf8_read(&character, text + length, strnlen(text + length, 4));
        char *literal = literal_of(text + length, size);

        width += strlen(literal) - 2;
        free(literal);
        if (!fits(call, width))
            return at_gap ? at_gap : length;

        length += size;
        at_gap = strchr(" ,/:", text[length - 1]) ? length : at_gap;
    }
    return length;
}

/* A long text becomes several literals in a row. */
static void add_text_lines(struct call_text *call, const char *text, int depth)
{
    do {
        size_t length = measure_piece(call, text, depth);
        char *literal = literal_of(text, length);

        begin_line(call, depth);
        buffer_add_text(&call->text, literal);
        free(literal);
        text += length;
    } while (*text);
}

/* Takes over the line, and adds it if it fits. */
static bool add_if_short(struct call_text *call, char *line)
{
    bool is_short = fits(call, INDENT + strlen(line));

    begin_line(call, 1);
    if (is_short)
        buffer_add_text(&call->text, line);
    free(line);
    return is_short;
}

/* `fp8swap.Name("first", "second", more),` where `more` may be NULL. */
static void add_part(struct call_text *call, const char *name, const char *first,
                     const char *second, const char *more)
{
    char *literals[] = {literal_of(first, strlen(first)), literal_of(second, strlen(second))};

    if (!add_if_short(call, format_text("%s.%s(%s, %s%s%s),", call->package, name, literals[0],
                                        literals[1], more ? ", " : "", more ? more : ""))) {
        buffer_format(&call->text, "%s.%s(", call->package, name);
        add_text_lines(call, first, 2);
        buffer_add_byte(&call->text, ',');
        add_text_lines(call, second, 2);
        buffer_add_byte(&call->text, ',');
        if (more) {
            begin_line(call, 2);
            buffer_format(&call->text, "%s,", more);
        }
        begin_line(call, 1);
        buffer_add_text(&call->text, "),");
    }
    free(literals[0]);
    free(literals[1]);
}

static void add_keyword(struct call_text *call, const char *keyword, const char *value)
{
    char *literal = literal_of(value, strlen(value));

    if (!add_if_short(call, format_text("%s=%s,", keyword, literal))) {
        buffer_format(&call->text, "%s=(", keyword);
        add_text_lines(call, value, 2);
        begin_line(call, 1);
        buffer_add_text(&call->text, "),");
    }
    free(literal);
}

void open_rules_call(struct call_text *call, const char *function, const char *recipe)
{
    buffer_format(&call->text, "%s.%s(", call->package, function);
    add_text_lines(call, recipe, 1);
    buffer_add_byte(&call->text, ',');
}

void add_site_argument(struct call_text *call, const struct installed_swap *swap)
{
    char *repeat = swap->repeat ? format_text("%u", swap->repeat) : NULL;

    add_part(call, "Site", swap->id, swap->text, repeat);
    free(repeat);
}

void close_rules_call(struct call_text *call, const layer_rule_list *rules)
{
    each_item (rule, rules)
        add_part(call, "Rule", rule->glob, rule->recipe,
                 rule->ignore_case ? "ignore_case=True" : NULL);
    for (size_t i = 0; i < KEYWORD_COUNT; i++)
        if (rules->keywords[i])
            add_keyword(call, rules_keywords[i], rules->keywords[i]);

    begin_line(call, 0);
    buffer_add_byte(&call->text, ')');
}
