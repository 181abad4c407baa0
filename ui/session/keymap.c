#include "keymap.h"

#include "base/error.h"
#include "base/text.h"

static int read_keys(struct binding *binding, const char *names)
{
    int keys[MOST_KEYS] = {0};

    for (int count = 0; *names; names += strspn(names, " \t")) {
        size_t length = strcspn(names, " \t");

        if (count == MOST_KEYS)
            return fail("An action can have %d keys at most.", MOST_KEYS);
        keys[count] = key_from_name(names, length);
        if (keys[count++] < 0)
            return fail("'%.*s' is no key. Use a letter, or a name such as space, ctrl-r or f5.",
                        (int)length, names);
        names += length;
    }

    memcpy(binding->keys, keys, sizeof keys);
    return 0;
}

void keymap_add(struct keymap *keymap, enum action action, const struct action_info *info,
                const char *heading)
{
    keymap->bindings[action] = (struct binding){.info = info, .heading = heading};
    read_keys(&keymap->bindings[action], info->keys);
}

int keymap_bind(struct keymap *keymap, enum action action, const char *keys)
{
    if (read_keys(&keymap->bindings[action], keys) < 0)
        return -1;

    keymap->bindings[action].precedence = ++keymap->rebound_count;
    return 0;
}

int keymap_bind_more(struct keymap *keymap, enum action action, const char *keys)
{
    struct binding before = keymap->bindings[action];
    int *now = keymap->bindings[action].keys;
    int count = 0;

    if (keymap_bind(keymap, action, keys) < 0)
        return -1;

    while (count < MOST_KEYS && now[count])
        count++;
    memcpy(now + count, before.keys, (size_t)(MOST_KEYS - count) * sizeof *now);
    return 0;
}

static bool has_key(const struct binding *binding, int key)
{
    for (int i = 0; i < MOST_KEYS && binding->keys[i]; i++)
        if (binding->keys[i] == key)
            return true;
    return false;
}

/* Whether the user has given the key to another action, which would get it in place of this one. */
static bool is_taken(const struct keymap *keymap, const struct binding *binding, int key)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct binding *other = &keymap->bindings[action];

        if (other->precedence > binding->precedence && has_key(other, key) &&
            (other->is_offered || !binding->is_offered))
            return true;
    }
    return false;
}

enum action keymap_find(const struct keymap *keymap, int key)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct binding *binding = &keymap->bindings[action];

        if (binding->is_offered && has_key(binding, key) && !is_taken(keymap, binding, key))
            return action;
    }
    return ACTION_NONE;
}

enum action keymap_named(const struct keymap *keymap, const char *name)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        if (same_text(keymap->bindings[action].info->name, name))
            return action;
    return ACTION_NONE;
}

void keymap_describe(struct buffer *out, const struct keymap *keymap, enum action action, int most)
{
    const struct binding *binding = &keymap->bindings[action];
    int count = 0;

    for (int i = 0; i < MOST_KEYS && binding->keys[i] && count < most; i++) {
        if (!is_taken(keymap, binding, binding->keys[i])) {
            buffer_add_text(out, count++ ? " " : "");
            add_key_name(out, binding->keys[i]);
        }
    }
    if (!count)
        buffer_format(out, ":%s", binding->info->name);
}
