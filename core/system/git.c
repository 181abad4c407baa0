#include "git.h"

#include <pthread.h>

static void start(void)
{
    git_libgit2_init();
}

void git_ready(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start);
}

const char *git_reason(void)
{
    const git_error *error = git_error_last();

    return error ? error->message : "unknown error";
}

git_repository *git_repository_around(const char *folder)
{
    git_repository *repository = NULL;

    git_ready();
    if (git_repository_open_ext(&repository, folder, 0, NULL) < 0)
        return NULL;
    if (git_repository_workdir(repository))
        return repository;

    git_repository_free(repository);
    return NULL;
}
