#include "help.h"

enum {
    SYNOPSIS_WIDTH = 35,
    EXAMPLE_WIDTH = 48,
    FLAG_WIDTH = 26,
    SCHEME_WIDTH = 11,
};

static const struct example {
    enum command_name command;
    const char *words;
    const char *help;
} examples[] = {
    {COMMAND_WORKBENCH, "--tour", "learn the workbench in ten minutes"},
    {COMMAND_WORKBENCH, "--hf MODEL", "open a Hugging Face model in it"},
    {COMMAND_RUN, "run --hf MODEL", "measure what FP8 costs in accuracy"},
    {COMMAND_TUNE, "tune --hf MODEL --budget kl=0.01", "find a plan that loses less"},
    {COMMAND_EXPORT, "export --hf MODEL --plan run:2 -o FOLDER",
     "write run 2's plan as a checkpoint"},
    {COMMAND_RUN, "run my-project --eval check.py", "measure your own code"},
};

const char *const help_terms[3] = {
    "TARGET is a folder, a .py file, a git URL, or the URL or path of an archive or wheel.\n",
    "EVALUATOR is --eval FILE.py, --hf MODEL, --demo, or last of all, -- COMMAND...\n",
    "FILTER is all, none, or words that must all match, such as 'kind:linear -path:tests'.\n"
    "Without one, commands select linear layers, matmuls and attention, except those that\n"
    "must stay in high precision. A site is a place in the source, and a layer is a site as\n"
    "one module runs it. A recipe says how values are rounded.\n",
};

const char help_exit_status[] =
    "The exit status is 0 when done, 1 after a failure, 2 for wrong usage, and 3 when a\n"
    "delta is over --budget.\n";

char *synopsis_of(const struct command_usage *usage)
{
    struct buffer text = {0};

    buffer_add_text(&text, "fp8swap");
    if (usage->name)
        buffer_format(&text, " %s", usage->name);
    if (usage->arguments)
        buffer_format(&text, " %s", usage->arguments);
    return buffer_take(&text);
}

/* A line of two columns. It takes `left` over. */
static void add_row(struct buffer *out, char *left, int width, const char *right)
{
    buffer_format(out, "  %-*s  %s\n", width, left, right);
    free(left);
}

/* The workbench's help is that of the whole program. A heading waits for its first flag. */
static void add_flags(struct buffer *out, enum command_name command, const struct flag *first,
                      const struct flag *end)
{
    const char *heading = NULL;

    for (const struct flag *flag = first; flag < end; flag++) {
        bool applies = command == COMMAND_WORKBENCH || flag->commands & 1U << command;

        if (!flag->name) {
            heading = flag->help;
        } else if (flag->help && applies) {
            if (heading)
                buffer_format(out, "\n%s:\n", heading);
            heading = NULL;
            add_row(out, format_text("%s %s", flag->name, flag->value ? flag->value : ""),
                    FLAG_WIDTH, flag->help);
        }
    }
}

static void add_examples(struct buffer *out, enum command_name command)
{
    const char *heading = "\nFor example:\n";

    each_row (example, examples) {
        if (command != COMMAND_WORKBENCH && command != example->command)
            continue;

        buffer_add_text(out, heading);
        add_row(out, format_text("fp8swap %s", example->words), EXAMPLE_WIDTH, example->help);
        heading = "";
    }
}

void add_help(struct buffer *out, enum command_name command)
{
    const struct flag *second_section = flags + 1;

    while (second_section->name)
        second_section++;

    buffer_add_text(out, "fp8swap " HELP_SUMMARY ".\n");
    add_examples(out, command);
    add_flags(out, command, flags, second_section);
    buffer_add_text(out, "\nUsage:\n");
    each_row (usage, usages)
        if (command == COMMAND_WORKBENCH || usage == &usages[command])
            add_row(out, synopsis_of(usage), SYNOPSIS_WIDTH, usage->help);

    if (opens_code(command)) {
        buffer_add_byte(out, '\n');
        each_row (term, help_terms)
            buffer_add_text(out, *term);
    }
    add_flags(out, command, second_section, flags + flag_count);

    if (opens_code(command)) {
        buffer_add_text(out, "\nSchemes:\n");
        for (const struct scheme *scheme = schemes; scheme->name; scheme++)
            add_row(out, copy_text(scheme->name), SCHEME_WIDTH, scheme->summary);
    }
    buffer_format(out, "\n%s", help_exit_status);
}
