#include "words.h"

#include <string.h>
#include <strings.h>

bool is_among(const char *word, const char *words)
{
    for (const char *at = words; word && *word && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && strchr(" ", at[strlen(word)]))
            return true;
    return false;
}

bool has_part(const char *name, const char *words)
{
    for (const char *word = words; name && *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");

        for (const char *at = name; *at; at++)
            if ((*at | ' ') == (*word | ' ') && strncasecmp(at, word, length) == 0)
                return true;
        word += length;
    }
    return false;
}

bool has_ending(const char *name, const char *words)
{
    size_t name_length = name ? strlen(name) : 0;

    for (const char *word = words; name && *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");

        if (length <= name_length && strncasecmp(name + name_length - length, word, length) == 0)
            return true;
        word += length;
    }
    return false;
}
