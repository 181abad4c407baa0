/* Why a layer hurts, in words and small charts: for the screen, the command and the report. */
#ifndef UI_EXPLANATIONS_H
#define UI_EXPLANATIONS_H

#include "base/buffer.h"
#include "core/results/explanation.h"
#include "core/search/fixes.h"

/* An estimate that has an explanation, with what is needed to name its tensors. */
struct explained {
    const struct estimate *estimate;
    enum site_kind kind;
    bool hides_samples; /* no token's text is given */
};

struct explained explained_in(const struct workspace *workspace, const struct estimate *estimate);

/* "input", "weight", "keys". NULL stands for the one that the profiles are of. */
const char *operand_name(struct explained layer, const json_t *operand);

/* One or two sentences. */
void describe_cause(struct buffer *out, struct explained layer);

/* The most harmful channels beside the largest tokens, as a table of at most so many rows. */
void describe_channels_and_tokens(struct buffer *out, struct explained layer, size_t rows);

/* Gives the one-cell text for a level from 0 to 1. */
typedef const char *cell_maker(double level);

enum {
    PROFILE_COUNT = 4,
    PROFILE_BINS = 64,
    PROFILE_LABEL_WIDTH = 17
};

/* A label, and then at most `width` cells: magnitude or harm, by channel or by token. */
void describe_profile(struct buffer *out, struct explained layer, int profile, int width,
                      cell_maker *cell);

/* Lines of at most `width` cells, each after a label: tokens go down, and channels across. */
void describe_heat_map(struct buffer *out, struct explained layer, int rows, int width,
                       cell_maker *cell);

/* The profiles, the heat map and the table, for a page of any length. */
void describe_charts(struct buffer *out, struct explained layer, cell_maker *bar, cell_maker *heat);

/* "nothing", "+1.2 MB"; or without a weight, "-3% FLOPs". */
void describe_cost(struct buffer *out, const struct fix *fix);

/* A table, with its heading. */
void describe_fixes(struct buffer *out, const fix_list *fixes, double harm);

#endif
