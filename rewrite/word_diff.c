/* Which words of a line another line lacks, for marking them on the screen. */
#include "diff.h"

#include "base/text.h"

enum {
    MOST_WORDS = 512
};

struct words {
    const char *text;
    size_t starts[MOST_WORDS + 1];
    int count;
};

/* A word is a name, a number or one other byte. On a very long line, the last takes the rest. */
static void split_words(struct words *words, const char *text, size_t length)
{
    words->text = text;
    words->count = 0;

    for (size_t i = 0; i < length && words->count < MOST_WORDS; i++)
        if (i == 0 || !is_word_byte(text[i]) || !is_word_byte(text[i - 1]))
            words->starts[words->count++] = i;
    words->starts[words->count] = length;
}

/* The length of the word if both are the same, else 0: long matches count for more than commas. */
static uint32_t match(const struct words *a, int i, const struct words *b, int j)
{
    size_t length = a->starts[i + 1] - a->starts[i];

    if (length != b->starts[j + 1] - b->starts[j] ||
        memcmp(a->text + a->starts[i], b->text + b->starts[j], length) != 0)
        return 0;
    return (uint32_t)length;
}

void diff_words(uint8_t *marks, uint8_t mark, const char *line, size_t length, const char *other,
                size_t other_length)
{
    struct words a;
    struct words b;

    split_words(&a, line, length);
    split_words(&b, other, other_length);

    /* common[i][j] is the longest common subsequence of the words from i and from j on. */
    uint32_t(*common)[b.count + 1] = allocate((size_t)a.count + 1, sizeof *common);
    for (int i = a.count - 1; i >= 0; i--) {
        for (int j = b.count - 1; j >= 0; j--) {
            uint32_t skipping = MAX(common[i + 1][j], common[i][j + 1]);
            uint32_t taking = common[i + 1][j + 1] + match(&a, i, &b, j);
            common[i][j] = MAX(skipping, taking);
        }
    }

    for (int i = 0, j = 0; i < a.count;) {
        uint32_t gain = j < b.count ? match(&a, i, &b, j) : 0;
        bool is_kept = gain && common[i][j] == common[i + 1][j + 1] + gain;

        if (!is_kept && j < b.count && common[i][j + 1] > common[i + 1][j]) {
            j++;
            continue;
        }
        memset(marks + a.starts[i], is_kept ? 0 : mark, a.starts[i + 1] - a.starts[i]);
        i++;
        j += is_kept;
    }
    free(common);
}
