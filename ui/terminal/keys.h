/* What the user types, pastes and clicks. */
#ifndef UI_KEYS_H
#define UI_KEYS_H

#include "base/buffer.h"

/* Below 256 a key is a byte. */
enum key {
    PRESS_TAB = '\t',
    PRESS_ENTER = '\r',
    PRESS_ESCAPE = 27,
    PRESS_BACKSPACE = 127,
    PRESS_UP = 256,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_DELETE,
    PRESS_BACK_TAB,
    PRESS_F1, /* and the other eleven after it */
};

#define CONTROL(letter) ((letter)&0x1F)

struct input {
    enum {
        INPUT_KEY,
        INPUT_PASTED, /* one byte of a paste, in `key` */
        INPUT_CLICK,
        INPUT_DRAG,  /* the mouse has moved with a button down */
        INPUT_WHEEL, /* `key` is PRESS_UP or PRESS_DOWN */
    } type;
    int key;
    int y;
    int x;
};

/* Teaches ncurses the sequences that terminals send but their descriptions may lack. */
void keys_define(void);

/* Never waits. False when there is nothing more for now. */
bool read_input(struct input *out);

/* From a name such as "j", "space", "ctrl-r" or "f5"; or -1. */
int key_from_name(const char *name, size_t length);
void add_key_name(struct buffer *out, int key);

#endif
