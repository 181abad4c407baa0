#include "keys.h"

#include <ctype.h>
#include <curses.h>
#include <strings.h>

enum {
    PASTE_BEGINS = KEY_MAX + 100,
    PASTE_ENDS,
};

static const struct {
    int key;
    int curses_code;
    const char *name;
    const char *sequences[3];
} named_keys[] = {
    {' ', ' ', "space", {0}},
    {PRESS_TAB, '\t', "tab", {0}},
    {PRESS_ENTER, KEY_ENTER, "enter", {0}},
    {PRESS_ENTER, '\n', "enter", {0}},
    {PRESS_ESCAPE, PRESS_ESCAPE, "esc", {0}},
    {PRESS_BACKSPACE, KEY_BACKSPACE, "backspace", {0}},
    {PRESS_BACKSPACE, '\b', "backspace", {0}},
    {PRESS_UP, KEY_UP, "up", {"\033[A", "\033OA"}},
    {PRESS_DOWN, KEY_DOWN, "down", {"\033[B", "\033OB"}},
    {PRESS_RIGHT, KEY_RIGHT, "right", {"\033[C", "\033OC"}},
    {PRESS_LEFT, KEY_LEFT, "left", {"\033[D", "\033OD"}},
    {PRESS_PAGE_UP, KEY_PPAGE, "pgup", {"\033[5~"}},
    {PRESS_PAGE_DOWN, KEY_NPAGE, "pgdn", {"\033[6~"}},
    {PRESS_HOME, KEY_HOME, "home", {"\033[H", "\033OH", "\033[1~"}},
    {PRESS_END, KEY_END, "end", {"\033[F", "\033OF", "\033[4~"}},
    {PRESS_DELETE, KEY_DC, "delete", {"\033[3~"}},
    {PRESS_BACK_TAB, KEY_BTAB, "shift-tab", {"\033[Z"}},
};

static bool is_pasting;

void keys_define(void)
{
    for (size_t i = 0; i < COUNT(named_keys); i++)
        for (size_t j = 0; j < COUNT(named_keys[i].sequences) && named_keys[i].sequences[j]; j++)
            define_key(named_keys[i].sequences[j], named_keys[i].curses_code);

    define_key("\033[200~", PASTE_BEGINS);
    define_key("\033[201~", PASTE_ENDS);
}

/* One KEY_MOUSE may stand for several events, such as a press and its release. */
static bool read_mouse(struct input *out)
{
    MEVENT event;

    do {
        if (getmouse(&event) != OK)
            return false;
    } while (!(event.bstate &
               (BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED | REPORT_MOUSE_POSITION)));

    *out = (struct input){event.bstate & BUTTON1_PRESSED         ? INPUT_CLICK
                          : event.bstate & REPORT_MOUSE_POSITION ? INPUT_DRAG
                                                                 : INPUT_WHEEL,
                          event.bstate & BUTTON4_PRESSED ? PRESS_UP : PRESS_DOWN, event.y, event.x};
    return true;
}

static int translate(int code)
{
    for (size_t i = 0; i < COUNT(named_keys); i++)
        if (named_keys[i].curses_code == code)
            return named_keys[i].key;

    if (code >= KEY_F(1) && code <= KEY_F(12))
        return PRESS_F1 + code - KEY_F(1);
    return code < PRESS_UP ? code : -1;
}

/* The rest of a sequence that nobody knows would otherwise be taken for typed keys. */
static bool skip_unknown_sequence(void)
{
    int code = getch();

    if (code != '[') {
        if (code != ERR)
            ungetch(code);
        return false;
    }

    do
        code = getch();
    while (code >= ' ' && code < '@');
    return true;
}

bool read_input(struct input *out)
{
    for (int code; (code = getch()) != ERR;) {
        if (code == PASTE_BEGINS || code == PASTE_ENDS) {
            is_pasting = code == PASTE_BEGINS;
        } else if (code == KEY_MOUSE) {
            if (read_mouse(out))
                return true;
        } else if (translate(code) >= 0 && !(code == PRESS_ESCAPE && skip_unknown_sequence())) {
            /* Ctrl-C gets out of a paste whose end was lost. */
            is_pasting &= code != CONTROL('c');
            *out = (struct input){is_pasting ? INPUT_PASTED : INPUT_KEY, translate(code), 0, 0};
            return true;
        }
    }
    return false;
}

int key_from_name(const char *name, size_t length)
{
    if (length == 1)
        return (unsigned char)name[0];

    for (size_t i = 0; i < COUNT(named_keys); i++)
        if (strlen(named_keys[i].name) == length &&
            strncasecmp(name, named_keys[i].name, length) == 0)
            return named_keys[i].key;

    if (length == strlen("ctrl-x") && strncasecmp(name, "ctrl-", strlen("ctrl-")) == 0 &&
        isalpha((unsigned char)name[length - 1]))
        return CONTROL(name[length - 1]);

    char *end = NULL;
    long number = tolower((unsigned char)name[0]) == 'f' ? strtol(name + 1, &end, 10) : 0;
    return number >= 1 && number <= 12 && end == name + length ? PRESS_F1 + (int)number - 1 : -1;
}

void add_key_name(struct buffer *out, int key)
{
    for (size_t i = 0; i < COUNT(named_keys); i++) {
        if (named_keys[i].key == key) {
            buffer_add_text(out, named_keys[i].name);
            return;
        }
    }

    if (key >= PRESS_F1)
        buffer_format(out, "f%d", key - PRESS_F1 + 1);
    else if (key < ' ')
        buffer_format(out, "ctrl-%c", key + 'a' - 1);
    else
        buffer_add_byte(out, (char)key);
}
