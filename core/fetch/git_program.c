#include "fetch.h"

#include "core/system/files.h"
#include "core/system/process.h"

static const struct {
    const char *symptom;
    const char *advice;
} remedies[] = {
    {"No space left", "Free some space, or set XDG_CACHE_HOME to another disk."},
    {"quota exceeded", "Free some space, or set XDG_CACHE_HOME to another disk."},
    {"Host key verification",
     "Connect once with ssh in a shell, to check and accept the host's key."},
    {"Permission denied", "Load your key with ssh-add; fp8swap cannot ask for a passphrase."},
    {"could not read Username", "Set up a git credential helper, or use an SSH address."},
    {"Authentication failed", "Check your credentials."},
    {"Remote branch", "Check the name after the #."},
    {"overwritten", "Commit or revert your changes in the clone first."},
    {"", "Check the address and your connection, then try again."},
};

/* git rewrites one line: "Receiving objects:  45% (450/1000), 1.2 MiB". */
static void hear_progress(const struct buffer *log, struct job *job)
{
    const char *text = buffer_text(log);
    const char *percent = strrchr(text, '%');
    const char *line = percent;

    if (!percent)
        return;
    while (line > text && line[-1] != '\r' && line[-1] != '\n')
        line--;

    line += starts_with(line, "remote: ") ? strlen("remote: ") : 0;
    const char *colon = memchr(line, ':', (size_t)(percent - line));
    if (colon)
        job_progress(job, strtod(colon + 1, NULL) / 100, "Cloning: %.*s", (int)(colon - line),
                     line);
}

static int report(const char *doing, const struct address *address, const struct buffer *log)
{
    struct buffer said = {0};
    size_t remedy = 0;

    for (const char *line = buffer_text(log); *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");

        if (!memchr(line, '%', length) && !starts_with(line, "Cloning into") && said.length < 1000)
            buffer_format(&said, "\n  %.*s", (int)length, line);
        line += length;
    }

    while (!strstr(buffer_text(log), remedies[remedy].symptom))
        remedy++;

    set_error("Cannot %s %s. %s%s", doing, address->url, remedies[remedy].advice,
              buffer_text(&said));
    buffer_free(&said);
    return -1;
}

/*
 * Credentials from the URL go by the environment, where `ps` cannot see them nor git store them.
 * The helper is set for the URL's own server, so that a redirect cannot pass them to another.
 */
static char *credential_helper(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");

    return format_text("credential.%.*s.helper=!f() { printf 'username=%%s\\npassword=%%s\\n' "
                       "\"$FP8SWAP_GIT_USER\" \"$FP8SWAP_GIT_PASSWORD\"; }; f",
                       (int)(host + strcspn(host, "/") - url), url);
}

/* Returns git's exit code, or -1. */
static int git(struct buffer *log, const struct address *address, const char *const *words,
               struct job *job)
{
    char *user = format_text("FP8SWAP_GIT_USER=%s", address->user ? address->user : "");
    char *password = format_text("FP8SWAP_GIT_PASSWORD=%s", address->user ? address->password : "");
    const char *environment[] = {"GIT_TERMINAL_PROMPT=0",
                                 "SSH_ASKPASS_REQUIRE=never",
                                 "GCM_INTERACTIVE=never",
                                 "GIT_LFS_SKIP_SMUDGE=1",
                                 "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh",
                                 "GIT_HTTP_LOW_SPEED_LIMIT=1",
                                 "GIT_HTTP_LOW_SPEED_TIME=60",
                                 "LC_ALL=C",
                                 user,
                                 password,
                                 NULL};
    char *helper = address->user ? credential_helper(address->url) : NULL;
    const char *with_credentials[] = {"-c", "credential.helper=", "-c", helper};
    LIST(const char *) arguments = {0};

    list_push(&arguments, "git");
    for (size_t i = 0; helper && i < COUNT(with_credentials); i++)
        list_push(&arguments, with_credentials[i]);
    for (; *words; words++)
        list_push(&arguments, *words);
    list_push(&arguments, NULL);

    buffer_truncate(log, 0);
    struct command command = {.arguments = arguments.items, .environment = environment};
    int code = process_run(log, command, hear_progress, job);

    free(arguments.items);
    free(helper);
    free(password);
    free(user);
    return code;
}

static bool may_be_commit(const char *ref)
{
    return ref && strlen(ref) >= 4 && strspn(ref, "0123456789abcdefABCDEF") == strlen(ref);
}

int git_program_clone(const struct address *address, const char *folder, struct job *job)
{
    const char *url = address->url;
    char *branch =
        address->ref ? format_text("--branch=%s", address->ref) : copy_text("--progress");
    const char *shallow[] = {"clone", "--progress", "--depth=1", branch, "--", url, folder, NULL};
    const char *whole[] = {"clone", "--progress", branch, "--", url, folder, NULL};
    const char *unchecked[] = {"clone", "--progress", "--no-checkout", "--", url, folder, NULL};
    const char *checkout[] = {"-C", folder, "checkout", "--detach", address->ref, "--", NULL};
    struct buffer log = {0};

    int code = git(&log, address, shallow, job);
    if (code > 0 && strstr(buffer_text(&log), "does not support shallow"))
        code = git(&log, address, whole, job);

    /* Servers hand out history by branch and tag, so a commit needs all of it. */
    if (code > 0 && may_be_commit(address->ref) && strstr(buffer_text(&log), "Remote branch")) {
        remove_tree(folder);
        code = git(&log, address, unchecked, job);
        code = code ? code : git(&log, address, checkout, job);
    }

    int status = code > 0 ? report("clone", address, &log) : code;
    buffer_free(&log);
    free(branch);
    return status;
}

int git_program_pull(const struct address *address, const char *folder, struct job *job)
{
    const char *pull[] = {"-C", folder, "pull", "--progress", "--ff-only", "--no-rebase", NULL};
    struct buffer log = {0};

    job_progress(job, PROGRESS_UNKNOWN, "Updating %s", address->name);
    int code = git(&log, address, pull, job);
    int status = code > 0 ? report("update the clone of", address, &log) : code;

    buffer_free(&log);
    return status;
}
