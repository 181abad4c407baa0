/* Brings code from elsewhere into the cache. A failure leaves nothing half-made. */
#ifndef CORE_FETCH_H
#define CORE_FETCH_H

#include "address.h"
#include "core/job.h"

#define FETCH_SIZE_LIMIT (4ULL << 30) /* of a download, and of all that an archive holds */
#define FETCH_ENTRY_LIMIT 200000

/* Gives the local folder or file. What was fetched before is reused, unless `update` is set. */
int fetch(char **out, const struct address *address, bool update, struct job *job);

/* Gives a copy of the demo's model that the user may patch. */
int fetch_demo(char **out);

/* The steps of fetch. `folder` and `path` must not exist yet. */
int clone_repository(const struct address *address, const char *folder, struct job *job);
int update_repository(const struct address *address, const char *folder, struct job *job);
int download(const struct address *address, const char *path, struct job *job);
int unpack(const char *archive, const char *folder, struct job *job);

/* git_program.c: with the user's own agent, SSH config and credential helpers, but no prompts. */
int git_program_clone(const struct address *address, const char *folder, struct job *job);
int git_program_pull(const struct address *address, const char *folder, struct job *job);

#endif
