/* Holds the worker's answers to the protocol, so that a missing member never reads as a zero. */
#ifndef CORE_REPLIES_H
#define CORE_REPLIES_H

#include "core/system/json.h"

enum {
    PROTOCOL_VERSION = 3
};

/* The worker's `ready`. */
int check_greeting(const json_t *event);

/* Its answer to a request with that "op". Members that the protocol does not name may be there. */
int check_reply(const char *op, const json_t *reply);

#endif
