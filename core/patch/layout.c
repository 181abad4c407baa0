#include "layout.h"

#include "core/system/ini.h"
#include "core/system/paths.h"
#include "core/workspace/imports.h"

#include <strings.h>

/* The lines of TOML that matter here read as INI does. */
static const struct {
    const char *name;
    int usual_limit; /* that its presence implies */
} settings_files[] = {
    {"pyproject.toml", 0}, {"ruff.toml", 88},  {".ruff.toml", 88},
    {".flake8", 79},       {"setup.cfg", 0},   {"tox.ini", 0},
    {".isort.cfg", 0},     {".pylintrc", 100}, {".editorconfig", 0},
};

static const struct {
    const char *section;
    int usual_limit;
} linters[] = {{"tool.ruff", 88},
               {"tool.black", 88},
               {"tool.pylint", 100},
               {"flake8", 79},
               {"pycodestyle", 79}};

struct reading {
    struct code_layout layout;
    int usual_limit;
};

static int lower_limit(int limit, int other)
{
    return other > 0 && (!limit || other < limit) ? other : limit;
}

/* Tools differ in whether they join the words of a key with - or _. */
static bool is_key(const char *key, const char *name)
{
    for (; *name; key++, name++)
        if (*key != *name && !(*key == '_' && *name == '-'))
            return false;
    return !*key;
}

static int take_setting(void *context, const char *section, const char *key, const char *value)
{
    struct reading *reading = context;
    struct code_layout *layout = &reading->layout;
    int number = (int)MAX(0, MIN(strtol(value, NULL, 10), 10000));

    /* Such a section of .editorconfig is for other kinds of file. */
    if (strchr(section, '*') && !same_text(section, "*") && !strstr(section, "py"))
        return 0;

    each_row (linter, linters)
        if (starts_with(section, linter->section))
            reading->usual_limit = lower_limit(reading->usual_limit, linter->usual_limit);

    if (is_key(key, "line-length") || is_key(key, "max-line-length"))
        layout->line_limit = lower_limit(layout->line_limit, number);
    else if (is_key(key, "lines-after-imports"))
        layout->lines_after_imports = MIN(number, 2);
    else if (is_key(key, "force-sort-within-sections"))
        layout->mixes_imports = strncasecmp(value, "true", strlen("true")) == 0;
    return 0;
}

static struct code_layout read_folder(const char *folder)
{
    struct reading reading = {0};
    text_list unread = {0};

    each_row (file, settings_files) {
        char *path = path_join(folder, file->name);

        if (is_file(path)) {
            reading.usual_limit = lower_limit(reading.usual_limit, file->usual_limit);
            read_ini_file(&unread, path, take_setting, &reading);
        }
        free(path);
    }

    text_list_free(&unread);
    if (!reading.layout.line_limit)
        reading.layout.line_limit = reading.usual_limit;
    return reading.layout;
}

struct code_layout read_layout(const struct source_file *file, const char *top)
{
    char *folder = path_parent(file->location);
    struct code_layout layout = read_folder(folder);

    while (!layout.line_limit && !same_text(folder, top) && path_within(folder, top)) {
        replace_text(&folder, path_parent(folder));
        layout = read_folder(folder);
    }
    free(folder);
    return layout;
}

void list_own_modules(text_list *out, const struct workspace *workspace)
{
    char *root = import_root(workspace->root);

    each_item (file, &workspace->files) {
        const char *path = file->is_package ? NULL : path_within(file->location, root);

        path = path && starts_with(path, "src/") ? path + strlen("src/") : path;
        char *name = path ? copy_bytes(path, strcspn(path, "/.")) : NULL;
        if (name && !(out->count && same_text(name, *list_last(out))))
            list_push(out, copy_text(name));
        free(name);
    }
    free(root);
}
