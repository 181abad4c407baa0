#include "walk.h"

#include "core/system/files.h"
#include "core/system/git.h"
#include "core/system/paths.h"

#include <sys/stat.h>

struct walker {
    const char *root;
    char *top;                  /* of the work tree, or NULL */
    git_repository *repository; /* its rules; NULL if unreadable, as it may track what they name */
    found_list *found;
    text_list folders; /* still to be read */
    text_list *roots;  /* still to be walked, each under its own rules */
};

static const char *const skipped_names[] = {
    ".git",          ".hg",           "__pycache__",       "node_modules",
    "site-packages", "dist-packages", ".ipynb_checkpoints"};

bool is_installed(const char *path)
{
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/");
}

/* A folder outside any repository can have a .gitignore too. An empty repository reads it. */
static void borrow_repository(struct walker *walker)
{
    char *path = user_path(PLACE_CACHE, "empty.git");

    git_ready();
    if (git_repository_open_bare(&walker->repository, path) < 0)
        git_repository_init(&walker->repository, path, true);

    if (walker->repository)
        git_repository_set_workdir(walker->repository, walker->root, 0);
    walker->top = copy_text(walker->root);
    free(path);
}

static void find_rules(struct walker *walker)
{
    walker->top = work_tree_around(walker->root);
    walker->repository = walker->top ? open_work_tree(walker->top) : NULL;
    if (!walker->repository)
        return;

    /* Whoever opens an ignored folder, such as an installed package, wants to see it. */
    const char *inside = path_within(walker->root, walker->top);
    if (*inside && is_ignored_by_git(walker->repository, inside, true)) {
        git_repository_free(walker->repository);
        walker->repository = NULL;
        replace_text(&walker->top, NULL);
    }
}

static bool is_ignored(const struct walker *walker, const char *path, bool is_a_folder)
{
    return walker->repository &&
           is_ignored_by_git(walker->repository, path_within(path, walker->top), is_a_folder);
}

static void add_file(found_list *found, const char *path, const char *problem)
{
    list_push(found, (struct found_file){copy_text(path), copy_text(problem)});
}

static void visit(struct walker *walker, const char *path)
{
    struct stat status;

    if (find_name(path_name(path), skipped_names, COUNT(skipped_names)) >= 0 ||
        lstat(path, &status) < 0)
        return;

    if (S_ISDIR(status.st_mode)) {
        if (!folder_has(path, "pyvenv.cfg") && !folder_has(path, "conda-meta") &&
            !is_ignored(walker, path, true))
            list_push(&walker->folders, copy_text(path));
        return;
    }
    if (!ends_with(path, ".py") || is_ignored(walker, path, false))
        return;

    char *target = S_ISLNK(status.st_mode) ? path_absolute(path) : NULL;
    if (S_ISREG(status.st_mode))
        add_file(walker->found, path, NULL);
    else if (target && !path_within(target, walker->root))
        add_file(walker->found, path,
                 "it is a link to a file outside this folder. Open that file instead.");
    free(target);
}

static int read_folder(struct walker *walker, const char *folder)
{
    text_list names = {0};

    if (list_folder(&names, folder) < 0) {
        if (same_text(folder, walker->root))
            return -1;
        add_file(walker->found, folder, last_error());
    }

    /* A repository within, such as a submodule, has rules of its own. */
    if (text_list_has(&names, ".git") && !same_text(folder, walker->root)) {
        list_push(walker->roots, copy_text(folder));
        text_list_free(&names);
        return 0;
    }

    if (!walker->top && text_list_has(&names, ".gitignore"))
        borrow_repository(walker);

    each_item (name, &names) {
        char *path = path_join(folder, *name);

        visit(walker, path);
        free(path);
    }
    text_list_free(&names);
    return 0;
}

static int walk_root(found_list *out, const char *root, text_list *roots, struct job *job)
{
    struct walker walker = {.root = root, .found = out, .roots = roots};
    int status = 0;

    find_rules(&walker);
    list_push(&walker.folders, copy_text(root));
    while (walker.folders.count && status == 0) {
        char *folder = walker.folders.items[--walker.folders.count];

        job_progress(job, PROGRESS_UNKNOWN, "Looking for Python files: %zu so far", out->count);
        status = job_check(job) < 0 ? -1 : read_folder(&walker, folder);
        free(folder);
    }

    git_repository_free(walker.repository);
    text_list_free(&walker.folders);
    free(walker.top);
    return status;
}

int walk(found_list *out, const char *path, struct job *job)
{
    text_list roots = {0};
    int status = 0;

    if (!is_folder(path)) {
        add_file(out, path, NULL);
        return 0;
    }

    list_push(&roots, copy_text(path));
    for (size_t i = 0; i < roots.count && status == 0; i++)
        status = walk_root(out, roots.items[i], &roots, job);
    text_list_free(&roots);
    return status;
}

void found_list_free(found_list *list)
{
    each_item (file, list) {
        free(file->path);
        free(file->problem);
    }
    free(list->items);
}
