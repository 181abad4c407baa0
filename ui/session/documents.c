#include "documents.h"

static struct document *use(struct documents *documents, struct document *document)
{
    list_push(&documents->list, document);
    return document;
}

static struct document *take_out(struct documents *documents, size_t index)
{
    struct document **place = &documents->list.items[index];
    struct document *document = *place;

    memmove(place, place + 1, (--documents->list.count - index) * sizeof(void *));
    return document;
}

static struct document *find(struct documents *documents, uint64_t hash)
{
    for (size_t i = documents->list.count; i-- > 0;)
        if (documents->list.items[i]->hash == hash)
            return use(documents, take_out(documents, i));
    return NULL;
}

struct document *document_of_bytes(struct documents *documents, const struct buffer *bytes,
                                   uint64_t hash)
{
    struct document *document = find(documents, hash);

    if (document)
        return document;

    document = allocate(1, sizeof *document);
    document->hash = hash;
    buffer_add(&document->source, bytes->data, bytes->length);

    const char *text = buffer_text(&document->source);
    for (size_t at = 0; at < bytes->length;) {
        list_push(&document->line_starts, (uint32_t)at);
        at += strcspn(text + at, "\r\n");
        at += text[at] == '\r' && text[at + 1] == '\n' ? 2 : 1;
    }
    list_push(&document->line_starts, (uint32_t)bytes->length);
    return use(documents, document);
}

struct document *document_of_file(struct documents *documents, const struct source_file *file)
{
    struct document *document = find(documents, file->hash);
    struct buffer bytes = {0};

    if (!document && workspace_read(&bytes, file) == 0)
        document = document_of_bytes(documents, &bytes, file->hash);
    buffer_free(&bytes);
    return document;
}

struct document *documents_uncoloured(const struct documents *documents)
{
    for (size_t i = documents->list.count; i-- > 0;)
        if (!documents->list.items[i]->tokens)
            return documents->list.items[i];
    return NULL;
}

void documents_trim(struct documents *documents, size_t keep)
{
    while (documents->list.count > keep) {
        struct document *document = take_out(documents, 0);

        module_free(document->module);
        buffer_free(&document->source);
        free(document->line_starts.items);
        free(document->tokens);
        free(document);
    }
}

uint32_t line_start(const struct document *document, uint32_t line)
{
    return document->line_starts.items[MIN(MAX(line, 1) - 1, document_lines(document))];
}

uint32_t line_end(const struct document *document, uint32_t line)
{
    uint32_t start = line_start(document, line);

    return start + (uint32_t)strcspn(buffer_text(&document->source) + start, "\r\n");
}

uint32_t line_holding(const struct document *document, uint32_t offset)
{
    uint32_t low = 1;
    uint32_t high = document_lines(document);

    while (low < high) {
        uint32_t middle = (low + high + 1) / 2;

        if (line_start(document, middle) <= offset)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
