/* Options are never abbreviated: a later one could make an abbreviation ambiguous. */
#include "options.h"

#include "cli/console.h"
#include "core/fetch/address.h"
#include "core/plan/filter.h"
#include "core/run/python.h"
#include "core/system/paths.h"

static const char *const command_names[COMMAND_COUNT] = {NULL, "scan", "patch", "run", "doctor"};

enum {
    WORKBENCH = 1 << COMMAND_WORKBENCH,
    SCAN = 1 << COMMAND_SCAN,
    PATCH = 1 << COMMAND_PATCH,
    RUN = 1 << COMMAND_RUN,
    OPENING = WORKBENCH | SCAN | PATCH | RUN,
    ALL = (1 << COMMAND_COUNT) - 1,
};

#define AT(member) offsetof(struct options, member)

static const struct flag {
    const char *name;
    const char *value; /* NULL for a switch */
    size_t member;
    unsigned commands;
    const char *help;
} flags[] = {
    {"--eval", "FILE.py", AT(evaluator), OPENING,
     "the evaluator: loads a model, defines evaluate()"},
    {"--demo", NULL, AT(demo), OPENING, "a small transformer of our own, with its evaluator"},
    {"--select", "FILTER", AT(selects), OPENING, "the sites to switch on; may be repeated"},
    {"--plan", "FILE", AT(plan), OPENING, "start from an exported plan"},
    {"--save-plan", "FILE", AT(save_plan), PATCH | RUN, "export the selection as a plan"},
    {"--recipe", "RECIPE", AT(recipe), ALL, "such as e4m3 (the default), e5m2 or rowwise"},
    {"--style", "STYLE", AT(style), OPENING, "fp8swap (the default) or mpemu"},
    {"--ref", "NAME", AT(ref), OPENING, "the branch, tag or commit to clone; or add #NAME"},
    {"--update", NULL, AT(request.update), OPENING, "update an earlier clone or download"},
    {"--follow-imports", NULL, AT(request.follow_imports), OPENING,
     "add your own files that the targets import"},
    {"--python", "PATH", AT(run.python), ALL, "the Python that has your PyTorch"},
    {"--device", "DEVICE", AT(run.device), ALL, "auto (the default), cpu, cuda or cuda:N"},
    {"--timeout", "SECONDS", AT(timeout), OPENING,
     "give up on a step of the evaluator after this long"},
    {"--log", "FILE", AT(run.log_path), OPENING, "append all that the evaluator prints"},
    {"--json", NULL, AT(json), ALL & ~WORKBENCH, "print JSON"},
    {"--verify", NULL, AT(verify), RUN, "run: repeat from the patch, in a fresh process"},
    {"-o", "FILE", AT(output), PATCH, "patch: save it"},
    {"--write", NULL, AT(write), PATCH, "patch: change the files themselves"},
    {"--branch", "NAME", AT(branch), PATCH, "patch: commit it to a new branch"},
    {"--revert", NULL, AT(revert), PATCH, "patch: take swaps out of the files again"},
    {"--yes", NULL, AT(yes), PATCH, "patch: write into an installed package unasked"},
    {"--theme", "NAME", AT(theme), WORKBENCH, "the workbench's colours"},
    {"--no-mouse", NULL, AT(no_mouse), WORKBENCH, "leave the mouse to the terminal"},
    {"--version", NULL, AT(version), ALL, "print the version"},
    {"--help", NULL, AT(help), ALL, "print this"},
    {"-h", NULL, AT(help), ALL, NULL},
};

void print_usage(void)
{
    print("fp8swap finds which operations of a PyTorch model can go to FP8, and at what cost.\n\n"
          "  fp8swap [TARGET] [--eval FILE.py]     the workbench; try: fp8swap --demo\n"
          "  fp8swap scan TARGET                   list the sites\n"
          "  fp8swap patch TARGET                  print the patch, or keep it\n"
          "  fp8swap run [TARGET] --eval FILE.py   measure the accuracy delta\n"
          "  fp8swap doctor                        check Python, PyTorch, the GPU and the "
          "terminal\n\n"
          "TARGET is a folder, a .py file, a git URL, or the URL or path of an archive or wheel.\n"
          "FILTER is words that must all hold, such as 'kind:matmul,add -path:tests Attention',\n"
          "or all, or none. Without one, patch and run take kind:linear,matmul,attention.\n\n");

    for (size_t i = 0; i < COUNT(flags); i++)
        if (flags[i].help)
            print("  %s %-*s %s\n", flags[i].name, 18 - (int)strlen(flags[i].name),
                  flags[i].value ? flags[i].value : "", flags[i].help);
    print("\nThe exit status is 0 when done, 1 after a failure, and 2 for wrong usage.\n");
}

static const struct flag *find_flag(const char *argument)
{
    size_t length = strcspn(argument, "=");

    for (size_t i = 0; i < COUNT(flags); i++)
        if (strlen(flags[i].name) == length && starts_with(argument, flags[i].name))
            return &flags[i];

    set_error("There is no option %.*s.", (int)length, argument);
    return NULL;
}

/* Returns how many arguments it took. */
static int read_flag(struct options *options, unsigned *allowed, char **arguments)
{
    const struct flag *flag = find_flag(arguments[0]);
    const char *equals = strchr(arguments[0], '=');
    const char *value = equals ? equals + 1 : arguments[1];

    if (!flag)
        return -1;
    if (flag->value && !value)
        return fail("%s needs a value: %s %s", flag->name, flag->name, flag->value);
    if (!flag->value && equals)
        return fail("%s takes no value.", flag->name);

    void *member = (char *)options + flag->member;
    if (member == &options->selects)
        list_push(&options->selects, copy_text(value));
    else if (flag->value)
        *(const char **)member = value;
    else
        *(bool *)member = true;

    allowed[flag - flags] = flag->commands;
    return flag->value && !equals ? 2 : 1;
}

static int read_arguments(struct options *options, int count, char **arguments)
{
    unsigned allowed[COUNT(flags)] = {0};

    for (int i = 1, taken = 0; i < count; i += taken) {
        bool is_first_word =
            options->command == COMMAND_WORKBENCH && !options->request.targets.count;
        int command = is_first_word ? find_name(arguments[i], command_names, COMMAND_COUNT) : -1;

        taken = arguments[i][0] == '-' ? read_flag(options, allowed, arguments + i) : 1;
        if (taken < 0)
            return -1;

        if (command >= 0)
            options->command = (enum command_name)command;
        else if (arguments[i][0] != '-')
            list_push(&options->request.targets, copy_text(arguments[i]));
    }

    for (size_t i = 0; i < COUNT(flags); i++)
        if (allowed[i] && !(allowed[i] & 1U << options->command))
            return fail("%s does not go with %s.", flags[i].name,
                        options->command ? command_names[options->command] : "the workbench");
    return 0;
}

static int check_values(struct options *options)
{
    char *recipe = NULL;
    char *end = NULL;

    if (options->run.device && check_device(options->run.device) < 0)
        return -1;
    if (options->recipe && canonical_recipe(&recipe, options->recipe) < 0)
        return -1;
    free(recipe);

    if (options->style && find_name(options->style, style_names, COUNT(style_names)) < 0)
        return fail("The style is fp8swap or mpemu, not '%s'.", options->style);

    options->run.timeout = options->timeout ? strtod(options->timeout, &end) : 0;
    if (options->timeout && (*end || !(options->run.timeout > 0)))
        return fail("--timeout takes a number of seconds, not '%s'.", options->timeout);

    each_item (text, &options->selects) {
        struct filter *filter = NULL;

        if (filter_parse(&filter, *text) < 0)
            return -1;
        filter_free(filter);
    }
    return 0;
}

static int check_combination(const struct options *options)
{
    bool has_evaluator = options->evaluator || options->demo;
    size_t targets = options->request.targets.count;

    if (!!options->output + options->write + !!options->branch + options->revert > 1)
        return fail("Choose one of -o, --write, --branch and --revert.");
    if (options->demo && options->evaluator)
        return fail("Choose one of --demo and --eval.");
    if (options->command == COMMAND_RUN && !has_evaluator)
        return fail("run needs an evaluator: --eval FILE.py, or --demo.");
    if (options_need_trace(options) && !has_evaluator)
        return fail("The filter ran: needs an evaluator: --eval FILE.py, or --demo.");
    if (options_need_trace(options) && options->command == COMMAND_WORKBENCH)
        return fail("In the workbench, run first, and then type ran:yes after /.");
    if ((options->command == COMMAND_SCAN || options->command == COMMAND_PATCH) && !targets &&
        !has_evaluator)
        return fail("%s needs a TARGET: a folder, a .py file or a URL.",
                    command_names[options->command]);
    if (options->command == COMMAND_DOCTOR && targets)
        return fail("doctor takes no TARGET.");
    if (options->ref && targets != 1)
        return fail("--ref needs one TARGET to clone.");
    if (same_text(options->style, "mpemu") && (options->verify || options->revert))
        return fail("The mpemu style has no %s",
                    options->verify ? "--verify: its patch emulates nothing by itself."
                                    : "--revert. Use git to take it out.");
    return 0;
}

static void settle_request(struct options *options)
{
    struct open_request *request = &options->request;

    if (options->demo || options->evaluator)
        request->evaluator = options->demo ? demo_evaluator() : path_absolute(options->evaluator);
    if (options->evaluator && !request->targets.count)
        list_push(&request->targets, path_parent(request->evaluator));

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

int options_parse(struct options *out, int count, char **arguments)
{
    *out = (struct options){0};

    if (read_arguments(out, count, arguments) < 0)
        return -1;
    if (out->help || out->version)
        return 0;
    if (check_values(out) < 0 || check_combination(out) < 0)
        return -1;

    settle_request(out);
    return 0;
}

void options_free(struct options *options)
{
    open_request_free(&options->request);
    text_list_free(&options->selects);
}

bool options_need_trace(const struct options *options)
{
    bool needs = false;

    each_item (text, &options->selects) {
        struct filter *filter = NULL;

        needs |= filter_parse(&filter, *text) == 0 && filter_needs_trace(filter);
        filter_free(filter);
    }
    return needs;
}
