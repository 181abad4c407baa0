/* Looks a word up among the valid ones, and names the nearest when it is a typo. */
#ifndef FP8EMU_WORDS_H
#define FP8EMU_WORDS_H

#include <stdbool.h>

/* Lists of these end with one that has no name. */
struct word {
    const char *name;
    const char *help;
};

/* To lower case, whatever the locale. */
void fold_case(char *text);

/* Levenshtein's distance. It looks only at the start of a very long word. */
int edit_distance(const char *a, const char *b);

struct lookup {
    const char *word;
    const char *nearest;
    int distance;
};

/* True if `candidate`, which may be NULL, is the word. Otherwise notes how close it came. */
bool lookup_offer(struct lookup *lookup, const char *candidate);

/* Fails for a word that no candidate matched. `what` is a noun such as "format". */
int lookup_fail(const struct lookup *lookup, const char *what);

#endif
