/* What went into the model, and what it wrote. */
#include "describe.h"

#include <math.h>

enum {
    MOST_TEXTS = 2,
    EXCERPT_BYTES = 70,
    CONTEXT_BYTES = 30, /* before a first difference */
};

/* Up to EXCERPT_BYTES from `start` on, in whole characters and on one line. */
static void add_excerpt(struct buffer *out, const char *text, size_t start)
{
    size_t length = strlen(text);

    for (start = MIN(start, length); start > 0 && utf8_continues(text[start]);)
        start--;
    size_t end = MIN(length, start + EXCERPT_BYTES);
    while (utf8_continues(text[end]))
        end++;

    buffer_add_text(out, start ? "..." : "");
    for (const char *at = text + start; at < text + end;) {
        size_t line = MIN(strcspn(at, "\n"), (size_t)(text + end - at));

        add_printable(out, at, line, "");
        at += line;
        buffer_add_text(out, at++ < text + end ? "\\n" : "");
    }
    buffer_add_text(out, end < length ? "...\n" : "\n");
}

void describe_first_sample(struct buffer *out, const struct result *result)
{
    if (*result->first_sample) {
        buffer_add_text(out, "First sample: ");
        add_excerpt(out, result->first_sample, 0);
    }
}

static void add_pair(struct buffer *out, const struct generated_text *text)
{
    size_t start = (size_t)MAX(0, text->first_difference - CONTEXT_BYTES);

    buffer_add_text(out, *text->prompt ? "\n  prompt    " : "\n  output    ");
    add_excerpt(out, *text->prompt ? text->prompt : text->name, 0);
    buffer_add_text(out, "  baseline  ");
    add_excerpt(out, text->baseline, start);
    buffer_add_text(out, "  patched   ");
    add_excerpt(out, text->patched, start);
}

void describe_texts(struct buffer *out, const struct result *result, bool with_excerpts)
{
    size_t differing = 0;
    size_t shown = 0;

    each_item (text, &result->texts)
        differing += text->first_difference >= 0;
    if (result->texts.count)
        buffer_format(out, "%s%zu of %zu generated text%s changed.%s\n", with_excerpts ? "\n" : "",
                      differing, result->texts.count, plural(result->texts.count),
                      differing > MOST_TEXTS ? " --json and --report have them all." : "");

    each_item (text, &result->texts)
        if (with_excerpts && text->first_difference >= 0 && shown++ < MOST_TEXTS)
            add_pair(out, text);
}

void describe_writing(struct buffer *out, const struct result *result)
{
    if (!json_object_size(result->writing))
        return;

    buffer_add_text(out, "\nIt wrote before: ");
    add_field(out, json_member_text(result->writing, "baseline"));
    buffer_add_text(out, "\nIt writes now:   ");
    add_field(out, json_member_text(result->writing, "patched"));
    buffer_add_byte(out, '\n');
}

double token_kl(const json_t *token)
{
    return json_is_number(json_object_get(token, "kl")) ? json_member_number(token, "kl")
                                                        : INFINITY;
}

int token_shade(const struct result *result, const json_t *token)
{
    const struct metric *mean = metrics_find(&result->metrics, "kl");
    double level =
        mean && isfinite(mean->patched) ? ceil(log2(token_kl(token) / mean->patched)) : 0;

    return isinf(token_kl(token)) ? 3 : level > 0 ? (int)fmin(level, 3) : 0;
}
