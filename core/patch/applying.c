#include "applying.h"

#include "base/text.h"
#include "core/evaluators/classes.h"
#include "core/plan/store.h"
#include "core/system/json.h"

static bool can_take_lines(const struct source_file *file, struct build_line line)
{
    struct buffer source = {0};
    struct module *module = NULL;
    bool can = file && !file->is_evaluator && workspace_read(&source, file) == 0 &&
               module_analyse(&module, &source) == 0 && module_can_apply_at(module, line);

    module_free(module);
    buffer_free(&source);
    return can;
}

static const struct source_file *take_from_baseline(struct build_line *line,
                                                    const struct selection *selection)
{
    const json_t *frame = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(selection->learned, "building"), i, frame) {
        char *location = json_read_path(json_array_get(frame, 0));
        const struct source_file *file = workspace_find_own(selection->workspace, location);
        free(location);

        *line = (struct build_line){(uint32_t)json_integer_value(json_array_get(frame, 1)),
                                    json_is_true(json_array_get(frame, 2))};
        if (can_take_lines(file, *line))
            return file;
    }
    return NULL;
}

static const struct source_file *guess(struct build_line *line, const struct workspace *workspace)
{
    model_class_list classes = {0};

    find_model_classes(&classes, workspace);
    const struct source_file *file = classes.count ? classes.items->file : NULL;
    *line = (struct build_line){file ? classes.items->constructor_line : 0, true};

    model_classes_free(&classes);
    return line->number && can_take_lines(file, *line) ? file : NULL;
}

int find_build_line(const struct source_file **file, struct build_line *line,
                    const struct selection *selection)
{
    bool has_run = json_array_size(json_object_get(selection->learned, "building")) > 0;

    *file = NULL;
    each_item (other, &selection->workspace->files)
        if (other->scan.applies_plan)
            return 0;

    *file = has_run ? take_from_baseline(line, selection) : guess(line, selection->workspace);
    if (*file)
        return 0;
    return fail(has_run ? "None of these files builds the model, so the apply style has no place "
                          "for its lines. Save the plan, and call fp8swap.apply(model, plan)."
                        : "The source does not show where the model is built. Give an evaluator, "
                          "so that a run can show it.");
}

/* fp8swap.apply finds a layer from the source, but a product only by the paths of a run. */
static int check_known(const struct selection *selection, size_t site)
{
    struct site_ref ref = workspace_site(selection->workspace, site);

    if (ref.site->is_layer || json_object_size(json_object_get(selection->learned, "paths")))
        return 0;
    return fail("%s:%u builds no layer, so the apply style needs a run to find it. Give an "
                "evaluator, or switch that site off.",
                ref.file->path, ref.site->line);
}

int write_tree_plan(struct buffer *out, const struct selection *selection)
{
    const struct workspace *workspace = selection->workspace;
    char *values =
        selection_needs_calibration(selection) ? name_calibration(selection, TREE_PLAN) : NULL;
    struct plan_copy copy = {.workspace = workspace,
                             .choices = allocate(workspace->site_count, sizeof *copy.choices),
                             .site_count = workspace->site_count,
                             .recipe = selection->recipe,
                             .scheme = selection->scheme,
                             .calibration = values,
                             .style = STYLE_APPLY,
                             .paths = json_incref(json_object_get(selection->learned, "paths")),
                             .groups = json_incref(json_object_get(selection->learned, "groups")),
                             .only_changes = true};
    int status = 0;

    for (size_t site = 0; site < workspace->site_count && status == 0; site++) {
        const char *recipe = selection->recipes[site];

        if (goes_in_plan(selection, site)) {
            copy.choices[site] = same_text(recipe, selection->recipe) ? SITE_ON : recipe;
            status = check_known(selection, site);
        } else if (site_written_recipe(workspace_site(workspace, site))) {
            copy.choices[site] = SITE_AS_WRITTEN;
        }
    }
    each_item (rule, &selection->rules)
        if (rule->site == ALL_SITES || goes_in_plan(selection, rule->site))
            rules_add(&copy.rules, rule);

    plan_serialise(out, &copy);
    plan_copy_free(&copy);
    free(values);
    return status;
}
