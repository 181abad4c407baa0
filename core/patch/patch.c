#include "patch.h"

#include "core/parallel.h"
#include "core/system/files.h"
#include "core/system/git.h"
#include "core/system/paths.h"
#include "core/workspace/walk.h"
#include "rewrite/diff.h"

struct task {
    struct file_choice wanted;
    char *error;
};

struct builder {
    struct patch *patch;
    const struct patch *earlier;
    LIST(struct task) tasks; /* one for each change */
};

static int build_change(struct change *change, const struct workspace *workspace,
                        const struct choice *choice)
{
    struct module *module = NULL;
    char *path = path_join(workspace->patch_prefix, change->file->path);
    int status = workspace_read(&change->before, workspace, change->file);

    if (status == 0 && (module_analyse(&module, &change->before) < 0 ||
                        module_rewrite(&change->after, module, choice) < 0 ||
                        diff_file(&change->diff, path, &change->before, &change->after,
                                  !workspace->is_ignored) < 0))
        status = fail("Cannot patch %s: %s.", change->file->path, last_error());

    change->after_hash = hash_bytes(change->after.data, change->after.length);
    module_free(module);
    free(path);
    return status;
}

static uint64_t signature_of(const struct file_choice *wanted)
{
    const struct choice *choice = &wanted->choice;
    struct buffer text = {0};

    buffer_format(&text, "%ld", choice->style == STYLE_MPEMU ? (long)choice->first_wrapper : -1);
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
    if (build_change(change, builder->patch->workspace, &task->wanted.choice) < 0)
        task->error = copy_text(last_error());
}

static bool any_recipe(const struct swap *swap, bool (*holds)(const char *recipe))
{
    each_item (rule, &swap->rules)
        if (holds(rule->recipe))
            return true;
    return swap->recipe && holds(swap->recipe);
}

/* A file in the tree is named from the patched file, so that the tree can move. */
static char *name_calibration(const struct selection *selection, const struct source_file *file)
{
    const struct workspace *workspace = selection->workspace;
    const char *known =
        selection->saved_calibration ? selection->saved_calibration : selection->calibration;
    char *values = known ? copy_text(known) : calibration_in_tree(workspace);
    char *folder = patch_folder(workspace);
    char *patched = path_join(workspace->patch_prefix, file->path);
    struct buffer name = {0};

    replace_text(&values, path_absolute(values));
    replace_text(&folder, path_absolute(folder));

    const char *inside = path_within(values, folder);
    for (const char *at = patched; inside && *at; at++)
        buffer_add_text(&name, *at == '/' ? "../" : "");
    buffer_add_text(&name, inside ? inside : values);

    free(patched);
    free(folder);
    free(values);
    return buffer_take(&name);
}

/* A swap that means what the file says keeps the file's own spelling. */
static void choose_for_site(struct file_choice *out, const struct selection *selection,
                            struct site_ref ref, size_t site)
{
    layer_rule_list rules = {0};
    struct swap written;
    struct swap wanted;

    swap_written(&written, ref);
    swap_selected(&wanted, selection, site);

    if (any_recipe(&wanted, recipe_needs_calibration))
        wanted.calibration = name_calibration(selection, ref.file);
    if (!ref.site->is_layer && any_recipe(&wanted, recipe_has_state))
        wanted.site = site_id(ref);

    bool is_kept = same_swap(&written, &wanted);
    if (is_kept)
        scan_rules(&rules, &ref.file->scan, ref.site);
    for (size_t i = 0; !is_kept && i < wanted.rules.count; i++) {
        const struct rule *rule = &wanted.rules.items[i];

        list_push(&rules, (struct layer_rule){rule->glob, rule->recipe, rule->ignore_case});
    }

    if (!is_kept) {
        rules.keywords[KEYWORD_CALIBRATION] = wanted.calibration;
        rules.keywords[KEYWORD_SITE] = wanted.site;
    }

    out->difference_count += !is_kept;
    list_push(&out->recipes, is_kept ? site_written_recipe(ref) : wanted.recipe);
    list_push(&out->rules, rules);
    list_push(&out->swaps, wanted);
    swap_free(&written);
}

void choose_for_file(struct file_choice *out, const struct selection *selection,
                     const struct source_file *file)
{
    *out = (struct file_choice){0};
    for (size_t i = 0; i < file->scan.sites.count; i++)
        choose_for_site(out, selection, (struct site_ref){file, &file->scan.sites.items[i]},
                        file->first_site + i);

    out->choice = (struct choice){
        .style = selection->style, .recipes = out->recipes.items, .rules = out->rules.items};
}

void file_choice_free(struct file_choice *choice)
{
    each_item (swap, &choice->swaps)
        swap_free(swap);
    each_item (rules, &choice->rules)
        free(rules->items);
    free(choice->swaps.items);
    free(choice->recipes.items);
    free(choice->rules.items);
}

int patch_build(struct patch *out, const struct selection *selection, const struct patch *earlier,
                struct job *job)
{
    const struct workspace *workspace = selection->workspace;
    struct builder builder = {.patch = out, .earlier = earlier};
    uint32_t first_wrapper = 0;

    /* mpemu wrappers are numbered across all files, since a subclass inherits its base's. */
    *out = (struct patch){.workspace = workspace};
    each_item (file, &workspace->files)
        first_wrapper = MAX(first_wrapper, file->scan.wrapper_count);

    each_item (file, &workspace->files) {
        struct task task = {0};

        choose_for_file(&task.wanted, selection, file);
        if (!task.wanted.difference_count) {
            file_choice_free(&task.wanted);
            continue;
        }

        task.wanted.choice.first_wrapper = first_wrapper + (uint32_t)out->site_count;
        out->site_count += task.wanted.difference_count;
        list_push(&out->changes, (struct change){.file = file});
        list_push(&builder.tasks, task);
    }

    git_ready();
    for_each_in_parallel(out->changes.count, run_task, &builder, job, "Patching");

    int status = job_check(job);
    each_item (task, &builder.tasks) {
        if (task->error && status == 0)
            status = fail("%s", task->error);
        free(task->error);
        file_choice_free(&task->wanted);
    }
    free(builder.tasks.items);
    return status;
}

void patch_free(struct patch *patch)
{
    each_item (change, &patch->changes) {
        buffer_free(&change->before);
        buffer_free(&change->after);
        buffer_free(&change->diff);
    }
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
    bool touches = false;

    each_item (change, &patch->changes) {
        char *path = path_join(patch->workspace->root, change->file->path);

        touches |= is_installed(path);
        free(path);
    }
    return touches;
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
