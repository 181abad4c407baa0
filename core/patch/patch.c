#include "patch.h"

#include "applying.h"
#include "core/parallel.h"
#include "core/system/files.h"
#include "core/system/git.h"
#include "core/system/paths.h"
#include "core/workspace/walk.h"
#include "layout.h"
#include "rewrite/diff.h"

static const struct source_file plan_file = {.path = TREE_PLAN};

struct task {
    struct file_choice wanted;
    char *error;
};

struct builder {
    struct patch *patch;
    const struct patch *earlier;
    LIST(struct task) tasks; /* one for each change to a source file */
    char *folder;
    text_list own_modules;
};

static int add_diff(struct change *change, const struct workspace *workspace)
{
    change->before_hash = hash_bytes(change->before.data, change->before.length);
    change->after_hash = hash_bytes(change->after.data, change->after.length);
    return diff_file(&change->diff, change->path, change->is_new ? NULL : &change->before,
                     change->is_deleted ? NULL : &change->after, !workspace->is_ignored);
}

static int build_change(struct change *change, const struct builder *builder,
                        const struct file_choice *wanted)
{
    struct module *module = NULL;
    struct choice choice = wanted->choice;
    int status = workspace_read(&change->before, change->file);

    choice.installed = wanted->changes_installed ? &wanted->installed : NULL;
    choice.layout = read_layout(change->file, builder->folder);
    choice.layout.own_modules = &builder->own_modules;

    if (status == 0 && (module_analyse(&module, &change->before) < 0 ||
                        module_rewrite(&change->after, module, &choice) < 0 ||
                        add_diff(change, builder->patch->workspace) < 0))
        status = fail("Cannot patch %s: %s.", change->file->path, last_error());

    module_free(module);
    return status;
}

static uint64_t signature_of(const struct file_choice *wanted)
{
    const struct choice *choice = &wanted->choice;
    struct buffer text = {0};

    buffer_format(&text, "%ld %u %d",
                  choice->style == STYLE_MPEMU ? (long)choice->first_wrapper : -1,
                  choice->applies_at.number, choice->drops_apply);
    for (size_t i = 0; i < wanted->recipes.count; i++) {
        buffer_format(&text, "%c%s", '\0', choice->recipes[i] ? choice->recipes[i] : "");
        each_item (rule, &choice->rules[i])
            buffer_format(&text, "\n%d %s %s", rule->ignore_case, rule->recipe, rule->glob);
        each_row (keyword, choice->rules[i].keywords)
            buffer_format(&text, "\n%s", *keyword ? *keyword : "");
    }

    uint64_t signature = hash_bytes(text.data, text.length);
    buffer_free(&text);
    return signature;
}

static bool reuse_change(struct change *change, const struct patch *earlier)
{
    each_item (old, &earlier->changes) {
        if (old->file == change->file && old->signature == change->signature) {
            buffer_add(&change->before, old->before.data, old->before.length);
            buffer_add(&change->after, old->after.data, old->after.length);
            buffer_add(&change->diff, old->diff.data, old->diff.length);
            change->before_hash = old->before_hash;
            change->after_hash = old->after_hash;
            return true;
        }
    }
    return false;
}

static void run_task(void *context, size_t index)
{
    struct builder *builder = context;
    struct task *task = &builder->tasks.items[index];
    struct change *change = &builder->patch->changes.items[index];

    change->signature = signature_of(&task->wanted);
    if (builder->earlier && reuse_change(change, builder->earlier))
        return;
    if (build_change(change, builder, &task->wanted) < 0)
        task->error = copy_text(last_error());
}

/* mpemu wrappers are numbered across all files, since a subclass inherits its base's. */
static uint32_t first_free_wrapper(const struct workspace *workspace)
{
    uint32_t first = 0;

    each_item (file, &workspace->files)
        first = MAX(first, file->scan.wrapper_count);
    return first;
}

/* `applier` is the file that gets the lines of the apply style, or NULL. */
static void list_tasks(struct builder *builder, const struct selection *selection,
                       const struct source_file *applier, struct build_line line)
{
    struct patch *patch = builder->patch;
    const struct workspace *workspace = selection->workspace;
    uint32_t first_wrapper = first_free_wrapper(workspace);

    for (size_t i = 0; i < MIN(workspace->own_count, workspace->files.count); i++) {
        const struct source_file *file = &workspace->files.items[i];
        struct task task = {0};

        choose_for_file(&task.wanted, selection, file);
        if (!task.wanted.difference_count && !task.wanted.choice.drops_apply && file != applier) {
            file_choice_free(&task.wanted);
            continue;
        }

        task.wanted.choice.applies_at = file == applier ? line : (struct build_line){0};
        task.wanted.choice.first_wrapper = first_wrapper + (uint32_t)patch->site_count;
        patch->site_count += task.wanted.difference_count;
        list_push(&patch->changes,
                  (struct change){.file = file,
                                  .path = path_join(workspace->patch_prefix, file->path),
                                  .location = path_absolute(file->location)});
        list_push(&builder->tasks, task);
    }
}

static int run_tasks(struct builder *builder, struct job *job)
{
    for_each_in_parallel(builder->tasks.count, run_task, builder, job, "Patching");

    int status = job_check(job);
    each_item (task, &builder->tasks)
        if (task->error && status == 0)
            status = fail("%s", task->error);
    return status;
}

static void change_free(struct change *change)
{
    buffer_free(&change->before);
    buffer_free(&change->after);
    buffer_free(&change->diff);
    free(change->path);
    free(change->location);
}

/* With no site for it, the plan is deleted. */
static int change_plan(struct builder *builder, const struct selection *selection, size_t count)
{
    struct change change = {.file = &plan_file, .path = copy_text(TREE_PLAN), .is_deleted = !count};

    change.location = path_join(builder->folder, TREE_PLAN);
    replace_text(&change.location, path_absolute(change.location));
    change.is_new = !is_file(change.location);

    int status = change.is_new ? 0 : read_file(&change.before, change.location, SOURCE_SIZE_LIMIT);
    if (status == 0 && count)
        status = write_tree_plan(&change.after, selection);
    if (status < 0 || buffer_equals(&change.before, &change.after)) {
        change_free(&change);
        return status;
    }

    builder->patch->site_count += count;
    list_push(&builder->patch->changes, change);
    return add_diff(list_last(&builder->patch->changes), selection->workspace);
}

int patch_build(struct patch *out, const struct selection *selection, const struct patch *earlier,
                struct job *job)
{
    const struct workspace *workspace = selection->workspace;
    struct builder builder = {.patch = out, .earlier = earlier, .folder = patch_folder(workspace)};
    const struct source_file *applier = NULL;
    struct build_line line = {0};
    size_t planned = 0;
    bool drops_plan = false;

    *out = (struct patch){.workspace = workspace};
    for (size_t site = 0; selection->style == STYLE_APPLY && site < workspace->site_count; site++)
        planned += goes_in_plan(selection, site);
    each_item (file, &workspace->files)
        drops_plan |= selection->reverts_all && file->scan.applies_plan;

    git_ready();
    list_own_modules(&builder.own_modules, workspace);
    int status = planned ? find_build_line(&applier, &line, selection) : 0;
    if (status == 0) {
        list_tasks(&builder, selection, applier, line);
        status = run_tasks(&builder, job);
    }
    if (status == 0 && (planned || drops_plan))
        status = change_plan(&builder, selection, planned);

    each_item (task, &builder.tasks) {
        free(task->error);
        file_choice_free(&task->wanted);
    }
    text_list_free(&builder.own_modules);
    free(builder.tasks.items);
    free(builder.folder);
    return status;
}

int patch_of_configuration(struct patch *out, const struct workspace *workspace,
                           const struct buffer *source)
{
    static const struct source_file file = {.path = TORCHAO_FILE};
    struct change change = {.file = &file, .path = copy_text(file.path), .is_new = true};

    *out = (struct patch){.workspace = workspace};
    buffer_add(&change.after, source->data, source->length);
    list_push(&out->changes, change);
    git_ready();
    return add_diff(out->changes.items, workspace);
}

void patch_free(struct patch *patch)
{
    each_item (change, &patch->changes)
        change_free(change);
    free(patch->changes.items);
    buffer_free(&patch->values);
    *patch = (struct patch){0};
}

void patch_text(struct buffer *out, const struct patch *patch)
{
    each_item (change, &patch->changes)
        buffer_add(out, change->diff.data, change->diff.length);
}

char *patch_folder(const struct workspace *workspace)
{
    size_t prefix = strlen(workspace->patch_prefix);
    size_t length = strlen(workspace->root) - (prefix ? prefix + 1 : 0);

    return copy_bytes(workspace->root, MAX(length, 1));
}

char *calibration_in_tree(const struct workspace *workspace)
{
    char *folder = patch_folder(workspace);

    replace_text(&folder, path_join(folder, TREE_CALIBRATION));
    return folder;
}

bool patch_touches_installed(const struct patch *patch)
{
    each_item (change, &patch->changes)
        if (is_installed(change->location))
            return true;
    return false;
}

const struct change *patch_plan(const struct patch *patch)
{
    bool has_plan = patch->changes.count && list_last(&patch->changes)->file == &plan_file;

    return has_plan ? list_last(&patch->changes) : NULL;
}

bool patch_touches_generated(const struct patch *patch)
{
    each_item (change, &patch->changes)
        if (change->file->scan.generated)
            return true;
    return false;
}

int patch_save(const struct patch *patch, const char *path)
{
    struct buffer text = {0};

    patch_text(&text, patch);
    int status = write_file(path, &text);
    buffer_free(&text);
    return status;
}
