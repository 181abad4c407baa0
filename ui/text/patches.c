/* What a patch holds, and what to do with it. */
#include "describe.h"

#include "core/fetch/keep.h"
#include "core/plan/store.h"
#include "core/system/paths.h"

void describe_patch(struct buffer *out, const struct patch *patch)
{
    if (patch->site_count)
        buffer_format(out, "%zu site%s in ", patch->site_count, plural(patch->site_count));
    buffer_format(out, "%zu file%s", patch->changes.count, plural(patch->changes.count));
}

static void add_naming(struct buffer *out, const char *text, const char *name)
{
    buffer_add_text(out, text);
    add_shell_word(out, name);
}

static void add_fetch(struct buffer *out, const char *folder, const char *branch)
{
    char *mapping = format_text("%s:%s", branch, branch);

    add_naming(out, "\nOr in your own clone: git fetch ", folder);
    add_naming(out, " ", mapping);
    free(mapping);
}

void describe_next_steps(struct buffer *out, const struct workspace *workspace, const char *saved,
                         const char *branch, enum style style)
{
    char *folder = patch_folder(workspace);
    char *path = saved ? path_absolute(saved) : NULL;
    char *package = python_package_root();

    replace_text(&folder, path_absolute(folder));

    /* The folder is always named, as a clone lies deep in the cache. */
    if (saved) {
        add_naming(out, "\nApply it with: git -C ", folder);
        add_naming(out, " apply ", path);
    } else if (branch) {
        add_naming(out, "\nCheck it out with: git -C ", folder);
        add_naming(out, " switch ", branch);
        if (is_kept(folder))
            add_fetch(out, folder, branch);
    } else {
        add_naming(out, "\nThe files are in ", folder);
    }

    if (style == STYLE_APPLY) {
        replace_text(&folder, path_join(folder, TREE_PLAN));
        add_naming(out, "\nSwitch it on with: export FP8SWAP_PLAN=", folder);
    }
    if (style != STYLE_MPEMU)
        add_naming(
            out,
            "\nPatched code imports fp8swap. If your Python lacks it: export PYTHONPATH=", package);
    free(package);
    free(path);
    free(folder);
}

static void add_recipes(struct buffer *out, const struct plan *plan)
{
    text_list recipes = {0};

    for (size_t site = 0; site < plan->choices.count; site++)
        keep_once(&recipes, plan_recipe_of(plan, site));

    if (plan->scheme)
        buffer_format(out, "Scheme: %s\n", plan->scheme);
    each_item (recipe, &recipes)
        buffer_format(out, "Recipe: %s\n", *recipe);
    text_list_free(&recipes);
}

void describe_plan_for_commit(struct buffer *out, const struct plan *plan)
{
    json_t *stored = plan_to_json(plan);

    if (plan->style == STYLE_APPLY)
        buffer_add_text(out, "Nothing changes unless FP8SWAP_PLAN=" TREE_PLAN " is set.\n\n");
    add_recipes(out, plan);
    describe_rules(out, stored);
    json_decref(stored);
}

void describe_result_for_commit(struct buffer *out, const struct result *result)
{
    if (!result) {
        buffer_add_text(out, "\nThe accuracy delta of this plan has not been measured.\n");
        return;
    }

    struct result without_data = *result;
    without_data.first_sample = "";
    buffer_add_byte(out, '\n');
    describe_result(out, &without_data);
}
