#include "ini_file.h"

#include "core/system/files.h"
#include "rewrite/base/text.h"

#include <ini.h>

enum {
    FORMAT_VERSION = 1,
    INI_SIZE_LIMIT = 1 << 20,
};

struct reading {
    const char *section;
    ini_setter *set;
    void *context;
    char *new_section;
    int status;
};

static int take_entry(void *user, const char *section, const char *key, const char *value)
{
    struct reading *reading = user;

    if (*section)
        reading->new_section = copy_text(section);
    else if (!same_text(key, "version"))
        reading->status = reading->set(reading->context, reading->section, key, value);
    else if (strtol(value, NULL, 10) > FORMAT_VERSION)
        reading->status = fail("This is from a newer fp8swap, so parts may not be understood.");
    return 1;
}

/*
 * inih reports only a file's first bad line, so it gets one line at a time. A made-up entry after
 * a heading makes it tell us the section.
 */
void read_ini_text(text_list *notices, const char *label, const char *text, ini_setter *set,
                   void *context)
{
    char *section = copy_text("");

    text += starts_with(text, "\xEF\xBB\xBF") ? 3 : 0;
    for (int number = 1; *text; number++) {
        text += strspn(text, " \t");

        int length = (int)strcspn(text, "\n");
        char *line = format_text("%.*s\n%s", length, text, *text == '[' ? "x=" : "");
        struct reading reading = {section, set, context, NULL, 0};

        if (ini_parse_string(line, take_entry, &reading) != 0)
            reading.status = fail("This is neither `name = value` nor a [section].");
        if (reading.status < 0)
            list_push(notices, format_text("%s, line %d: %s", label, number, last_error()));
        if (reading.new_section)
            replace_text(&section, reading.new_section);

        free(line);
        text += length + (text[length] == '\n');
    }
    free(section);
}

void read_ini_file(text_list *notices, const char *path, ini_setter *set, void *context)
{
    struct buffer text = {0};

    if (read_file(&text, path, INI_SIZE_LIMIT) < 0)
        list_push(notices, copy_text(last_error()));
    else
        read_ini_text(notices, path, buffer_text(&text), set, context);
    buffer_free(&text);
}
