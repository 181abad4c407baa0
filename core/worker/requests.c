#include "requests.h"

#include "calibration.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/workspace/imports.h"
#include "replies.h"

#include <stdio.h>

static json_t *switches(const struct selection *selection)
{
    json_t *object = json_object();
    char key[24];

    for (size_t site = 0; selection && site < selection->workspace->site_count; site++) {
        if (selection->recipes[site]) {
            snprintf(key, sizeof key, "%zu", site);
            json_object_set_new(object, key, json_text(selection->recipes[site]));
        }
    }
    return object;
}

static json_t *rules_to_json(const struct selection *selection)
{
    json_t *rules = json_array();

    for (size_t i = 0; selection && i < selection->rules.count; i++) {
        const struct rule *rule = &selection->rules.items[i];
        bool is_for_all = rule->site == ALL_SITES;

        if (is_for_all || selection->recipes[rule->site])
            json_array_append_new(
                rules, json_pack("{s:o, s:s?, s:o, s:b}", "glob", json_text(rule->glob), "recipe",
                                 rule->recipe, "site",
                                 is_for_all ? json_null() : json_integer((json_int_t)rule->site),
                                 "ignore_case", rule->ignore_case));
    }
    return rules;
}

/* Where Python must look to find the workspace's modules under their usual names. */
static json_t *import_roots(const char *root)
{
    json_t *roots = json_array();
    char *folder = import_root(root);

    json_array_append_new(roots, json_path(folder));

    replace_text(&folder, path_join(root, "src"));
    if (is_folder(folder) && !folder_has(folder, "__init__.py"))
        json_array_append_new(roots, json_path(folder));

    free(folder);
    return roots;
}

/* A command's calibration data goes as bytes, like its words. */
static json_t *eval_options(const struct eval_settings *settings)
{
    json_t *options = eval_settings_to_json(settings);

    if (settings && !settings->model)
        json_object_set_new(options, "calibration", json_path(settings->calibration));
    return options;
}

static json_t *package_files(const struct workspace *workspace)
{
    json_t *files = json_array();

    each_item (file, &workspace->files)
        if (file->is_package)
            json_array_append_new(
                files, json_pack("[o, o]", json_path(file->location), json_path(file->path)));
    return files;
}

json_t *load_request(const struct workspace *workspace, const char *device, int lane,
                     const char *scratch, const struct selection *selection)
{
    const struct open_request *request = &workspace->request;

    return json_pack("{s:s, s:i, s:s, s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "op", "load",
                     "protocol", PROTOCOL_VERSION, "device", device ? device : "auto", "lane", lane,
                     "root", json_path(workspace->root), "import_roots",
                     import_roots(workspace->root), "packages", package_files(workspace),
                     "evaluator", json_path(request->evaluator ? request->evaluator : ""),
                     "options", eval_options(request->settings), "scratch", json_path(scratch),
                     "switches", switches(selection), "rules", rules_to_json(selection));
}

static json_t *evaluation(const char *label, const struct selection *selection, json_t *paths,
                          uint64_t expected_calls, unsigned extras)
{
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:I, s:b, s:b, s:b}", "op", "evaluate", "label",
                     label, "switches", switches(selection), "rules", rules_to_json(selection),
                     "paths", paths, "expected_calls", (json_int_t)expected_calls, "observe",
                     extras & RUN_STATISTICS, "digest", extras & RUN_DIGEST, "holdout",
                     extras & RUN_HOLDOUT);
}

static bool uses_tensor_cores(const char *recipe)
{
    return cast_in(recipe, FP8EMU_FACTOR_A).sums == FP8EMU_SUMS_NATIVE;
}

/* Emulation is never quicker than the model, so only tensor cores and fusions are worth timing. */
static void ask_for_timing(json_t *request, const struct selection *selection)
{
    if (selection_has(selection, uses_tensor_cores))
        json_object_set_new(request, "time", json_true());

    for (size_t site = 0; site < selection->workspace->site_count; site++)
        if (selection->recipes[site] &&
            workspace_site(selection->workspace, site).site->kind == KIND_FUSION)
            json_object_set_new(request, "profile", json_true());
}

json_t *evaluate_request(const struct selection *selection, const struct trace *baseline,
                         unsigned extras)
{
    json_t *paths = json_array();
    uint64_t calls = 0;

    each_item (file, &selection->workspace->files) {
        bool is_selected = false;

        for (size_t site = file->first_site; site < file->first_site + file->scan.sites.count;
             site++) {
            is_selected |= selection->recipes[site] != NULL;
            calls += selection->recipes[site] ? trace_calls(baseline, site) : 0;
        }
        if (is_selected)
            json_array_append_new(paths, json_path(file->path));
    }

    json_t *request = evaluation("Running with FP8", selection, paths, calls, extras);
    json_object_set_new(request, "calibration", calibration_to_json(selection, baseline));
    if (extras & RUN_STATISTICS)
        ask_for_timing(request, selection);
    return request;
}

json_t *operation_request(const char *op, const char *label, const struct selection *selection,
                          const struct trace *baseline)
{
    json_t *request = evaluate_request(selection, baseline, 0);

    json_object_update_new(request, json_pack("{s:s, s:s}", "op", op, "label", label));
    return request;
}

json_t *plain_request(const char *label)
{
    return evaluation(label, NULL, json_array(), 0, RUN_DIGEST);
}
