/* Opens a workspace: settles its root, lists its files, and scans those that the index lacks. */
#include "imports.h"
#include "index.h"
#include "packages.h"
#include "walk.h"

#include "core/fetch/fetch.h"
#include "core/fetch/keep.h"
#include "core/parallel.h"
#include "core/system/files.h"
#include "core/system/git.h"
#include "core/system/paths.h"
#include "core/system/replace.h"

static int check_local(const char *path, const char *target)
{
    if (is_folder(path) || (is_file(path) && ends_with(path, ".py")))
        return 0;
    if (is_file(path))
        return fail(
            "%s is not a .py file, an archive or a wheel. Name one of those, a folder or a URL.",
            target);
    return fail("There is no folder or file %s. Check the path, or give a git URL.", target);
}

static int locate(text_list *paths, struct workspace *workspace, const char *target,
                  struct job *job)
{
    struct address address;
    char *path = NULL;
    int status = 0;

    address_parse(&address, target);
    if (address.type == ADDRESS_LOCAL) {
        status = check_local(address.url, target);
        path = copy_text(address.url);
    } else if (workspace->request.targets.count > 1) {
        status = fail("%s must be the only target, as it is a tree of its own.", address.url);
    } else {
        status = fetch(&path, &address, workspace->request.update, job);
    }

    if (path)
        list_push(paths, path);
    if (workspace->request.targets.count == 1)
        workspace->name = copy_text(address.name);
    address_free(&address);
    return status;
}

static int locate_all(text_list *paths, struct workspace *workspace, struct job *job)
{
    char *demo = NULL;

    each_item (target, &workspace->request.targets)
        if (locate(paths, workspace, *target, job) < 0)
            return -1;
    if (paths->count)
        return 0;

    if (fetch_demo(&demo) < 0)
        return -1;
    list_push(paths, demo);
    workspace->name = copy_text("demo");
    return 0;
}

/* The deepest folder that holds `root`, which it replaces, and all of the paths. */
static void widen_root(char **root, const text_list *paths)
{
    each_item (path, paths) {
        if (!*root)
            *root = is_folder(*path) ? copy_text(*path) : path_parent(*path);
        while (!path_within(*path, *root))
            replace_text(root, path_parent(*root));
    }
}

/* git applies a patch only if its paths start at the top, whether libgit2 reads that or not. */
static void find_repository(struct workspace *workspace)
{
    char *top = work_tree_around(workspace->root);
    git_repository *repository = top ? open_work_tree(top) : NULL;
    const char *prefix = top ? path_within(workspace->root, top) : "";
    git_reference *head = NULL;

    workspace->is_ignored = *prefix && (repository ? is_ignored_by_git(repository, prefix, true)
                                                   : is_installed(workspace->root));
    workspace->patch_prefix = copy_text(workspace->is_ignored ? "" : prefix);

    if (repository && !workspace->is_ignored && git_repository_head(&head, repository) == 0)
        workspace->branch = git_reference_is_branch(head)
                                ? copy_text(git_reference_shorthand(head))
                                : copy_bytes(git_oid_tostr_s(git_reference_target(head)), 7);

    git_reference_free(head);
    git_repository_free(repository);
    free(top);
}

static int compare_found(const void *a, const void *b)
{
    return strcmp(((const struct found_file *)a)->path, ((const struct found_file *)b)->path);
}

static void adopt_files(struct workspace *workspace, found_list *found)
{
    char *evaluator =
        workspace->request.evaluator ? path_absolute(workspace->request.evaluator) : NULL;

    list_sort(found, compare_found);
    each_item (item, found) {
        if (item > found->items && same_text(item->path, item[-1].path))
            continue;

        list_push(&workspace->all_files,
                  (struct source_file){.path = copy_text(path_within(item->path, workspace->root)),
                                       .location = copy_text(item->path),
                                       .problem = copy_text(item->problem),
                                       .is_evaluator = same_text(item->path, evaluator)});
    }
    free(evaluator);
}

static int list_files(struct workspace *workspace, struct job *job)
{
    text_list paths = {0};
    text_list imported = {0};
    found_list found = {0};
    struct buffer identity = {0};
    int status = locate_all(&paths, workspace, job);

    if (status == 0)
        recover_replacements(&workspace->notices);
    each_item (path, &paths) {
        char *lasting = path_before_keeping(*path);

        buffer_format(&identity, "%s\n", lasting);
        free(lasting);
        if (status == 0)
            status = walk(&found, *path, job);
    }

    if (status == 0) {
        widen_root(&workspace->root, &paths);
        if (workspace->request.follow_imports)
            follow_imports(&imported, &found, job);
        widen_root(&workspace->root, &imported);

        adopt_files(workspace, &found);
        find_repository(workspace);
        workspace->identity = buffer_take(&identity);
        if (!workspace->name)
            workspace->name = copy_text(path_name(workspace->root));
        workspace->own_count = workspace->all_files.count;
        list_package_files(workspace);
    }

    buffer_free(&identity);
    found_list_free(&found);
    text_list_free(&imported);
    text_list_free(&paths);
    return status;
}

struct scanner {
    struct workspace *workspace;
    struct index *index;
    atomic_size_t parsed;
};

static void parse_file(struct source_file *file)
{
    struct buffer source = {0};

    if (file->stamp.size > SOURCE_SIZE_LIMIT)
        file->problem = format_text("it is larger than %d MiB.", SOURCE_SIZE_LIMIT >> 20);
    else if (read_file(&source, file->location, SOURCE_SIZE_LIMIT) < 0)
        file->problem = copy_text(last_error());
    else if (scan_source(&file->scan, &source) < 0)
        file->problem = format_text("%s.", last_error());

    file->hash = hash_bytes(source.data, source.length);
    buffer_free(&source);
}

static void scan_file(void *context, size_t index)
{
    struct scanner *scanner = context;
    struct source_file *file = &scanner->workspace->all_files.items[index];

    /* Stamped before it is read, so that a change in between makes it stale. */
    file->stamp = stamp_of(file->location);
    if (!file->problem && !index_restore(scanner->index, file)) {
        parse_file(file);
        scanner->parsed += !file->problem;
    }

    file->is_scanned = true;
}

/* What their sites hold depends on the other files, so they come last, and are not indexed. */
static void scan_package_files(struct workspace *workspace)
{
    for (size_t i = workspace->own_count; i < workspace->all_files.count; i++) {
        struct source_file *file = &workspace->all_files.items[i];

        file->stamp = stamp_of(file->location);
        parse_file(file);
        settle_package_file(file, workspace);
        file->is_scanned = true;
    }
}

int workspace_open(void *argument, struct job *job)
{
    struct workspace *workspace = argument;

    if (list_files(workspace, job) < 0)
        return -1;
    workspace->files.items = workspace->all_files.items;
    workspace->is_listed = true;

    struct scanner scanner = {workspace, index_load(workspace), 0};
    for_each_in_parallel(workspace->own_count, scan_file, &scanner, job, "Scanning");
    if (!job_cancelled(job))
        scan_package_files(workspace);

    if (scanner.parsed && !job_cancelled(job))
        index_save(scanner.index, workspace);
    index_free(scanner.index);
    return job_check(job);
}
