/* libFuzzer targets for our parsers and passes. FUZZ_TARGET names one; tests/fuzz/run runs them. */
#include "targets.h"

#include "base/text.h"
#include "core/plan/layer_rules.h"
#include "core/plan/store.h"
#include "core/results/estimates.h"
#include "core/search/ladder.h"
#include "core/search/ranking.h"
#include "core/selection/filter.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/worker/trial_store.h"
#include "ui/terminal/theme.h"
#include "ui/workbench/settings.h"

#include <stdio.h>

static char folder[] = "/tmp/fp8swap-fuzz-XXXXXX";
static struct workspace *workspace;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "Not so: %s. The last error was: %s\n", what, last_error());
        abort();
    }
}

/* Not store_file, whose wait for the disk would be most of the time. */
static void put(const char *name, const struct buffer *contents)
{
    char *path = path_join(folder, name);
    char *parent = path_parent(path);
    FILE *file = make_folders(parent) == 0 ? fopen(path, "wb") : NULL;

    require(file != NULL, "the scratch folder is writable");
    fwrite(buffer_text(contents), 1, contents->length, file);
    fclose(file);
    free(parent);
    free(path);
}

static void tear_down(void)
{
    workspace_free(workspace);
    remove_tree(folder);
}

static void set_up(void)
{
    struct buffer model = {0};
    struct open_request request = {0};

    require(mkdtemp(folder) != NULL, "there is a scratch folder");
    setenv("XDG_CACHE_HOME", folder, true);
    setenv("XDG_STATE_HOME", folder, true);
    setenv("XDG_CONFIG_HOME", folder, true);
    buffer_add_text(&model, "class Net:\n def run(s): return q @ k + m, nn.Linear(1, 2)\n");
    put("code/model.py", &model);
    buffer_free(&model);

    list_push(&request.targets, path_join(folder, "code"));
    workspace = workspace_new(&request);
    require(workspace_open(workspace, NULL) == 0, "the model opens");
    workspace_catch_up(workspace);
    open_request_free(&request);
    atexit(tear_down);
}

static void fuzz_recipe(const struct buffer *input)
{
    char *once = NULL;
    char *twice = NULL;

    /* A path would have it read one of the machine's own files. */
    if (!strchr(buffer_text(input), '/') && canonical_recipe(&once, buffer_text(input)) == 0)
        require(canonical_recipe(&twice, once) == 0 && same_text(once, twice),
                "a canonical recipe reads as itself");
    free(twice);
    free(once);
}

static void fuzz_filter(const struct buffer *input)
{
    struct plan *plan = plan_new(workspace);
    struct filter *filter = NULL;
    site_list sites = {0};

    if (filter_parse(&filter, buffer_text(input)) == 0) {
        filter_apply(&sites, filter, plan, NULL);
        filter_free(filter);
    }
    free(sites.items);
    plan_free(plan);
}

static void fuzz_plan(const struct buffer *input)
{
    json_t *root = json_loadb(buffer_text(input), input->length, 0, NULL);
    struct plan *plan = plan_new(workspace);
    text_list lost = {0};

    if (root && plan_apply(&lost, plan, root) == 0) {
        plan_accept_nearest(plan);

        json_t *saved = plan_to_json(plan);
        require(plan_apply(&lost, plan, saved) == 0, "a saved plan opens");
        json_decref(saved);
    }
    text_list_free(&lost);
    plan_free(plan);
    json_decref(root);
}

/* The input is GLOB=RECIPE, a --skip and a recipe; and then a module path on each further line. */
static void fuzz_rules(const struct buffer *input)
{
    struct plan *plan = plan_new(workspace);
    text_list lines = {0};
    text_list lost = {0};
    layer_choices layers = {0};
    const char *recipe = NULL;

    split_text(&lines, buffer_text(input), "\n");
    if (lines.count > 3 && !strchr(buffer_text(input), '/')) {
        rule_list rules = {0};

        rules_parse(&rules, lines.items[0]);
        plan_add_rules(plan, &rules);
        rules_free(&rules);
        rules_parse_skip(&plan->rules, lines.items[1]);
        plan_set(plan, 0, plan_intern(&recipe, plan, lines.items[2]) == 0 ? recipe : SITE_ON);
    }

    text_list paths = {0};
    for (size_t i = 3; i < lines.count; i++)
        if (is_printable(lines.items[i]))
            keep_once(&paths, lines.items[i]);
    each_item (path, &paths)
        list_push(&layers, (struct layer_choice){
                               *path, hash_bytes(*path, strlen(*path)) % 2 ? "e5m2" : NULL});

    plan_choose_layers(plan, 0, &layers);
    each_item (layer, &layers)
        require(same_text(plan_layer_recipe(plan, 0, layer->path), layer->recipe),
                "the rules that are written give each layer its recipe");

    json_t *saved = plan_to_json(plan);
    require(plan_apply(&lost, plan, saved) == 0, "a plan with these rules opens");

    json_decref(saved);
    free(layers.items);
    text_list_free(&paths);
    text_list_free(&lost);
    text_list_free(&lines);
    plan_free(plan);
}

/* The lines are a scheme, --fit, --smooth and --kv-scales, where - is none; and then a ladder. */
static void fuzz_scheme(const struct buffer *input)
{
    text_list lines = {0};
    text_list ladder = {0};
    const char *words[4] = {0};
    char *recipe = NULL;

    split_text(&lines, strchr(buffer_text(input), '/') ? "" : buffer_text(input), "\n");
    for (size_t i = 0; i < MIN(lines.count, COUNT(words)); i++)
        words[i] = same_text(lines.items[i], "-") ? NULL : lines.items[i];

    const struct scheme *scheme = words[0] ? scheme_find(words[0]) : NULL;
    struct scheme_options options = {words[1], words[2], words[3]};
    if (check_scheme_options(&options) == 0 && scheme &&
        recipe_with_options(&recipe, scheme->recipe, &options) == 0)
        require(scheme_of_recipe(recipe) == scheme, "options leave a recipe in its scheme");

    struct selection selection = {.recipe = recipe ? recipe : DEFAULT_RECIPE,
                                  .scheme = recipe ? scheme->name : NULL};
    if (lines.count > COUNT(words))
        ladder_read(&ladder, &(text_list){list_last(&lines), 1, 1}, &selection);
    each_item (rung, &ladder) {
        if (same_text(*rung, RUNG_OWN) || same_text(*rung, RUNG_SAFER))
            continue;
        require(!recipe || scheme_of_recipe(*rung), "under a scheme, an engine runs each rung");
        free(safer_recipe(*rung, recipe != NULL));
    }

    free(recipe);
    text_list_free(&ladder);
    text_list_free(&lines);
}

/* The input is a file of stored trials, and also the ranking of a kept search. */
static void fuzz_trials(const struct buffer *input)
{
    struct trial_store *store = trial_store_open(workspace, "");
    struct plan *plan = plan_new(workspace);
    struct selection selection;

    put(path_within(trial_store_path(store), folder), input);
    trial_store_free(store);
    store = trial_store_open(workspace, "");
    plan_set(plan, 0, SITE_ON);
    plan_select(&selection, plan);

    struct result *result = trial_store_find(store, &selection);
    if (result)
        require(trial_store_add(store, &selection, result) == 0, "a trial is stored again");

    const json_t *reply = trial_store_find_estimates(store, &selection, NULL);
    if (reply)
        estimates_free(estimates_read(reply, &selection, &(text_list){0}));

    json_t *object = json_loadb(buffer_text(input), input->length, 0, NULL);
    struct ranking *ranking = ranking_from_json(object, input->length % 2 ? workspace : NULL);
    json_decref(ranking_to_json(ranking));

    ranking_free(ranking);
    json_decref(object);
    result_free(result);
    selection_free(&selection);
    plan_free(plan);
    trial_store_free(store);
}

static void fuzz_theme(const struct buffer *input)
{
    struct theme theme = {0};
    text_list notices = {0};

    put("fp8swap/themes/mine.ini", input);
    require(theme_load(&theme, &notices, "mine") == 0, "a theme with mistakes still loads");
    for (int role = 0; role < ROLE_COUNT; role++)
        require(reduce_colour(theme.looks[role].ink, 8) < 8, "a colour can be reduced");
    text_list_free(&notices);
    free(theme.name);
}

static void fuzz_settings(const struct buffer *input)
{
    struct settings settings;
    text_list notices = {0};

    put("fp8swap/config.ini", input);
    settings_load(&settings, &notices);
    settings_free(&settings);
    text_list_free(&notices);
}

/* The input is both a baseline's answer and an evaluation's, and is then kept and read back. */
static void fuzz_worker(const struct buffer *input)
{
    json_t *reply = json_loadb(buffer_text(input), input->length, 0, NULL);
    struct plan *plan = plan_new(workspace);
    struct trace *trace = trace_read(reply, plan->choices.count);
    struct selection selection = {0};
    struct result *result = NULL;

    plan_set(plan, 0, plan->recipe);
    plan_select(&selection, plan);
    if (result_read(&result, reply, &selection, trace) == 0) {
        json_t *kept = result_to_json(result);

        result_free(result_from_json(kept));
        result_free(result);
        json_decref(kept);
    }

    selection_free(&selection);
    trace_free(trace);
    plan_free(plan);
    json_decref(reply);
}

static void require_reversible(const struct buffer *patched, const struct buffer *source)
{
    struct module *module = NULL;
    struct buffer reverted = {0};

    require(module_analyse(&module, patched) == 0 &&
                module_rewrite(&reverted, module, &(struct choice){0}) == 0,
            "a patched file can be reverted");
    require(reverted.length == source->length &&
                memcmp(buffer_text(&reverted), buffer_text(source), source->length) == 0,
            "reverting gives the bytes back");
    module_free(module);
    buffer_free(&reverted);
}

static void fuzz_rewrite(const struct buffer *input)
{
    struct module *module = NULL;
    struct buffer patched = {0};

    if (module_analyse(&module, input) < 0)
        return;

    const struct scan *scan = module_scan(module);
    const char **recipes = allocate(scan->sites.count + 1, sizeof *recipes);

    uint64_t left_off = input->length % 2 ? hash_bytes(buffer_text(input), input->length) : 0;

    for (size_t i = 0; i < scan->sites.count; i++)
        if (!scan->sites.items[i].obstacle && !(left_off >> (i % 64) & 1))
            recipes[i] = DEFAULT_RECIPE;

    struct choice choice = {.recipes = recipes, .layout.line_limit = input->length % 3 ? 0 : 40};
    if (module_rewrite(&patched, module, &choice) == 0 && !scan->error_line &&
        !memmem(buffer_text(input), input->length, "fp8swap", 7))
        require_reversible(&patched, input);

    buffer_truncate(&patched, 0);
    module_rewrite(&patched, module, &(struct choice){.style = STYLE_MPEMU, .recipes = recipes});

    buffer_free(&patched);
    free(recipes);
    module_free(module);
}

static const struct target {
    const char *name;
    void (*run)(const struct buffer *input);
} targets[] = {
    {"recipe", fuzz_recipe},   {"filter", fuzz_filter}, {"plan", fuzz_plan},
    {"theme", fuzz_theme},     {"worker", fuzz_worker}, {"settings", fuzz_settings},
    {"rewrite", fuzz_rewrite}, {"rules", fuzz_rules},   {"scheme", fuzz_scheme},
    {"trials", fuzz_trials},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *name = getenv("FUZZ_TARGET");
    const struct target *chosen = NULL;
    struct buffer input = {0};

    for (size_t i = 0; name && i < COUNT(targets); i++)
        chosen = same_text(targets[i].name, name) ? &targets[i] : chosen;
    require(chosen != NULL, "FUZZ_TARGET names a target");
    if (!workspace)
        set_up();

    buffer_add(&input, data, size);
    chosen->run(&input);
    buffer_free(&input);
    return 0;
}
