#include "imports.h"

#include "base/table.h"
#include "core/parallel.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "rewrite/rewrite.h"

struct follower {
    found_list *files;
    text_list *added;
    size_t first;       /* of the files whose imports are being read */
    text_list *imports; /* one list for each of those */
    struct table seen;
    text_list roots; /* where absolute imports are looked for */
};

static void read_imports(void *context, size_t index)
{
    struct follower *follower = context;
    struct buffer source = {0};
    struct module *module = NULL;

    if (read_file(&source, follower->files->items[follower->first + index].path,
                  SOURCE_SIZE_LIMIT) == 0 &&
        module_analyse(&module, &source) == 0)
        module_imports(&follower->imports[index], module);

    module_free(module);
    buffer_free(&source);
}

static void offer(struct follower *follower, const char *stem, const char *suffix)
{
    char *path = format_text("%s%s", stem, suffix);

    if (is_file(path)) {
        replace_text(&path, path_absolute(path));

        if (!is_installed(path) &&
            table_find(&follower->seen, path, strlen(path)) == TABLE_ABSENT) {
            table_add(&follower->seen, path, strlen(path));
            list_push(follower->files, (struct found_file){copy_text(path), NULL});
            list_push(follower->added, copy_text(path));
        }
    }
    free(path);
}

/* Importing a.b.c runs a, a.b and a.b.c. */
static void resolve(struct follower *follower, const char *folder, const char *dotted)
{
    char *stem = copy_text(folder);

    while (*dotted) {
        int length = (int)strcspn(dotted, ".");

        replace_text(&stem, format_text("%s/%.*s", stem, length, dotted));
        offer(follower, stem, ".py");
        offer(follower, stem, "/__init__.py");
        dotted += length + (dotted[length] == '.');
    }
    free(stem);
}

static void follow(struct follower *follower, const char *file, const char *name)
{
    size_t dots = strspn(name, ".");
    char *folder = copy_text(file);

    for (size_t i = 0; i < dots; i++)
        replace_text(&folder, path_parent(folder));

    if (dots)
        resolve(follower, folder, name + dots);
    else
        each_item (root, &follower->roots)
            resolve(follower, *root, name);
    free(folder);
}

char *import_root(const char *folder)
{
    char *root = copy_bytes(folder, strlen(folder));

    while (folder_has(root, "__init__.py") && !same_text(root, "/"))
        replace_text(&root, path_parent(root));
    return root;
}

static void add_root(struct follower *follower, const char *file)
{
    char *folder = path_parent(file);

    replace_text(&folder, import_root(folder));
    if (text_list_has(&follower->roots, folder))
        free(folder);
    else
        list_push(&follower->roots, folder);
}

void follow_imports(text_list *added, found_list *files, struct job *job)
{
    struct follower follower = {.files = files, .added = added};

    each_item (file, files) {
        table_add(&follower.seen, file->path, strlen(file->path));
        add_root(&follower, file->path);
    }

    while (follower.first < files->count) {
        size_t count = files->count - follower.first;

        follower.imports = allocate(count, sizeof *follower.imports);
        for_each_in_parallel(count, read_imports, &follower, job, "Following imports in");

        for (size_t i = 0; i < count; i++) {
            each_item (name, &follower.imports[i])
                follow(&follower, files->items[follower.first + i].path, *name);
            text_list_free(&follower.imports[i]);
        }
        free(follower.imports);
        follower.first += count;
    }

    table_free(&follower.seen);
    text_list_free(&follower.roots);
}
