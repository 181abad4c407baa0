/* What operations do to meanings. A larger input never gives a smaller result. */
#ifndef REWRITE_ALGEBRA_H
#define REWRITE_ALGEBRA_H

#include "meaning.h"

/* What is known of a call's arguments. */
struct arguments {
    meaning first;
    meaning all;   /* of the positional ones together */
    meaning dtype; /* of `dtype=` */
    bool has_dtype;
    int count; /* of the positional ones */
};

meaning meaning_of_operation(const char *symbol, meaning left, meaning right);
meaning meaning_of_call(meaning callee, const struct arguments *arguments);

/* One element, from indexing, iterating or unpacking. */
meaning meaning_of_element(meaning whole);

#endif
