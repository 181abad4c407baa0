/* The git program, with the user's own agent, SSH config and credential helpers, but no prompts. */
#ifndef CORE_GIT_PROGRAM_H
#define CORE_GIT_PROGRAM_H

#include "address.h"
#include "core/job.h"

int git_program_clone(const struct address *address, const char *folder, struct job *job);
int git_program_pull(const struct address *address, const char *folder, struct job *job);

#endif
