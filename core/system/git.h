/* libgit2's start-up, which is slow enough to leave until it is needed. */
#ifndef CORE_GIT_H
#define CORE_GIT_H

#include <git2.h>

void git_ready(void);

/* The message of libgit2's last error on this thread. */
const char *git_reason(void);

/* The repository whose work tree holds `folder`, or NULL. One owned by someone else is NULL too. */
git_repository *git_repository_around(const char *folder);

#endif
