#include "fetch.h"

#include "core/system/files.h"
#include "core/system/git.h"
#include "core/system/paths.h"
#include "keep.h"
#include "rewrite/rewrite.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Changes whenever the thing that the address stands for is known to be another. */
static char *cache_key(const struct address *address)
{
    struct stat status = {0};

    if (address->type == ADDRESS_GIT)
        return format_text("%s#%s", address->url, address->ref ? address->ref : "");
    if (address->is_remote)
        return format_text("%s", address->secret_url);

    stat(address->url, &status);
    return format_text("%s %lld %lld.%ld", address->url, (long long)status.st_size,
                       (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

static int fill(const char *folder, const char *scratch, const struct address *address,
                struct job *job)
{
    if (address->type == ADDRESS_GIT)
        return clone_repository(address, folder, job);
    if (!address->is_remote)
        return unpack(address->url, folder, job);

    bool is_source = address->type == ADDRESS_SOURCE;
    char *path =
        is_source ? path_join(folder, address->name) : path_join(scratch, path_name(address->url));
    int status = is_source ? make_folders(folder) : 0;

    if (status == 0)
        status = download(address, path, job);
    if (status == 0 && !is_source)
        status = unpack(path, folder, job);
    free(path);
    return status;
}

/* Builds in a scratch folder, so that `home` appears whole or not at all. */
static int fetch_anew(const char *home, const struct address *address, struct job *job)
{
    char *scratch = NULL;

    if (make_scratch_folder(&scratch) < 0)
        return -1;

    char *folder = path_join(scratch, "new");
    int status = fill(folder, scratch, address, job);

    /* The user may have edited the earlier download, so it is set aside. */
    if (status == 0 && is_folder(home)) {
        char *earlier = format_text("%s.earlier", home);

        remove_tree(earlier);
        rename(home, earlier);
        free(earlier);
    }
    if (status == 0)
        status = publish_folder(folder, home);

    remove_tree(scratch);
    free(folder);
    free(scratch);
    return status;
}

/* Archives usually wrap everything in one folder, and a single file is opened as itself. */
static char *entry_point(const char *home, const struct address *address)
{
    text_list names = {0};

    list_folder(&names, home);
    bool is_wrapped = address->type != ADDRESS_GIT && names.count == 1;
    char *path = path_join(home, is_wrapped ? names.items[0] : "");

    if (address->type == ADDRESS_SOURCE)
        replace_text(&path, path_join(home, address->name));
    else if (!is_folder(path))
        replace_text(&path, copy_text(home));

    text_list_free(&names);
    replace_text(&path, path_absolute(path));
    return path;
}

/* Puts the link to a kept tree back, where the cache has been deleted. */
static int restore_link(const char *home, const char *kept)
{
    if (make_parent_folders(home) < 0)
        return -1;
    if (symlink(kept, home) < 0 && !is_folder(home))
        return fail("Cannot make %s. Set XDG_CACHE_HOME to a writable folder.", home);
    return 0;
}

/* A download that holds the user's work is never replaced. */
static int bring_up_to_date(const char *home, const struct address *address, struct job *job)
{
    if (address->type == ADDRESS_GIT)
        return update_repository(address, home, job);
    if (!address->is_remote)
        return 0;
    if (!is_kept(home))
        return fetch_anew(home, address, job);

    return fail("The earlier download holds your changes, so it was not updated. Move %s away, and "
                "try again.",
                home);
}

int fetch(char **out, const struct address *address, bool update, struct job *job)
{
    bool is_git = address->type == ADDRESS_GIT;
    char *key = cache_key(address);
    char *home =
        user_path_for(PLACE_CACHE, is_git ? "clones" : "downloads", address->name, key, "");
    char *kept = kept_path(home);
    int status = is_folder(kept) ? restore_link(home, kept) : 0;

    if (is_folder(kept))
        replace_text(&home, copy_text(kept));
    if (status == 0 && !is_folder(home)) {
        unlink(home); /* a link to a kept tree that the user has deleted */
        status = fetch_anew(home, address, job);
    } else if (status == 0 && update) {
        status = bring_up_to_date(home, address, job);
    }

    /* The user may have made a branch by hand, or with an earlier release. */
    if (status == 0 && is_git && has_new_branch(home))
        keep_fetched(home);

    if (status == 0)
        *out = entry_point(home, address);
    else if (job_check(job) == 0)
        address_scrub_error(address);

    free(kept);
    free(home);
    free(key);
    return status;
}

int fetch_demo(char **out)
{
    struct buffer model = {0};
    char *path = python_package_root();

    replace_text(&path, path_join(path, "fp8swap/worker/demo/model.py"));
    int status = read_file(&model, path, SOURCE_SIZE_LIMIT);

    char *folder = user_path_for(PLACE_CACHE, "demo", "model", buffer_text(&model), "");
    replace_text(&path, path_join(folder, "model.py"));
    if (status == 0 && !is_file(path))
        status = store_file(path, &model);
    if (status == 0)
        *out = path_absolute(folder);

    buffer_free(&model);
    free(folder);
    free(path);
    return status;
}
