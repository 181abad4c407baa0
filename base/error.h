/*
 * A function that can fail returns 0 or -1, and leaves an error for its thread: a kind for code to
 * test, and a message that says what failed and what to do next, in whole sentences.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "memory.h"

enum error_kind {
    ERROR_OTHER,
    ERROR_CANCELLED, /* the user asked to stop, and there is nothing more to tell */
    ERROR_STALE,     /* a file has changed since it was scanned */
    ERROR_OUTDATED,  /* the model or its data has changed since the baseline */
};

/* The arguments may include last_error(). */
PRINTF_LIKE(2) void set_error_as(enum error_kind kind, const char *format, ...);

#define set_error(...) set_error_as(ERROR_OTHER, __VA_ARGS__)
#define fail(...) (set_error(__VA_ARGS__), -1)
#define fail_as(kind, ...) (set_error_as(kind, __VA_ARGS__), -1)

/* Carries the message on with one item of a list: " a," and at the end, " b." */
void add_to_error(const char *item, bool is_last);

NEVER_NULL const char *last_error(void);
enum error_kind last_error_kind(void);

/* An error that is kept for later, or for another thread. Zeroed, it is none. */
struct error {
    enum error_kind kind;
    char *message; /* the holder frees it */
};

struct error copy_last_error(void);

/* Makes it this thread's last error, and returns -1. */
static inline int fail_with(struct error error)
{
    return fail_as(error.kind, "%s", error.message);
}

#endif
