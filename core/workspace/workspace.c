#include "workspace.h"

#include "core/system/files.h"
#include "core/system/paths.h"

void open_request_free(struct open_request *request)
{
    text_list_free(&request->targets);
    replace_text(&request->evaluator, NULL);
}

struct workspace *workspace_new(const struct open_request *request)
{
    struct workspace *workspace = allocate(1, sizeof *workspace);

    workspace->request = *request;
    workspace->request.evaluator = copy_text(request->evaluator);
    workspace->request.targets = text_list_copy(&request->targets);
    workspace->request.settings = workspace->settings = eval_settings_copy(request->settings);
    return workspace;
}

void workspace_free(struct workspace *workspace)
{
    if (!workspace)
        return;

    each_item (file, &workspace->all_files) {
        free(file->path);
        free(file->location);
        free(file->problem);
        scan_free(&file->scan);
    }
    open_request_free(&workspace->request);
    text_list_free(&workspace->notices);
    eval_settings_free(workspace->settings);
    free(workspace->all_files.items);
    free(workspace->root);
    free(workspace->name);
    free(workspace->branch);
    free(workspace->patch_prefix);
    free(workspace->identity);
    free(workspace);
}

bool workspace_catch_up(struct workspace *workspace)
{
    size_t before = workspace->files.count;

    if (!workspace->is_listed)
        return false;

    while (workspace->files.count < workspace->all_files.count) {
        struct source_file *file = &workspace->files.items[workspace->files.count];
        if (!file->is_scanned)
            break;

        file->first_site = workspace->site_count;
        workspace->site_count += file->scan.sites.count;
        workspace->files.count++;
    }
    return workspace->files.count > before;
}

static int compare_path(const void *path, const void *file)
{
    return strcmp(path, ((const struct source_file *)file)->path);
}

const struct source_file *workspace_find(const struct workspace *workspace, const char *path)
{
    size_t own_count = MIN(workspace->files.count, workspace->own_count);

    for (size_t i = own_count; i < workspace->files.count; i++)
        if (same_text(workspace->files.items[i].path, path))
            return &workspace->files.items[i];
    return own_count ? bsearch(path, workspace->files.items, own_count,
                               sizeof *workspace->files.items, compare_path)
                     : NULL;
}

const struct source_file *workspace_find_own(const struct workspace *workspace,
                                             const char *location)
{
    char *root = path_absolute(workspace->root);
    const char *path = path_within(location, root);
    const struct source_file *file = path ? workspace_find(workspace, path) : NULL;

    free(root);
    return file && !file->is_package ? file : NULL;
}

struct site_ref workspace_site(const struct workspace *workspace, size_t number)
{
    size_t low = 0;
    size_t high = workspace->files.count;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (workspace->files.items[middle].first_site <= number)
            low = middle;
        else
            high = middle;
    }

    const struct source_file *file = &workspace->files.items[low];
    return (struct site_ref){file, &file->scan.sites.items[number - file->first_site]};
}

bool workspace_is_stale(const struct workspace *workspace)
{
    each_item (file, &workspace->files)
        if (!same_stamp(stamp_of(file->location), file->stamp))
            return true;
    return false;
}

void workspace_problems(text_list *out, const struct workspace *workspace)
{
    text_list_add_all(out, &workspace->notices);
    each_item (file, &workspace->files) {
        if (file->problem)
            list_push(out, format_text("%s was skipped: %s", file->path, file->problem));
        else if (file->scan.error_line)
            list_push(out, format_text(
                               "%s:%u has a syntax error, or syntax that the parser does not know. "
                               "Only the statements that parsed can be swapped.",
                               file->path, file->scan.error_line));
    }
}

int workspace_read(struct buffer *out, const struct source_file *file)
{
    int status = read_file(out, file->location, SOURCE_SIZE_LIMIT);

    if (status == 0 && hash_bytes(out->data, out->length) != file->hash)
        status = fail_as(ERROR_STALE, "%s has changed since it was scanned. Scan it again first.",
                         file->path);
    return status;
}
