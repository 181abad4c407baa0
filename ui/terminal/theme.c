#include "theme.h"

#include "core/system/files.h"
#include "core/system/ini.h"
#include "core/system/paths.h"

#include <strings.h>

/* Pairs of a name and a file's text, from themes/, ended by a pair of NULLs. */
extern const char *const built_in_themes[][2];

static const char *const role_names[ROLE_COUNT] = {
    [ROLE_TEXT] = "text",
    [ROLE_DIM] = "dim",
    [ROLE_TITLE] = "title",
    [ROLE_BAR] = "bar",
    [ROLE_TAB] = "tab",
    [ROLE_CURSOR] = "cursor",
    [ROLE_RANGE] = "range",
    [ROLE_KEY] = "key",
    [ROLE_BORDER] = "border",
    [ROLE_ON] = "on",
    [ROLE_SITE] = "site",
    [ROLE_MATCH] = "match",
    [ROLE_GOOD] = "good",
    [ROLE_WARNING] = "warning",
    [ROLE_ERROR] = "error",
    [ROLE_ADDED] = "added",
    [ROLE_REMOVED] = "removed",
    [ROLE_ADDED_WORD] = "added_word",
    [ROLE_REMOVED_WORD] = "removed_word",
    [ROLE_FILE] = "file",
    [ROLE_HUNK] = "hunk",
    [ROLE_KEYWORD] = "keyword",
    [ROLE_STRING] = "string",
    [ROLE_NUMBER] = "number",
    [ROLE_COMMENT] = "comment",
    [ROLE_FUNCTION] = "function",
    [ROLE_TYPE] = "type",
    [ROLE_OPERATOR] = "operator",
};

static const char *const colour_names[] = {"default", "black",   "red",  "green", "yellow",
                                           "blue",    "magenta", "cyan", "white"};
static const char *const emphasis_names[] = {"bold", "dim", "underline", "reverse", "italic"};

enum {
    BLACK = 0,
    WHITE = 7,
    FIRST_CUBE = 16,
    FIRST_GREY = 232,
};

int reduce_colour(int colour, int colour_count)
{
    if (colour < colour_count)
        return colour;
    if (colour < FIRST_CUBE)
        return colour - 8;
    if (colour >= FIRST_GREY)
        return colour < FIRST_GREY + 10 ? BLACK : WHITE;

    /* In the 6x6x6 cube, keep the channels that stand out from the others. */
    int levels[] = {(colour - FIRST_CUBE) / 36, (colour - FIRST_CUBE) / 6 % 6,
                    (colour - FIRST_CUBE) % 6};
    int low = MIN(levels[0], MIN(levels[1], levels[2]));
    int high = MAX(levels[0], MAX(levels[1], levels[2]));
    int reduced = 0;

    if (low == high)
        return low < 3 ? BLACK : WHITE;
    for (int i = 0; i < 3; i++)
        reduced |= (2 * levels[i] > low + high) << i;
    return reduced;
}

static int read_colour(int *out, const char *word)
{
    bool is_bright = starts_with(word, "bright-");
    int named =
        find_name(word + (is_bright ? strlen("bright-") : 0), colour_names, COUNT(colour_names));
    char *end = NULL;
    long number = strtol(word, &end, 10);

    if (named >= is_bright)
        *out = named - 1 + (is_bright ? 8 : 0);
    else if (!*end && number >= 0 && number <= 255)
        *out = (int)number;
    else
        return fail("'%s' is no colour. Use a name such as red or bright-red, or 0 to 255.", word);
    return 0;
}

/* "bold 231 on blue" */
static int read_look(struct look *out, const char *value)
{
    struct look look = {COLOUR_INHERITED, COLOUR_INHERITED, 0};
    int *colour = &look.ink;
    char *words = copy_text(value);
    char *rest = NULL;
    int status = 0;

    for (char *word = strtok_r(words, " \t", &rest); word && !status;
         word = strtok_r(NULL, " \t", &rest)) {
        int emphasis = find_name(word, emphasis_names, COUNT(emphasis_names));

        if (emphasis >= 0)
            look.emphasis |= 1U << emphasis;
        else if (same_text(word, "on"))
            colour = &look.paper;
        else
            status = read_colour(colour, word);
    }

    if (status == 0)
        *out = look;
    free(words);
    return status;
}

static int set_look(void *context, const char *section, const char *key, const char *value)
{
    struct theme *theme = context;

    for (int role = 0; same_text(section, "styles") && role < ROLE_COUNT; role++)
        if (strcasecmp(key, role_names[role]) == 0)
            return read_look(&theme->looks[role], value);
    return fail("There is no style '%s' in [%s]. See themes/default.ini for the names.", key,
                section);
}

static const char *built_in(const char *name)
{
    for (size_t i = 0; built_in_themes[i][0]; i++)
        if (same_text(built_in_themes[i][0], name))
            return built_in_themes[i][1];
    return NULL;
}

int theme_load(struct theme *theme, text_list *notices, const char *name)
{
    char *path = format_text("themes/%s.ini", name);
    int status = 0;

    replace_text(&path, user_path(PLACE_CONFIG, path));
    if (is_file(path) || built_in(name)) {
        read_ini_text(notices, "default", built_in("default"), set_look, theme);
        if (is_file(path))
            read_ini_file(notices, path, set_look, theme);
        else
            read_ini_text(notices, name, built_in(name), set_look, theme);
        replace_text(&theme->name, copy_text(name));
    } else {
        status =
            fail("There is no theme '%s'. Press t to go through them, or write %s.", name, path);
    }

    free(path);
    return status;
}

void theme_names(text_list *out)
{
    char *folder = user_path(PLACE_CONFIG, "themes");
    text_list files = {0};

    for (size_t i = 0; built_in_themes[i][0]; i++)
        list_push(out, copy_text(built_in_themes[i][0]));

    list_folder(&files, folder);
    each_item (file, &files) {
        if (!ends_with(*file, ".ini"))
            continue;

        (*file)[strlen(*file) - strlen(".ini")] = '\0';
        if (!built_in(*file))
            list_push(out, copy_text(*file));
    }

    text_list_free(&files);
    free(folder);
}
