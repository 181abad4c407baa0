/* Syntax colours, from the grammar's own highlights.scm. */
#ifndef REWRITE_HIGHLIGHT_H
#define REWRITE_HIGHLIGHT_H

#include "base/buffer.h"

enum token {
    TOKEN_PLAIN,
    TOKEN_KEYWORD,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_COMMENT,
    TOKEN_FUNCTION,
    TOKEN_TYPE,
    TOKEN_OPERATOR,
    TOKEN_COUNT,
};

/* Gives an enum token for each byte of the source, which the caller frees. */
NEVER_NULL uint8_t *highlight(const struct buffer *source);

#endif
