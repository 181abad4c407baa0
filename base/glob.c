#include "glob.h"

#include "utf8.h"

static uint32_t take_character(const char **text)
{
    uint32_t character = 0;

    *text += utf8_read(&character, *text, strnlen(*text, 4));
    return character;
}

static uint32_t other_case(uint32_t character)
{
    uint32_t small = character | 0x20;

    return small >= 'a' && small <= 'z' ? character ^ 0x20 : character;
}

static bool is_negation(char mark)
{
    return mark == '!' || mark == '^';
}

/* The ] that closes the set at `glob`, or NULL if there is no set. */
static const char *end_of_set(const char *glob)
{
    const char *first = *glob == '[' ? glob + 1 + is_negation(glob[1]) : "";

    return *first ? strchr(first + 1, ']') : NULL;
}

static bool set_holds(const char *members, const char *end, uint32_t character)
{
    while (members < end) {
        uint32_t low = take_character(&members);
        uint32_t high = low;

        if (*members == '-' && members + 1 < end) {
            members++;
            high = take_character(&members);
        }
        if (low <= character && character <= high)
            return true;
    }
    return false;
}

/* Moves both past one character, and tells whether they agree on it. */
static bool take_one(const char **glob, const char **text, bool ignores_case)
{
    const char *end = end_of_set(*glob);
    uint32_t character = take_character(text);
    uint32_t twin = ignores_case ? other_case(character) : character;

    if (!end) {
        uint32_t wanted = take_character(glob);

        return wanted == '?' || wanted == character || wanted == twin;
    }

    bool negates = is_negation((*glob)[1]);
    const char *members = *glob + 1 + negates;

    *glob = end + 1;
    return negates != (set_holds(members, end, character) || set_holds(members, end, twin));
}

/* After a mismatch, only the last star need take one more character. */
bool glob_matches(const char *glob, const char *text, bool ignores_case)
{
    const char *after_star = NULL;
    const char *taken = NULL;

    while (*text) {
        if (*glob == '*') {
            after_star = ++glob;
            taken = text;
        } else if (!*glob || !take_one(&glob, &text, ignores_case)) {
            if (!after_star)
                return false;
            take_character(&taken);
            glob = after_star;
            text = taken;
        }
    }
    return !glob[strspn(glob, "*")];
}
