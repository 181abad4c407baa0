/* They are kept in the cache as {path: [location, host]}, with the host's path or "". */
#include "packages.h"

#include "core/system/json.h"
#include "core/system/paths.h"
#include "walk.h"

enum {
    SIZE_LIMIT = 1 << 20
};

static char *cache_path(const struct workspace *workspace)
{
    return user_path_for(PLACE_CACHE, "packages", workspace->name, workspace->identity, ".json");
}

static json_t *load_known(const struct workspace *workspace)
{
    char *path = cache_path(workspace);
    json_t *known = NULL;

    if (json_load_limited(&known, path, SIZE_LIMIT) < 0 || !json_is_object(known)) {
        json_decref(known);
        known = json_object();
    }
    free(path);
    return known;
}

static struct source_file *find_listed(const struct workspace *workspace, const char *path)
{
    for (size_t i = 0; i < workspace->own_count; i++)
        if (same_text(workspace->all_files.items[i].path, path))
            return &workspace->all_files.items[i];
    return NULL;
}

/* A script beside the code that is open is the user's to open, and no package. */
static bool is_in_package(const struct workspace *workspace, const char *path, const char *location)
{
    char *root = path_absolute(workspace->root);
    bool is_outside = !path_within(location, root);

    free(root);
    return !workspace_find_own(workspace, location) && !find_listed(workspace, path) &&
           (is_installed(location) || (is_outside && strchr(path, '/')));
}

/* The nearest caller. The user's program may not import the evaluator, so that comes last. */
static const struct source_file *choose_host(const struct workspace *workspace,
                                             const json_t *callers, const struct source_file *ran)
{
    const struct source_file *host = NULL;
    const json_t *caller = NULL;
    size_t i = 0;

    json_array_foreach (callers, i, caller) {
        char *location = json_read_path(caller);
        const struct source_file *file = workspace_find_own(workspace, location);

        free(location);
        if (file && !file->is_evaluator && !file->problem)
            return file;
        host = host ? host : file;
    }
    return ran ? ran : host;
}

bool remember_package_files(const struct workspace *workspace, json_t *files,
                            const struct source_file *ran)
{
    char *cache = cache_path(workspace);
    json_t *known = load_known(workspace);
    const char *path = NULL;
    json_t *entry = NULL;
    bool has_news = false;

    json_object_foreach (files, path, entry) {
        json_t *spelling = json_object_get(entry, "location");
        char *location = json_read_path(spelling);
        const struct source_file *open = workspace_find(workspace, path);
        const struct source_file *host =
            choose_host(workspace, json_object_get(entry, "callers"), ran);

        /* A host that holds the swaps already stays their host. */
        bool is_same = open && same_text(open->location, location) &&
                       (open->host == host || (open->host && open->host->scan.installed.count));
        if (!is_same && is_in_package(workspace, path, location)) {
            const char *name = host ? host->path : "";

            json_object_set_new(known, path, json_pack("[O, o]", spelling, json_path(name)));
            has_news = true;
        }
        free(location);
    }

    has_news = has_news && json_store(cache, json_incref(known)) == 0;
    json_decref(known);
    free(cache);
    return has_news;
}

void list_package_files(struct workspace *workspace)
{
    json_t *known = load_known(workspace);
    const char *key = NULL;
    json_t *entry = NULL;
    text_list paths = {0};

    json_object_foreach (known, key, entry)
        list_push(&paths, copy_text(key));
    list_sort(&paths, compare_texts);

    each_item (path, &paths) {
        char *location = json_read_path(json_array_get(json_object_get(known, *path), 0));

        if (is_file(location) && !find_listed(workspace, *path))
            list_push(&workspace->all_files, (struct source_file){.path = copy_text(*path),
                                                                  .location = copy_text(location),
                                                                  .is_package = true});
        free(location);
    }

    /* The list has stopped growing, so its items may be pointed at. */
    for (size_t i = workspace->own_count; i < workspace->all_files.count; i++) {
        struct source_file *file = &workspace->all_files.items[i];
        char *host = json_read_path(json_array_get(json_object_get(known, file->path), 1));

        file->host = find_listed(workspace, host);
        free(host);
    }
    text_list_free(&paths);
    json_decref(known);
}

char *installed_text(struct site_ref ref)
{
    struct buffer text = {0};
    text_list words = {0};

    split_text(&words, site_text(ref), " \t\r\n\f");
    each_item (word, &words)
        buffer_format(&text, "%s%s", text.length ? " " : "", *word);
    text_list_free(&words);
    return buffer_take(&text);
}

static bool same_but_for_spaces(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " \t\r\n\f");
        b += strspn(b, " \t\r\n\f");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

uint32_t installed_repeat(struct site_ref ref)
{
    uint32_t count = 0;

    for (const struct site *site = ref.file->scan.sites.items; site < ref.site; site++)
        count += site->scope == ref.site->scope && site->kind == ref.site->kind &&
                 same_but_for_spaces(site_text((struct site_ref){ref.file, site}), site_text(ref));
    return count;
}

/* The ordinal is left out, as the package's next version may have more sites. */
struct site *find_installed(const struct source_file *file, const struct scan *host,
                            const struct written_installed *entry)
{
    const char *wanted = scan_string(host, entry->id);

    each_item (site, &file->scan.sites) {
        struct site_ref ref = {file, site};
        char *id = site_id(ref);

        strrchr(id, ':')[1] = '\0';
        bool is_named = starts_with(wanted, id) &&
                        same_but_for_spaces(site_text(ref), scan_string(host, entry->text)) &&
                        installed_repeat(ref) == entry->repeat;
        free(id);
        if (is_named)
            return site;
    }
    return NULL;
}

static void take_swap(struct scan *scan, struct site *site, const struct scan *host,
                      const struct written_installed *entry)
{
    const char *recipe = scan_string(host, entry->recipe);
    layer_rule_list rules = {0};

    site->recipe = (uint32_t)scan->strings.length;
    buffer_add(&scan->strings, recipe, strlen(recipe) + 1);
    scan_rules(&rules, host, entry->rules);
    site->rules = scan_add_rules(scan, &rules);
    free(rules.items);
}

void settle_package_file(struct source_file *file, const struct workspace *workspace)
{
    const struct source_file *writer = NULL;

    each_item (site, &file->scan.sites) {
        if (!site->obstacle && (site->is_eager || site->kind == KIND_FUSION || site->recipe)) {
            site->obstacle = OBSTACLE_INSTALLED;
            site->status = STATUS_BLOCKED;
        }
    }

    for (size_t i = 0; i < workspace->own_count && !writer; i++) {
        const struct source_file *host = &workspace->all_files.items[i];

        each_item (entry, &host->scan.installed) {
            struct site *site = find_installed(file, &host->scan, entry);

            if (site && !site->obstacle) {
                take_swap(&file->scan, site, &host->scan, entry);
                writer = host;
            }
        }
    }
    file->host = writer ? writer : file->host;
}
