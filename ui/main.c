#include "cli/commands.h"
#include "cli/console.h"
#include "options/help.h"
#include "workbench/workbench.h"

#include <locale.h>
#include <malloc.h>
#include <signal.h>

enum {
    KEPT_MEMORY = 32 << 20
};

static enum exit_code workbench_command(const struct options *options)
{
    struct buffer farewell = {0};
    enum exit_code code = workbench_main(&farewell, options) < 0 ? failure() : EXIT_DONE;

    print("%s", buffer_text(&farewell));
    buffer_free(&farewell);
    return code;
}

static enum exit_code (*const commands[COMMAND_COUNT])(const struct options *) = {
    [COMMAND_WORKBENCH] = workbench_command, [COMMAND_SCAN] = scan_command,
    [COMMAND_PATCH] = patch_command,         [COMMAND_RUN] = run_command,
    [COMMAND_RANK] = rank_command,           [COMMAND_TUNE] = tune_command,
    [COMMAND_EXPORT] = export_command,       [COMMAND_RUNS] = runs_command,
    [COMMAND_RECIPE] = recipe_command,       [COMMAND_LAB] = lab_command,
    [COMMAND_DOCTOR] = doctor_command,       [COMMAND_EXPLAIN] = explain_command,
};

static void print_help(enum command_name command)
{
    struct buffer text = {0};

    add_help(&text, command);
    print("%s", buffer_text(&text));
    buffer_free(&text);
}

static enum exit_code carry_out(struct options *options)
{
    bool needs_python = options->command == COMMAND_WORKBENCH && options->settings.model;
    char *python = needs_python ? workbench_python() : NULL;
    int status = options_locate(options, python);

    free(python);
    return status < 0 ? failure() : commands[options->command](options);
}

int main(int count, char **arguments)
{
    struct options options;
    enum exit_code code = EXIT_DONE;

    /* Numbers stay in the C locale, for JSON and for the worker. */
    setlocale(LC_CTYPE, "");

    /* Memory that one file's parse frees is wanted again by the next, so it is not handed back. */
    mallopt(M_TRIM_THRESHOLD, KEPT_MEMORY);
    mallopt(M_MMAP_THRESHOLD, KEPT_MEMORY);

    /* A closed pipe or a full quota is an error to report, not a reason to die half-way. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    if (options_parse(&options, count, arguments) < 0) {
        remark("%s", last_error());
        remark("See `fp8swap --help`.");
        code = EXIT_USAGE;
    } else if (options.help) {
        print_help(options.command);
    } else if (options.version) {
        print("fp8swap %s\n", VERSION);
    } else {
        code = carry_out(&options);
    }

    options_free(&options);
    return flush_output() < 0 && code == EXIT_DONE ? (int)failure() : (int)code;
}
