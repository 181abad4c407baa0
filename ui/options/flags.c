/* Flags are never abbreviated: a later one could make an abbreviation ambiguous. */
#include "flag_table.h"

#include "base/text.h"

#include <ctype.h>

static bool is_for(const struct flag *flag, enum command_name command)
{
    return flag->commands & 1U << command;
}

static int find_command(const char *word)
{
    each_row (usage, usages)
        if (same_text(word, usage->name))
            return (int)(usage - usages);
    return -1;
}

static const struct flag *find_flag(const struct options *options, const char *argument)
{
    size_t length = strcspn(argument, "=");

    for (const struct flag *flag = flags; flag < flags + flag_count; flag++)
        if (flag->name && strlen(flag->name) == length && starts_with(argument, flag->name))
            return options->command == COMMAND_LAB && !is_for(flag, COMMAND_LAB) ? &lab_parameter
                                                                                 : flag;

    if (options->command == COMMAND_LAB && starts_with(argument, "--"))
        return &lab_parameter;
    set_error("There is no option %.*s.", (int)length, argument);
    return NULL;
}

static bool is_number(const char *argument)
{
    return argument && *argument && !argument[strspn(argument, "0123456789")];
}

/* TensorCast's --block_size and --input_size are followed by several numbers. */
static int store_key(json_t **object, const char *argument, const char *value, char **following)
{
    char *key = copy_bytes(argument + 2, strcspn(argument + 2, "="));
    char *joined = copy_text(value);
    int taken = 0;

    for (; ends_with(key, "size") && is_number(value) && is_number(following[taken]); taken++)
        replace_text(&joined, format_text("%s,%s", joined, following[taken]));

    *object = *object ? *object : json_object();
    json_object_set_new(*object, key, joined ? json_text(joined) : json_true());
    free(joined);
    free(key);
    return taken;
}

/* Returns how many of the `following` arguments it took too. */
static int store(struct options *options, const struct flag *flag, const char *argument,
                 const char *value, char **following)
{
    void *member = (char *)options + flag->member;

    switch (flag->storing) {
    case AS_KEY:
        return store_key(member, argument, value, following);
    case AS_SETTING:
        return eval_settings_set(member, flag->name, value);
    case AS_RULE:
        return rules_parse(member, value);
    case AS_SKIP:
        return rules_parse_skip(member, value);
    case AS_ITEM:
        list_push((text_list *)member, copy_text(value));
        return 0;
    default:
        if (flag->value)
            *(const char **)member = value;
        else
            *(bool *)member = true;
        return 0;
    }
}

/* Returns how many arguments it took. */
static int read_flag(struct options *options, bool *is_given, char **arguments)
{
    const struct flag *flag = find_flag(options, arguments[0]);
    const char *equals = strchr(arguments[0], '=');

    if (!flag)
        return -1;

    const char *value = equals ? equals + 1 : flag->value ? arguments[1] : NULL;
    int taken = flag->value && !equals ? 2 : 1;

    if (flag->value && !value)
        return fail("%s needs a value: %s %s", arguments[0], arguments[0], flag->value);
    if (!flag->value && equals)
        return fail("%s takes no value.", flag->name);

    int more = store(options, flag, arguments[0], value, arguments + taken);

    if (flag != &lab_parameter)
        is_given[flag - flags] = true;
    return more < 0 ? -1 : taken + more;
}

static bool is_flag(const struct options *options, const char *argument)
{
    bool is_negative =
        options->command == COMMAND_LAB && *argument && isdigit((unsigned char)argument[1]);

    return *argument == '-' && !is_negative;
}

static int read_words(struct options *options, bool *is_given, int count, char **arguments)
{
    int i = 1;

    for (int taken = 1; i < count && !same_text(arguments[i], "--"); i += taken) {
        bool is_first_word =
            options->command == COMMAND_WORKBENCH && !options->request.targets.count;
        int command = is_first_word ? find_command(arguments[i]) : -1;

        taken = is_flag(options, arguments[i]) ? read_flag(options, is_given, arguments + i) : 1;
        if (taken < 0)
            return -1;

        if (command >= 0)
            options->command = (enum command_name)command;
        else if (!is_flag(options, arguments[i]))
            list_push(&options->request.targets, copy_text(arguments[i]));
    }

    if (i < count && (i + 1 == count || !opens_code(options->command)))
        return fail("-- is followed by a command to measure, as in: fp8swap run -- python test.py");
    while (++i < count)
        list_push(&options->settings.command, copy_text(arguments[i]));
    return 0;
}

int read_arguments(struct options *options, int count, char **arguments)
{
    bool *is_given = allocate(flag_count, sizeof *is_given);
    int status = read_words(options, is_given, count, arguments);

    for (size_t row = 0; row < flag_count && status == 0; row++)
        if (is_given[row] && !is_for(&flags[row], options->command))
            status = fail("%s does not go with %s.", flags[row].name,
                          options->command ? usages[options->command].name : "the workbench");
    free(is_given);
    return status;
}
