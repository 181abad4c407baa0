/* The workspaces that were opened last, for the start screen. */
#ifndef CORE_RECENT_H
#define CORE_RECENT_H

#include "workspace.h"

struct recent {
    char *target;                   /* without credentials */
    char *evaluator;                /* or NULL */
    struct eval_settings *settings; /* or NULL */
};

typedef LIST(struct recent) recent_list;

/* The newest first. A list that cannot be read is empty. */
void recent_load(recent_list *out);
void recent_free(recent_list *list);

/* Leaves a list that it cannot read as it is. */
void recent_add(const struct open_request *request);

#endif
