#include "settings.h"
#include "handlers.h"

#include "core/system/files.h"
#include "core/system/ini.h"
#include "core/system/paths.h"
#include "core/worker/runner.h"

#include <strings.h>

static int read_switch(bool *out, const char *value)
{
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1"};

    for (size_t i = 0; i < COUNT(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *out = i % 2;
            return 0;
        }
    }
    return fail("Write yes or no, not '%s'.", value);
}

static int keep(char **slot, char *value)
{
    replace_text(slot, value);
    return 0;
}

static int set_setting(struct settings *settings, const char *key, const char *value)
{
    char *recipe = NULL;

    if (same_text(key, "theme"))
        return keep(&settings->theme, copy_text(value));
    if (same_text(key, "python"))
        return keep(&settings->python, copy_text(value));
    if (same_text(key, "device"))
        return check_device(value) < 0 ? -1 : keep(&settings->device, copy_text(value));
    if (same_text(key, "recipe"))
        return canonical_recipe(&recipe, value) < 0 ? -1 : keep(&settings->recipe, recipe);
    if (same_text(key, "mouse"))
        return read_switch(&settings->mouse, value);
    if (same_text(key, "unicode"))
        return read_switch(&settings->unicode, value);
    return fail("There is no setting '%s'. Use theme, mouse, unicode, recipe, python or device.",
                key);
}

/* Stored settings may name an action that another has taken in. Its keys then go to that one. */
static const struct {
    const char *names;
    enum action action;
} successors[] = {
    {"sites source", ACTION_SHOW_CODE},
    {"layers", ACTION_SHOW_MODEL},
    {"runs ranking texts tuning shipping", ACTION_SHOW_RESULTS},
    {"lab", ACTION_SHOW_LAB},
    {"estimate rank rank-layers rank-recipes rank-schemes", ACTION_HARM},
    {"tune-layers", ACTION_TUNE},
    {"kv-cache", ACTION_FORMAT},
    {"tensor", ACTION_ROW_RECIPE},
    {"restore", ACTION_TOGGLE},
    {"data samples length dtype generate calibration original metric", ACTION_EVALUATOR},
    {"skip", ACTION_RULE},
    {"remove-rule", ACTION_RULES},
    {"next-hunk next-lab newer-ranking", ACTION_NEXT},
    {"previous-hunk previous-lab older-ranking", ACTION_PREVIOUS},
    {"next-theme", ACTION_THEME},
};

static enum action successor_of(const char *name)
{
    enum action action = ACTION_NONE;

    each_row (row, successors) {
        text_list names = {0};

        split_text(&names, row->names, " ");
        action = text_list_has(&names, name) ? row->action : action;
        text_list_free(&names);
    }
    return action;
}

static int set(void *context, const char *section, const char *key, const char *value)
{
    struct settings *settings = context;

    if (same_text(section, "settings") || !*section)
        return set_setting(settings, key, value);
    if (!same_text(section, "keys"))
        return fail("There is no section [%s]. Use [settings] or [keys].", section);
    if (successor_of(key))
        return keymap_bind_more(&settings->keymap, successor_of(key), value);
    if (!keymap_named(&settings->keymap, key))
        return fail("There is no action '%s'. The help lists their names.", key);
    return keymap_bind(&settings->keymap, keymap_named(&settings->keymap, key), value);
}

void settings_load(struct settings *out, text_list *notices)
{
    char *path = user_path(PLACE_CONFIG, "config.ini");

    *out = (struct settings){.mouse = true, .unicode = true};
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        keymap_add(&out->keymap, action, &actions[action].info, actions[action].heading);

    if (is_file(path))
        read_ini_file(notices, path, set, out);
    free(path);
}

void settings_free(struct settings *settings)
{
    free(settings->theme);
    free(settings->python);
    free(settings->device);
    free(settings->recipe);
}
