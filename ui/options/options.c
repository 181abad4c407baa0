/* Checks the options as a whole, and works out what follows from them. */
#include "options.h"

#include "core/fetch/address.h"
#include "core/plan/tensorcast.h"
#include "core/results/budget.h"
#include "core/search/ladder.h"
#include "core/selection/filter.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/worker/python.h"
#include "core/workspace/model_code.h"
#include "flag_table.h"
#include "ui/text/report.h"

#define DEMO_TRAINER "fp8swap.worker.demo.trainer"
#define DEMO_STEPS 100
#define EVALUATORS "--eval FILE.py, --hf MODEL, --demo, or -- COMMAND"

static int add_tensorcast_recipe(struct options *options, const json_t *keys)
{
    char *recipe = NULL;

    if (tensorcast_recipe_of_keys(&recipe, keys) < 0)
        return -1;

    list_push(&options->recipes, recipe);
    return 0;
}

/* TensorCast's variables count only where the command line does not say how to round. */
static int read_tensorcast_variables(struct options *options)
{
    if (options->recipes.count || options->scheme || options->compares_schemes || options->plan ||
        options->tour)
        return 0;

    json_t *keys = tensorcast_variables();
    int status = keys ? add_tensorcast_recipe(options, keys) : 0;

    json_decref(keys);
    return status < 0 ? fail("%s Change or unset the TC_ variables.", last_error()) : 0;
}

static int settle_recipe(struct options *options)
{
    if (options->command == COMMAND_RECIPE)
        each_item (argument, &options->request.targets)
            list_push(&options->recipes, copy_text(*argument));

    if (options->tensorcast && options->recipes.count)
        return fail(
            "Give a recipe or TensorCast's flags, not both. Settings may follow a code or a "
            "shortcut, as in --recipe 0x0db6d94c,round=stochastic.");
    if ((options->tensorcast && add_tensorcast_recipe(options, options->tensorcast) < 0) ||
        read_tensorcast_variables(options) < 0)
        return -1;

    each_item (text, &options->recipes) {
        char *canonical = NULL;

        if (canonical_recipe(&canonical, *text) < 0)
            return -1;
        replace_text(&options->recipe, copy_text(canonical));
        replace_text(text, canonical);
    }
    return 0;
}

static int check_recipe(const char *text)
{
    char *canonical = NULL;
    int status = canonical_recipe(&canonical, text);

    free(canonical);
    return status;
}

static int check_lists(struct options *options)
{
    each_item (budget, &options->budgets)
        if (check_budget(*budget) < 0)
            return -1;

    each_item (text, &options->selects) {
        struct filter *filter = NULL;

        if (filter_parse(&filter, *text) < 0)
            return -1;
        options->asks_what_ran |= filter_needs_trace(filter);
        filter_free(filter);
    }
    return 0;
}

static int check_values(struct options *options)
{
    char *end = NULL;

    if ((options->run.device && check_device(options->run.device) < 0) ||
        (options->safer && check_recipe(options->safer) < 0) ||
        (options->report && check_report_path(options->report) < 0) ||
        read_count(&options->run.workers, "--workers", options->workers, 256) < 0)
        return -1;

    const char *gpu = json_member_text(options->parameters, "gpu");
    if (*gpu && !(options->gpu = find_gpu(gpu)))
        return -1;
    if (options->style && find_name(options->style, style_names, COUNT(style_names)) < 0)
        return fail("The style is fp8swap, apply or mpemu, not '%s'.", options->style);

    options->run.timeout = options->timeout ? strtod(options->timeout, &end) : 0;
    if (options->timeout && (*end || !(options->run.timeout > 0)))
        return fail("--timeout takes a number of seconds, not '%s'.", options->timeout);
    return check_lists(options);
}

static bool always_measures(enum command_name command)
{
    return command == COMMAND_RUN || command == COMMAND_RANK || command == COMMAND_EXPLAIN ||
           command == COMMAND_TUNE || command == COMMAND_EXPORT;
}

static bool trains_demo(const struct options *options)
{
    return options->demo && !options->tour &&
           text_list_has(&options->settings.command, DEMO_TRAINER);
}

/* The demo has a training script of its own. */
static void settle_demo(struct options *options)
{
    struct eval_settings *settings = &options->settings;

    options->demo |= options->tour;
    if (options->demo && (settings->steps || settings->seeds) && !settings->command.count) {
        split_text(&settings->command, "python -m " DEMO_TRAINER, " ");
        settings->steps = settings->steps ? settings->steps : DEMO_STEPS;
    }
}

static int check_evaluators(const struct options *options)
{
    enum command_name command = options->command;
    int count = !!options->evaluator + options->demo + !!options->settings.model +
                (options->settings.command.count && !trains_demo(options));

    if (count > 1)
        return fail("Choose one of " EVALUATORS ".");
    if (!count && always_measures(command))
        return fail("%s needs an evaluator: " EVALUATORS ".", usages[command].name);
    if (options->asks_what_ran && !count)
        return fail("That filter asks what ran, so it needs an evaluator: " EVALUATORS ".");
    if (options->asks_what_ran && command == COMMAND_WORKBENCH)
        return fail("In the workbench, run first, and then type ran:yes after /.");
    if ((command == COMMAND_SCAN || command == COMMAND_PATCH) && !options->request.targets.count &&
        !count)
        return fail("%s needs a TARGET: a folder, a .py file or a URL.", usages[command].name);
    return 0;
}

static int check_export(const struct options *options)
{
    if (options->torchao && (options->verify || options->nearest))
        return fail("--verify and --nearest are for checkpoints. Leave them out with --torchao.");
    if (options->no_measure && options->verify)
        return fail("--verify compares with a measurement. Leave out it, or --no-measure.");
    if (options->torchao)
        return 0;

    if (!options->settings.model)
        return fail("export needs --hf MODEL. For any other model, use fp8swap.freeze(), or add "
                    "--torchao.");
    if (!options->output)
        return fail("export needs -o FOLDER, a new folder for the checkpoint.");
    return 0;
}

static int check_combination(const struct options *options)
{
    enum command_name command = options->command;
    size_t targets = options->request.targets.count;

    if (!!options->output + options->write + !!options->branch + options->revert > 1)
        return fail("Choose one of -o, --write, --branch and --revert.");
    if (command == COMMAND_EXPORT && check_export(options) < 0)
        return -1;
    if (command == COMMAND_DOCTOR && targets)
        return fail("doctor takes no TARGET.");
    if (command == COMMAND_TUNE && !options->budgets.count)
        return fail("tune needs a budget, such as --budget perplexity=1%%.");
    if (command == COMMAND_RECIPE && options->recipes.count != 1)
        return fail(
            "recipe takes one RECIPE, such as e4m3,block=row. Put it in quotes if it has spaces.");
    if (command == COMMAND_RUNS &&
        (targets > 2 || ((options->report || options->save_plan) && targets != 1)))
        return fail("runs takes two numbers to compare, or one to show, --report or --save-plan.");
    if (options->report_samples && !(options->report && is_page_path(options->report)))
        return fail("--report-samples goes with --report FILE.html.");
    if (options->compares_schemes && (options->split || options->estimate))
        return fail("--schemes measures the whole model, so leave out --split and --estimate.");
    if (options->ladder.count && options->safer)
        return fail("Choose one of --ladder and --safer.");
    if (options->compares_schemes && (options->scheme || options->recipe))
        return fail("--schemes compares them all, so leave out --scheme and --recipe.");
    if (options->tour && (targets || options->plan || options->selects.count))
        return fail("The tour runs on the demo alone. Leave out the rest.");
    if (options->ref && targets != 1)
        return fail("--ref needs one TARGET to clone.");
    if (same_text(options->style, "mpemu") && (options->verify || options->revert))
        return fail("The mpemu style has no %s",
                    options->verify ? "--verify: its patch emulates nothing by itself."
                                    : "--revert. Use git to take it out.");
    return check_evaluators(options);
}

static void settle_request(struct options *options)
{
    struct open_request *request = &options->request;

    if (options->settings.model || options->settings.command.count)
        request->settings = &options->settings;
    else if (options->demo || options->evaluator)
        request->evaluator = options->demo ? demo_evaluator() : path_absolute(options->evaluator);
    if (options->evaluator && !request->targets.count)
        list_push(&request->targets, path_parent(request->evaluator));
    if (options->settings.command.count && !request->targets.count && !options->demo)
        list_push(&request->targets, path_absolute("."));

    if (options->ref) {
        char **target = &request->targets.items[0];
        struct address address;

        address_parse(&address, *target);
        replace_text(target, address.secret_url
                                 ? format_text("%s#%s", *target, options->ref)
                                 : format_text("file://%s#%s", address.url, options->ref));
        address_free(&address);
    }
}

/* --safer RECIPE is the ladder "own RECIPE". Spaces would split the recipe into rungs. */
static int settle_ladder(struct options *options)
{
    char *rung = NULL;

    if (!options->safer)
        return 0;
    if (strpbrk(options->safer, " ;") && rule_recipe(&rung, options->safer) < 0)
        return -1;

    list_push(&options->ladder, copy_text(RUNG_OWN));
    list_push(&options->ladder, rung ? rung : copy_text(options->safer));
    return 0;
}

int options_parse(struct options *out, int count, char **arguments)
{
    *out = (struct options){0};

    if (read_arguments(out, count, arguments) < 0)
        return -1;
    if (out->help || out->version)
        return 0;

    settle_demo(out);
    if (out->no_measure && !out->settings.samples)
        out->settings.samples = 1; /* which shows the layers */
    if (out->kv_cache && !out->scheme_options.kv_cache)
        out->scheme_options.kv_cache = "tensor";
    if (settle_recipe(out) < 0 || check_values(out) < 0 ||
        eval_settings_check(&out->settings) < 0 || check_combination(out) < 0 ||
        settle_ladder(out) < 0)
        return -1;

    settle_request(out);
    struct plan_request request = options_plan_request(out);
    return request_check(&request, has_evaluator(&out->request));
}

/* Whether a dataset's name is good, only the worker can tell. */
static int check_data(const char *data, const char *flag)
{
    if (data && data[0] == '/' && !is_file(data) && !is_folder(data))
        return fail("There is no file or folder %s for %s.", data, flag);
    return 0;
}

int options_locate(struct options *options, const char *usual_python)
{
    const struct eval_settings *settings = &options->settings;

    if (check_data(settings->data, "--data") < 0 ||
        check_data(settings->calibration, "--calibration") < 0)
        return -1;
    if (!settings->model || options->request.targets.count)
        return 0;

    char *python = python_choose(options->run.python ? options->run.python : usual_python, NULL);
    char *folder = python_find_package(python, package_of_model(python, settings->model));

    if (folder)
        list_push(&options->request.targets, folder);
    free(python);
    return folder ? 0 : -1;
}

void options_free(struct options *options)
{
    text_list_free(&options->recipes);
    text_list_free(&options->selects);
    text_list_free(&options->budgets);
    text_list_free(&options->ladder);
    rules_free(&options->rules);
    open_request_free(&options->request);
    json_decref(options->tensorcast);
    json_decref(options->parameters);
    free(options->recipe);
    eval_settings_clear(&options->settings);
}

static bool names_plain_recipes(const struct options *options)
{
    text_list words = {0};
    bool names = false;

    each_item (ladder, &options->ladder)
        split_text(&words, *ladder, " ;");
    each_item (word, &words)
        names |= !scheme_find(*word) && !same_text(*word, "off") && !same_text(*word, NO_RECIPE) &&
                 !same_text(*word, RUNG_OWN) && !same_text(*word, RUNG_SAFER);
    text_list_free(&words);
    return names;
}

struct plan_request options_plan_request(const struct options *options)
{
    enum command_name command = options->command;

    /* Only the model can tell whether a patch's rules match anything. */
    bool checks_rules = command == COMMAND_PATCH && options->rules.count;

    return (struct plan_request){
        .plan = options->plan,
        .recipe = options->recipe,
        .style = options->style,
        .scheme = options->scheme,
        .options = options->scheme_options,
        .filters = options->selects,
        .rules = options->rules,
        .has_recipes = names_plain_recipes(options),
        .has_default = command != COMMAND_WORKBENCH,
        .measures = always_measures(command) || checks_rules,
    };
}
