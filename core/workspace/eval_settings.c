#include "eval_settings.h"

#include "core/system/files.h"
#include "core/system/paths.h"

#include <ctype.h>
#include <strings.h>

enum type {
    TYPE_TEXT,
    TYPE_COUNT,
    TYPE_SWITCH,
    TYPE_LIST,
};

enum use {
    FOR_MODEL = 1,
    FOR_COMMAND = 2,
    FOR_BOTH = FOR_MODEL | FOR_COMMAND,
};

static const char *const use_messages[] = {
    [FOR_MODEL] = "--hf MODEL",
    [FOR_COMMAND] = "-- COMMAND",
    [FOR_BOTH] = "--hf MODEL or -- COMMAND. An evaluator file defines calibrate() instead",
};

/* A name is NAME or OWNER/NAME, perhaps with :CONFIGURATION, and has no file's suffix. */
static bool is_dataset_name(const char *text)
{
    static const char *const suffixes[] = {".txt", ".md", ".csv",     ".tsv",   ".json", ".jsonl",
                                           ".gz",  ".xz", ".parquet", ".arrow", ".zip",  ".zst"};

    for (size_t i = 0; i < COUNT(suffixes); i++)
        if (ends_with(text, suffixes[i]))
            return false;
    return is_word_byte(*text) && !ends_with(text, "/") && strchr(text, '/') == strrchr(text, '/');
}

static int read_data(char **out, const char *typed)
{
    *out = path_absolute(typed);
    if (!stamp_of(*out).inode && is_dataset_name(typed))
        replace_text(out, copy_text(typed));
    return 0;
}

static int read_name_or_file(char **out, const char *typed)
{
    *out = is_file(typed) ? path_absolute(typed) : copy_text(typed);
    return 0;
}

static int read_name_or_folder(char **out, const char *typed)
{
    *out = is_folder(typed) ? path_absolute(typed) : copy_text(typed);
    return 0;
}

static int read_dtype(char **out, const char *typed)
{
    static const char *const spellings[][3] = {
        {"auto"}, {"float32", "fp32", "f32"}, {"bfloat16", "bf16"}, {"float16", "fp16", "f16"}};

    for (size_t i = 0; i < COUNT(spellings); i++) {
        if (find_name(typed, spellings[i], COUNT(spellings[i])) >= 0) {
            *out = copy_text(spellings[i][0]);
            return 0;
        }
    }
    return fail("--dtype is auto, float32, bfloat16 or float16, not '%s'.", typed);
}

static int read_size(char **out, const char *typed)
{
    char *unit = NULL;
    double size = strtod(typed, &unit);

    unit += strspn(unit, " ");
    const char *rest = *unit ? unit + 1 : unit;
    if (!(size > 0 && size < 1e9) || !*unit || !strchr("KMGT", toupper((unsigned char)*unit)) ||
        (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return fail("--memory takes a size such as 20G or 800M, not '%s'.", typed);

    *out = format_text("%g%c", size, toupper((unsigned char)*unit));
    return 0;
}

#define AT(member) offsetof(struct eval_settings, member)

static const struct setting {
    const char *flag;
    const char *key; /* in JSON */
    size_t member;
    enum type type;
    enum use use;
    int (*read)(char **out, const char *typed); /* for a text that is not taken as typed */
} table[] = {
    {"--hf", "model", AT(model), TYPE_TEXT, FOR_MODEL, NULL},
    {"--revision", "revision", AT(revision), TYPE_TEXT, FOR_MODEL, NULL},
    {"--original", "original", AT(original), TYPE_TEXT, FOR_MODEL, read_name_or_folder},
    {"--data", "data", AT(data), TYPE_TEXT, FOR_MODEL, read_data},
    {"--dtype", "dtype", AT(dtype), TYPE_TEXT, FOR_MODEL, read_dtype},
    {"--task", "task", AT(task), TYPE_TEXT, FOR_MODEL, NULL},
    {"--lm-eval", "harness_task", AT(lm_eval_task), TYPE_TEXT, FOR_MODEL, read_name_or_file},
    {"--device-map", "device_map", AT(device_map), TYPE_TEXT, FOR_MODEL, read_name_or_file},
    {"--memory", "memory", AT(memory), TYPE_TEXT, FOR_MODEL, read_size},
    {"--data-split", "split", AT(split), TYPE_TEXT, FOR_MODEL, NULL},
    {"--encoding", "encoding", AT(encoding), TYPE_TEXT, FOR_MODEL, NULL},
    {"--column", "columns", AT(columns), TYPE_LIST, FOR_MODEL, NULL},
    {"--batch", "batch", AT(batch), TYPE_COUNT, FOR_MODEL, NULL},
    {"--samples", "samples", AT(samples), TYPE_COUNT, FOR_MODEL, NULL},
    {"--length", "length", AT(length), TYPE_COUNT, FOR_MODEL, NULL},
    {"--generate", "generate", AT(generate), TYPE_COUNT, FOR_MODEL, NULL},
    {"--trust-remote-code", "trust", AT(trusts_code), TYPE_SWITCH, FOR_MODEL, NULL},
    {"--calibration", "calibration", AT(calibration), TYPE_TEXT, FOR_BOTH, read_data},
    {"--calibration-samples", "calibration_samples", AT(calibration_samples), TYPE_COUNT, FOR_BOTH,
     NULL},
    {"--calibration-command", "calibration_command", AT(calibration_command), TYPE_TEXT,
     FOR_COMMAND, NULL},
    {"--steps", "steps", AT(steps), TYPE_COUNT, FOR_COMMAND, NULL},
    {"--seeds", "seeds", AT(seeds), TYPE_COUNT, FOR_COMMAND, NULL},
};

static void *member_of(const struct eval_settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->member;
}

static bool is_of_use(const struct eval_settings *settings, const struct setting *setting)
{
    return setting->use & (settings->model ? FOR_MODEL : settings->command.count ? FOR_COMMAND : 0);
}

static int set(struct eval_settings *settings, const struct setting *setting, const char *value)
{
    void *member = member_of(settings, setting);
    char *text = NULL;

    if (setting->type == TYPE_COUNT)
        return read_count(member, setting->flag, value, 1 << 30);
    if (value && !*value)
        return fail("The value of %s is empty.", setting->flag);

    if (setting->type == TYPE_SWITCH)
        *(bool *)member = true;
    else if (setting->type == TYPE_LIST && value)
        list_push((text_list *)member, copy_text(value));
    else if (setting->type == TYPE_LIST)
        text_list_free(member);
    else if (value && setting->read && setting->read(&text, value) < 0)
        return -1;
    else
        replace_text(member, text ? text : copy_text(value));
    return 0;
}

int eval_settings_set(struct eval_settings *settings, const char *flag, const char *value)
{
    each_row (setting, table)
        if (same_text(flag, setting->flag))
            return set(settings, setting, value);
    return fail("There is no option %s.", flag);
}

static void add_arguments(text_list *out, const struct eval_settings *settings,
                          const struct setting *setting)
{
    void *member = member_of(settings, setting);

    if (setting->type == TYPE_TEXT && *(char **)member) {
        list_push(out, copy_text(setting->flag));
        list_push(out, copy_text(*(char **)member));
    } else if (setting->type == TYPE_COUNT && *(int *)member) {
        list_push(out, format_text("%s=%d", setting->flag, *(int *)member));
    } else if (setting->type == TYPE_SWITCH && *(bool *)member) {
        list_push(out, copy_text(setting->flag));
    } else if (setting->type == TYPE_LIST) {
        each_item (item, (text_list *)member)
            list_push(out, format_text("%s=%s", setting->flag, *item));
    }
}

void eval_settings_arguments(text_list *out, const struct eval_settings *settings)
{
    each_row (setting, table)
        add_arguments(out, settings, setting);

    each_item (pattern, &settings->metrics) {
        list_push(out, copy_text("--metric"));
        list_push(out, copy_text(*pattern));
    }
    if (settings->command.count)
        list_push(out, copy_text("--"));
    text_list_add_all(out, &settings->command);
}

int eval_settings_check(const struct eval_settings *settings)
{
    text_list given = {0};
    int status = 0;

    each_row (setting, table) {
        add_arguments(&given, settings, setting);
        if (given.count && !is_of_use(settings, setting))
            status =
                fail("Options such as %s go with %s.", setting->flag, use_messages[setting->use]);
        text_list_free(&given);
    }

    if (settings->metrics.count && !settings->command.count)
        return fail(
            "--metric goes with a command, as in: --metric 'loss (\\S+)' -- python test.py");
    if (settings->lm_eval_task && (settings->data || settings->columns.count))
        return fail("--lm-eval brings its own data. Leave out --data and --column.");
    return status;
}

static json_t *setting_to_json(const struct eval_settings *settings, const struct setting *setting)
{
    void *member = member_of(settings, setting);

    switch (setting->type) {
    case TYPE_TEXT:
        return json_text(*(char **)member);
    case TYPE_COUNT:
        return json_integer(*(int *)member);
    case TYPE_SWITCH:
        return json_boolean(*(bool *)member);
    default:
        return json_texts(member);
    }
}

static json_t *command_to_json(const struct eval_settings *settings)
{
    json_t *words = json_array();

    each_item (word, &settings->command)
        json_array_append_new(words, json_path(*word));
    return json_pack("{s:o, s:o}", "command", words, "metrics", json_texts(&settings->metrics));
}

json_t *eval_settings_to_json(const struct eval_settings *settings)
{
    if (!settings)
        return json_null();

    json_t *object = settings->model ? json_object() : command_to_json(settings);
    each_row (setting, table)
        if (is_of_use(settings, setting))
            json_object_set_new(object, setting->key, setting_to_json(settings, setting));
    if (settings->model && !settings->dtype)
        json_object_set_new(object, "dtype", json_string(DEFAULT_DTYPE));
    return object;
}

static void read_setting(struct eval_settings *settings, const struct setting *setting,
                         const json_t *value)
{
    void *member = member_of(settings, setting);

    if (setting->type == TYPE_TEXT)
        *(char **)member = copy_text(json_string_value(value));
    else if (setting->type == TYPE_COUNT)
        *(int *)member = (int)MAX(json_integer_value(value), 0);
    else if (setting->type == TYPE_SWITCH)
        *(bool *)member = json_is_true(value);
    else
        json_read_texts(member, value);
}

struct eval_settings *eval_settings_from_json(const json_t *object)
{
    const json_t *words = json_object_get(object, "command");
    const json_t *word = NULL;
    size_t i = 0;

    if (!*json_member_text(object, "model") && !json_array_size(words))
        return NULL;

    struct eval_settings *settings = allocate(1, sizeof *settings);
    each_row (setting, table)
        read_setting(settings, setting, json_object_get(object, setting->key));
    json_read_texts(&settings->metrics, json_object_get(object, "metrics"));

    json_array_foreach (words, i, word)
        list_push(&settings->command, json_read_path(word));
    return settings;
}

struct eval_settings *eval_settings_copy(const struct eval_settings *settings)
{
    if (!settings)
        return NULL;

    struct eval_settings *copy = allocate(1, sizeof *copy);
    *copy = *settings;
    copy->command = text_list_copy(&settings->command);
    copy->metrics = text_list_copy(&settings->metrics);

    each_row (setting, table) {
        void *member = member_of(copy, setting);

        if (setting->type == TYPE_TEXT)
            *(char **)member = copy_text(*(char **)member);
        else if (setting->type == TYPE_LIST)
            *(text_list *)member = text_list_copy(member);
    }
    return copy;
}

void eval_settings_clear(struct eval_settings *settings)
{
    each_row (setting, table)
        set(settings, setting, NULL);
    text_list_free(&settings->command);
    text_list_free(&settings->metrics);
    *settings = (struct eval_settings){0};
}

void eval_settings_free(struct eval_settings *settings)
{
    if (settings)
        eval_settings_clear(settings);
    free(settings);
}
