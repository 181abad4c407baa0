#include "explanation.h"

#include "base/text.h"

/* Shares of a layer's harm. */
#define MUCH 0.4
#define MUCH_FLUSHED 0.3 /* at 4 bits, values that spread normally lose under 0.1 in this way */
#define MOST 0.6

/* Of the tokens or the channels. More than this stand out no longer. */
#define FEW_TOKENS 0.25
#define FEW_CHANNELS 0.125

const char *const cause_names[CAUSE_COUNT] = {"none",  "clipping", "flushing",
                                              "spike", "outliers", "outliers"};

double inner_number(const json_t *object, const char *member, const char *key)
{
    return json_member_number(json_object_get(object, member), key);
}

/* The operand whose values of that fate, or for NULL all its values, do the most harm. */
static const json_t *most_harmful(double *share, const json_t *explanation, const char *fate)
{
    const json_t *operand = NULL;
    const json_t *found = NULL;
    size_t i = 0;

    *share = 0;
    json_array_foreach (json_object_get(explanation, "operands"), i, operand) {
        double own = json_member_number(operand, "share") *
                     (fate ? inner_number(operand, fate, "share") : 1);

        found = own > *share || !found ? operand : found;
        *share = MAX(*share, own);
    }
    return found;
}

static size_t count_guilty_channels(const json_t *explanation)
{
    const json_t *channels = json_object_get(explanation, "channels");
    double most = FEW_CHANNELS * json_member_number(explanation, "width");
    double sum = 0;

    for (size_t i = 0; i < json_array_size(channels) && (double)i < most; i++)
        if ((sum += json_member_number(json_array_get(channels, i), "share")) >= MOST)
            return i + 1;
    return 0;
}

struct diagnosis diagnose(const json_t *explanation)
{
    double share = 0;
    const json_t *operand = most_harmful(&share, explanation, "clipped");

    if (share >= MUCH)
        return (struct diagnosis){CAUSE_CLIPPING, operand, 0};
    operand = most_harmful(&share, explanation, "flushed");
    if (share >= MUCH_FLUSHED)
        return (struct diagnosis){CAUSE_FLUSHING, operand, 0};

    struct diagnosis found = {CAUSE_NONE, most_harmful(&share, explanation, NULL),
                              count_guilty_channels(explanation)};
    double outliers = inner_number(explanation, "outliers", "channels");
    bool has_outliers =
        outliers > 0 && outliers <= FEW_CHANNELS * json_member_number(explanation, "width");

    operand = most_harmful(&share, explanation, "coarse");
    if (inner_number(explanation, "spikes", "share") >= MUCH &&
        inner_number(explanation, "spikes", "tokens") <= FEW_TOKENS)
        found.cause = CAUSE_SPIKE;
    else if (has_outliers && inner_number(explanation, "outliers", "share") >= MUCH)
        found.cause = CAUSE_OUTLIERS;
    else if (has_outliers && share >= MUCH_FLUSHED &&
             same_text(json_member_text(operand, "key"), json_member_text(explanation, "operand")))
        found.cause = CAUSE_SCALE_OF_OUTLIERS;
    return found;
}
