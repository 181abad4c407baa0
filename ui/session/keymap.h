/* Which keys each action has. Several may share a key, as a view offers only some of them. */
#ifndef UI_KEYMAP_H
#define UI_KEYMAP_H

#include "actions.h"
#include "ui/terminal/keys.h"

enum {
    MOST_KEYS = 6
};

struct binding {
    const struct action_info *info;
    const char *heading; /* of the section of the help that it begins, or NULL */
    int keys[MOST_KEYS];
    int precedence;  /* 0 for its usual keys; the user's later bindings have more */
    bool is_offered; /* by the view on screen */
    bool is_in_bar;  /* of that view, if there is room */
};

struct keymap {
    struct binding bindings[ACTION_COUNT];
    int rebound_count;
};

/* Gives an action its usual keys. */
void keymap_add(struct keymap *keymap, enum action action, const struct action_info *info,
                const char *heading);

/* Gives an action these keys, separated by spaces, in place of those that it had. */
int keymap_bind(struct keymap *keymap, enum action action, const char *keys);

/* The same, but it keeps those that it had. */
int keymap_bind_more(struct keymap *keymap, enum action action, const char *keys);

/* These two give ACTION_NONE if there is none. The first finds only what is offered. */
enum action keymap_find(const struct keymap *keymap, int key);
enum action keymap_named(const struct keymap *keymap, const char *name);

/* Appends up to `most` of an action's keys, or its `:` command if it has none. */
void keymap_describe(struct buffer *out, const struct keymap *keymap, enum action action, int most);

#endif
