#include "lines.h"

#include "base/text.h"

const char *line_end_at(const struct tree *tree, uint32_t offset)
{
    const char *end = tree->source + line_stop_at(tree, offset);

    if (!*end)
        end =
            tree->source + line_stop_at(tree, previous_line_at(tree, line_start_at(tree, offset)));
    if (*end != '\r')
        return "\n";
    return end[1] == '\n' ? "\r\n" : "\r";
}

uint32_t line_start_at(const struct tree *tree, uint32_t offset)
{
    while (offset > 0 && tree->source[offset - 1] != '\n' && tree->source[offset - 1] != '\r')
        offset--;
    return offset;
}

uint32_t line_stop_at(const struct tree *tree, uint32_t offset)
{
    return offset + (uint32_t)strcspn(tree->source + offset, "\r\n");
}

uint32_t next_line_at(const struct tree *tree, uint32_t offset)
{
    uint32_t stop = line_stop_at(tree, offset);

    return stop + (starts_with(tree->source + stop, "\r\n") ? 2 : tree->source[stop] != '\0');
}

uint32_t previous_line_at(const struct tree *tree, uint32_t start)
{
    bool has_pair = start > 1 && starts_with(tree->source + start - 2, "\r\n");

    return start ? line_start_at(tree, start - 1 - has_pair) : 0;
}

int indentation_at(const struct tree *tree, uint32_t offset)
{
    return (int)strspn(tree->source + line_start_at(tree, offset), " \t");
}

char *line_break_at(const struct tree *tree, uint32_t offset)
{
    return format_text("%s%.*s", line_end_at(tree, offset), indentation_at(tree, offset),
                       tree->source + line_start_at(tree, offset));
}

bool begins_line(const struct tree *tree, uint32_t offset)
{
    uint32_t start = line_start_at(tree, offset);

    if (start == 0)
        start = (uint32_t)mark_length(tree->source);
    return start + strspn(tree->source + start, " \t\f") >= offset;
}
