/*
 * Cloning. libgit2 knows nothing of ~/.ssh/config or credential helpers, and before 1.7 it has no
 * shallow clones and no timeouts. So remotes go to the git program, wherever there is one.
 */
#include "fetch.h"

#include "core/system/files.h"
#include "core/system/git.h"
#include "core/system/process.h"

/* Newer versions of libgit2 declare git_error_set_str here. */
#if __has_include(<git2/sys/errors.h>)
#include <git2/sys/errors.h>
#endif

struct transfer {
    const struct address *address;
    struct job *job;
    bool was_challenged;
};

static int hear_transfer(const git_indexer_progress *progress, void *payload)
{
    struct transfer *transfer = payload;
    double done = progress->received_objects + progress->indexed_objects;

    job_progress(transfer->job,
                 progress->total_objects ? done / (2.0 * progress->total_objects)
                                         : PROGRESS_UNKNOWN,
                 "Cloning %s: %.1f MiB", transfer->address->name,
                 (double)progress->received_bytes / (1 << 20));
    return job_cancelled(transfer->job) ? GIT_EUSER : 0;
}

static void hear_checkout(const char *path, size_t done, size_t total, void *payload)
{
    struct transfer *transfer = payload;

    (void)path;
    job_progress(transfer->job, (double)done / (double)MAX(total, 1), "Checking out %s",
                 transfer->address->name);
}

/* libgit2 asks again without end when credentials are refused, so they are offered once. */
static int offer_credentials(git_credential **out, const char *url, const char *user,
                             unsigned allowed, void *payload)
{
    struct transfer *transfer = payload;
    const struct address *address = transfer->address;
    bool is_repeat = transfer->was_challenged;

    (void)url;
    (void)user;
    transfer->was_challenged = true;
    if (is_repeat || !address->user || !(allowed & GIT_CREDENTIAL_USERPASS_PLAINTEXT)) {
        git_error_set_str(GIT_ERROR_NET, "the server wants credentials");
        return GIT_EAUTH;
    }
    return git_credential_userpass_plaintext_new(out, address->user, address->password);
}

static int check_out(git_repository *repository, const char *ref)
{
    git_checkout_options options;
    git_object *found = NULL;
    git_object *commit = NULL;
    int status = git_revparse_single(&found, repository, ref);

    git_checkout_options_init(&options, GIT_CHECKOUT_OPTIONS_VERSION);
    options.checkout_strategy = GIT_CHECKOUT_FORCE;

    if (status == 0)
        status = git_object_peel(&commit, found, GIT_OBJECT_COMMIT);
    if (status == 0)
        status = git_checkout_tree(repository, commit, &options);
    if (status == 0)
        status = git_repository_set_head_detached(repository, git_object_id(commit));

    git_object_free(commit);
    git_object_free(found);
    return status;
}

static int clone_with_library(struct transfer *transfer, const char *folder)
{
    const struct address *address = transfer->address;
    git_repository *repository = NULL;
    git_clone_options options;

    git_ready();
    git_clone_options_init(&options, GIT_CLONE_OPTIONS_VERSION);
    options.fetch_opts.callbacks.transfer_progress = hear_transfer;
    options.fetch_opts.callbacks.credentials = offer_credentials;
    options.fetch_opts.callbacks.payload = transfer;
    options.fetch_opts.proxy_opts.type = GIT_PROXY_AUTO;
    options.checkout_opts.progress_cb = hear_checkout;
    options.checkout_opts.progress_payload = transfer;
    options.checkout_branch = address->ref;
#if LIBGIT2_SINCE(4)
    /* The credentials would be offered to whichever host a redirect names. */
    if (address->user)
        options.fetch_opts.follow_redirects = GIT_REMOTE_REDIRECT_NONE;
#endif
#if LIBGIT2_SINCE(7)
    options.fetch_opts.depth = address->is_remote && !address->ref;
#endif

    /* A ref that is no branch may be a tag or a commit. */
    int status = git_clone(&repository, address->url, folder, &options);
    if (address->ref && (status == GIT_ENOTFOUND || status == GIT_EINVALIDSPEC)) {
        options.checkout_branch = NULL;
        transfer->was_challenged = false;
        remove_tree(folder);
        status = git_clone(&repository, address->url, folder, &options);
        if (status == 0)
            status = check_out(repository, address->ref);
    }

    if (status < 0)
        set_error("Cannot clone %s: %s. Check the address%s.", address->url, git_reason(),
                  address->ref ? ", and the name after the #" : "");
    git_repository_free(repository);
    return status < 0 ? -1 : 0;
}

int clone_repository(const struct address *address, const char *folder, struct job *job)
{
    struct transfer transfer = {address, job, false};
    bool is_web = starts_with(address->url, "http") || starts_with(address->url, "git://");
    bool has_git = has_program("git");

    job_progress(job, PROGRESS_UNKNOWN, "Cloning %s", address->name);
    if (address->is_remote && !is_web && !has_git)
        return fail(
            "Cloning over SSH needs the git program. Install git, or use an https address.");

    /* A local repository may have a format that only git reads. */
    if (!address->is_remote || !has_git) {
        int status = clone_with_library(&transfer, folder);

        if (status == 0 || !has_git || job_cancelled(job))
            return status;
        remove_tree(folder);
    }
    return git_program_clone(address, folder, job);
}

int update_repository(const struct address *address, const char *folder, struct job *job)
{
    git_repository *repository = open_work_tree(folder);
    bool is_pinned = repository && git_repository_head_detached(repository) == 1;

    git_repository_free(repository);
    if (is_pinned)
        return 0;
    if (!has_program("git"))
        return fail("Updating a clone needs the git program. Install git, or delete %s.", folder);
    return git_program_pull(address, folder, job);
}
