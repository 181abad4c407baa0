/* Edits as byte splices. Those of nested sites never overlap, so any subset can be applied. */
#ifndef REWRITE_SPLICE_H
#define REWRITE_SPLICE_H

#include "rewrite/syntax/tree.h"

/* The order of splices at one offset. */
enum splice_role {
    SPLICE_CLOSE, /* inner sites first */
    SPLICE_OPEN,  /* outer sites first */
    SPLICE_REPLACE,
};

struct splice {
    uint32_t start;
    uint32_t end;
    enum splice_role role;
    node_id site;
    uint32_t sequence;
    char *text;
};

struct splices {
    const struct tree *tree;
    LIST(struct splice) list;
};

PRINTF_LIKE(4)
void splice_open(struct splices *, node_id site, uint32_t at, const char *format, ...);
PRINTF_LIKE(4)
void splice_close(struct splices *, node_id site, uint32_t at, const char *format, ...);
PRINTF_LIKE(4)
void splice_replace(struct splices *, uint32_t start, uint32_t end, const char *format, ...);
void splice_remove(struct splices *splices, uint32_t start, uint32_t end);

void splices_sort(struct splices *splices);

/* Appends the edited form of a range, stopping soon after `limit` bytes. Sort them first. */
void splices_apply(struct buffer *out, const struct splices *splices, uint32_t start, uint32_t end,
                   size_t limit);

void splices_free(struct splices *splices);

#endif
