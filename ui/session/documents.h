/* Source files on screen. Their text is there at once; colours and sites follow from a job. */
#ifndef UI_DOCUMENTS_H
#define UI_DOCUMENTS_H

#include "core/workspace/workspace.h"

struct document {
    uint64_t hash;
    struct buffer source;
    LIST(uint32_t) line_starts; /* and the end of the source, as one more */
    uint8_t *tokens;            /* an enum token for each byte, or NULL for now */
    struct module *module;      /* or NULL for now */
};

/* The most recently used last. */
struct documents {
    LIST(struct document *) list;
};

/* Documents stay valid for the rest of the frame. */
struct document *document_of_bytes(struct documents *documents, const struct buffer *bytes,
                                   uint64_t hash);

/* NULL, with the error set, if the file has changed or gone. */
struct document *document_of_file(struct documents *documents, const struct source_file *file);

/* The most recently used of those that have no colours yet, or NULL. */
struct document *documents_uncoloured(const struct documents *documents);

/* Call between frames, while no job reads them. */
void documents_trim(struct documents *documents, size_t keep);

static inline uint32_t document_lines(const struct document *document)
{
    return (uint32_t)document->line_starts.count - 1;
}

/* Lines count from 1. The end is before the line's terminator. */
uint32_t line_start(const struct document *document, uint32_t line);
uint32_t line_end(const struct document *document, uint32_t line);
uint32_t line_holding(const struct document *document, uint32_t offset);

#endif
