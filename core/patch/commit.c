/* Keeps a patch as a commit on a new branch, made from objects alone. */
#include "patch.h"

#include "base/text.h"
#include "core/fetch/keep.h"
#include "core/system/git.h"

#include <git2/sys/repository.h>

struct committer {
    git_repository *repository;
    git_signature *author;
    git_commit *head;
    git_tree *head_tree;
    git_tree *tree;
    git_commit *commit;
    git_reference *branch;
    LIST(git_tree_update) updates;
};

static int git_failed(void)
{
    return fail("libgit2 could not make the commit: %s.", git_reason());
}

/* Goes through git's filters for that path, so that CRLF is stored as the repository wants it. */
static int add_blob(git_oid *out, git_repository *repository, const char *path,
                    const struct buffer *bytes)
{
    git_writestream *stream = NULL;

    if (git_blob_create_from_stream(&stream, repository, path) < 0)
        return git_failed();

    if (stream->write(stream, buffer_text(bytes), bytes->length) < 0) {
        stream->free(stream);
        return git_failed();
    }
    return git_blob_create_from_stream_commit(out, stream) < 0 ? git_failed() : 0;
}

static int add_update(struct committer *committer, const struct change *change)
{
    const char *path = change->path;
    git_tree_update update = {.action = GIT_TREE_UPDATE_UPSERT, .path = path};
    git_tree_entry *entry = NULL;
    git_oid before;

    int status = add_blob(&before, committer->repository, path, &change->before);
    if (status == 0 && git_tree_entry_bypath(&entry, committer->head_tree, path) < 0)
        status = fail("%s is not in the last commit. Commit it, or open its own repository if it "
                      "lies in a submodule, or save the patch as a file.",
                      path);
    if (status == 0 && !git_oid_equal(&before, git_tree_entry_id(entry)))
        status = fail("%s differs from the last commit, and the branch would take those changes "
                      "along. Commit or stash them, or save the patch as a file.",
                      path);

    if (status == 0) {
        update.filemode = git_tree_entry_filemode(entry);
        status = add_blob(&update.id, committer->repository, path, &change->after);
    }

    list_push(&committer->updates, update);
    git_tree_entry_free(entry);
    return status;
}

/* One of our own, which takes the place of any that is there. */
static int add_file(struct committer *committer, const char *path, const struct buffer *bytes)
{
    git_tree_update update = {
        .action = GIT_TREE_UPDATE_UPSERT, .filemode = GIT_FILEMODE_BLOB, .path = path};
    int made =
        git_blob_create_from_buffer(&update.id, committer->repository, bytes->data, bytes->length);

    list_push(&committer->updates, update);
    return made < 0 ? git_failed() : 0;
}

static int check_branch(git_repository *repository, const char *name)
{
    git_reference *existing = NULL;
    int found = git_branch_lookup(&existing, repository, name, GIT_BRANCH_LOCAL);

    git_reference_free(existing);
    if (found == 0)
        return fail("The branch %s exists already. Choose another name.", name);
    if (found == GIT_EINVALIDSPEC || name[0] == '-' || same_text(name, "HEAD"))
        return fail("'%s' is not a valid name for a branch.", name);
    return 0;
}

static int open_repository(git_repository **out, const struct workspace *workspace)
{
    char *top = workspace->is_ignored ? NULL : work_tree_around(workspace->root);
    git_index *index = NULL;

    if (!top)
        return fail("%s is not in a git repository. Save the patch as a file instead.",
                    workspace->root);

    *out = open_work_tree(top);
    free(top);
    if (!*out)
        return fail("libgit2 cannot open this repository: %s. Save the patch as a file instead.",
                    git_reason());

    /* The filters look for attributes in the index too, and fail on a split or sparse one. */
    if (git_repository_index(&index, *out) < 0 && git_index_new(&index) == 0)
        git_repository_set_index(*out, index);
    git_index_free(index);
    return 0;
}

/* As in git, each variable overrides its own setting. */
static const char *identity(const git_config *config, const char *variable, const char *key)
{
    const char *value = getenv(variable);

    if (!value && config)
        git_config_get_string(&value, config, key);
    return value;
}

static int sign(struct committer *committer)
{
    git_config *config = NULL;

    git_repository_config_snapshot(&config, committer->repository);
    const char *name = identity(config, "GIT_AUTHOR_NAME", "user.name");
    const char *email = identity(config, "GIT_AUTHOR_EMAIL", "user.email");
    int status = name && email ? git_signature_now(&committer->author, name, email) : -1;

    git_config_free(config);
    if (status < 0)
        return fail("git does not know who you are. Set user.name and user.email with `git config "
                    "--global`.");
    return 0;
}

static int begin(struct committer *committer, const struct workspace *workspace, const char *branch)
{
    git_oid head;

    if (open_repository(&committer->repository, workspace) < 0 ||
        check_branch(committer->repository, branch) < 0 || sign(committer) < 0)
        return -1;

    if (git_reference_name_to_id(&head, committer->repository, "HEAD") < 0)
        return fail("The repository has no commit yet. Commit your files first.");
    if (git_commit_lookup(&committer->head, committer->repository, &head) < 0 ||
        git_commit_tree(&committer->head_tree, committer->head) < 0)
        return git_failed();
    return 0;
}

static int conclude(struct committer *committer, const char *branch, const char *message)
{
    git_repository *repository = committer->repository;
    git_oid tree;
    git_oid commit;

    if (git_tree_create_updated(&tree, repository, committer->head_tree, committer->updates.count,
                                committer->updates.items) < 0 ||
        git_tree_lookup(&committer->tree, repository, &tree) < 0 ||
        git_commit_create_v(&commit, repository, NULL, committer->author, committer->author, NULL,
                            message, committer->tree, 1, committer->head) < 0 ||
        git_commit_lookup(&committer->commit, repository, &commit) < 0 ||
        git_branch_create(&committer->branch, repository, branch, committer->commit, false) < 0)
        return git_failed();
    return 0;
}

static void release(struct committer *committer)
{
    free(committer->updates.items);
    git_reference_free(committer->branch);
    git_commit_free(committer->commit);
    git_tree_free(committer->tree);
    git_tree_free(committer->head_tree);
    git_commit_free(committer->head);
    git_signature_free(committer->author);
    git_repository_free(committer->repository);
}

int check_can_commit(const struct workspace *workspace, const char *branch)
{
    struct committer committer = {0};
    int status = begin(&committer, workspace, branch);

    release(&committer);
    return status;
}

int patch_commit(const struct patch *patch, const char *branch, const char *details)
{
    struct committer committer = {0};
    char *message = format_text("Change FP8 emulation at %zu site%s\n\n%s\nMade with fp8swap.\n",
                                patch->site_count, plural(patch->site_count), details);
    int status = keep_fetched(patch->workspace->root);

    if (status == 0)
        status = begin(&committer, patch->workspace, branch);
    each_item (change, &patch->changes)
        if (status == 0)
            status = change == patch_plan(patch)
                         ? add_file(&committer, change->path, &change->after)
                         : add_update(&committer, change);
    if (status == 0 && patch->values.length)
        status = add_file(&committer, TREE_CALIBRATION, &patch->values);
    if (status == 0)
        status = conclude(&committer, branch, message);

    release(&committer);
    free(message);
    return status;
}
