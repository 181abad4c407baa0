#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 100
};

static bool is_overridden(const char *entry, const char *const *additions)
{
    size_t length = strcspn(entry, "=") + 1;

    for (; additions && *additions; additions++)
        if (strncmp(entry, *additions, length) == 0)
            return true;
    return false;
}

static char **build_environment(const char *const *additions)
{
    LIST(char *) entries = {0};

    for (char **entry = environ; *entry; entry++)
        if (!is_overridden(*entry, additions))
            list_push(&entries, *entry);
    for (; additions && *additions; additions++)
        list_push(&entries, (char *)*additions);

    list_push(&entries, NULL);
    return entries.items;
}

int process_start(pid_t *out, const struct command *command)
{
    int sources[] = {command->input, command->output, command->errors};
    char **environment = build_environment(command->environment);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;

    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++) {
        if (sources[i])
            posix_spawn_file_actions_adddup2(&actions, sources[i], i);
        else
            posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
    }

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    int error = posix_spawnp(out, command->arguments[0], &actions, &attributes,
                             (char *const *)command->arguments, environment);

    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    free(environment);
    return error ? fail("Cannot run %s: %s.", command->arguments[0], strerror(error)) : 0;
}

bool process_has_ended(pid_t process)
{
    siginfo_t info = {0};

    return waitid(P_PID, (id_t)process, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

int process_stop(pid_t process)
{
    int status = 0;

    kill(-process, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
    return status;
}

/* Ends with the process, not with the pipe, which a daemon that it started may hold open. */
static void collect(struct buffer *log, pid_t process, int pipe,
                    void (*hear)(const struct buffer *, struct job *), struct job *job)
{
    bool is_open = true;

    while (!job_cancelled(job)) {
        struct pollfd watched = {is_open ? pipe : -1, POLLIN, 0};
        bool had_ended = process_has_ended(process);
        char chunk[4096];

        if (poll(&watched, 1, had_ended ? 0 : is_open ? PATIENCE_MS : 1) <= 0) {
            if (had_ended)
                return;
            continue;
        }

        ssize_t count = TEMP_FAILURE_RETRY(read(pipe, chunk, sizeof chunk));
        is_open = count > 0;
        buffer_add(log, chunk, is_open ? (size_t)count : 0);
        if (hear)
            hear(log, job);
    }
}

int process_run(struct buffer *log, struct command command,
                void (*hear)(const struct buffer *log, struct job *job), struct job *job)
{
    pid_t process = 0;
    int ends[2];
    int status = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail("Cannot make a pipe: %s.", strerror(errno));

    command.output = command.errors = ends[1];
    int started = process_start(&process, &command);
    close(ends[1]);

    if (started == 0) {
        collect(log, process, ends[0], hear, job);
        if (job_cancelled(job))
            process_stop(process);
        else
            TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
    }

    close(ends[0]);
    if (started < 0 || job_check(job) < 0)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool has_program(const char *name)
{
    bool found = false;

    for (const char *folder = getenv("PATH"); folder && *folder && !found;) {
        int length = (int)strcspn(folder, ":");
        char *path = format_text("%.*s/%s", length, folder, name);

        found = access(path, X_OK) == 0;
        folder += length + (folder[length] == ':');
        free(path);
    }
    return found;
}
