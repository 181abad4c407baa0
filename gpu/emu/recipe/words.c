#include "words.h"

#include "arithmetic.h"
#include "error.h"

#include <string.h>

enum {
    LONGEST_WORD = 64
};

void fold_case(char *text)
{
    for (; *text; text++)
        if (*text >= 'A' && *text <= 'Z')
            *text = (char)(*text - 'A' + 'a');
}

int edit_distance(const char *a, const char *b)
{
    int a_length = (int)strnlen(a, LONGEST_WORD);
    int b_length = (int)strnlen(b, LONGEST_WORD);
    int row[LONGEST_WORD + 1] = {0};

    for (int j = 0; j <= b_length; j++)
        row[j] = j;

    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0];

        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int replaced = diagonal + (a[i - 1] != b[j - 1]);

            diagonal = row[j];
            row[j] = (int)smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

bool lookup_offer(struct lookup *lookup, const char *candidate)
{
    if (!candidate)
        return false;
    if (strcmp(lookup->word, candidate) == 0)
        return true;

    int distance = edit_distance(lookup->word, candidate);
    if (!lookup->nearest || distance < lookup->distance) {
        lookup->nearest = candidate;
        lookup->distance = distance;
    }
    return false;
}

int lookup_fail(const struct lookup *lookup, const char *what)
{
    return emu_fail("Unknown %s '%.*s'. Did you mean '%s'?", what, LONGEST_WORD, lookup->word,
                    lookup->nearest);
}
