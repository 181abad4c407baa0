#include "explanations.h"

#include "describe.h"

#include <math.h>

#define MOSTLY 0.65 /* of the harm, for one operand to be named alone */

enum {
    HEAT_ROWS = 8,
    TABLE_ROWS = 5,
};

static const struct {
    const char *label;
    const char *member;
    const char *key;
} profiles[PROFILE_COUNT] = {
    {"size by channel", "by_channel", "amax"},
    {"size by token", "by_token", "amax"},
    {"harm by channel", "by_channel", "share"},
    {"harm by token", "by_token", "share"},
};

struct explained explained_in(const struct workspace *workspace, const struct estimate *estimate)
{
    return (struct explained){estimate, workspace_site(workspace, estimate->site).site->kind,
                              false};
}

const char *operand_name(struct explained layer, const json_t *operand)
{
    static const char *const keys[] = {"q", "k", "v", "p"};
    static const char *const names[] = {"queries", "keys", "values", "probabilities"};
    const json_t *explanation = layer.estimate->explanation;
    const char *key =
        json_member_text(operand ? operand : explanation, operand ? "key" : "operand");
    int place = find_name(key, keys, COUNT(keys));
    bool has_weight = layer.kind != KIND_ADD && layer.kind != KIND_MATMUL;
    const json_t *other = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(explanation, "operands"), i, other)
        has_weight |= layer.kind != KIND_ADD && json_is_true(json_object_get(other, "is_weight"));

    if (place >= 0)
        return names[place];
    if (has_weight)
        return json_is_true(json_object_get(operand, "is_weight")) ? "weight" : "input";
    if (layer.kind == KIND_ADD)
        return *key == 'a' ? "first addend" : "second addend";
    return *key == 'a' ? "first factor" : "second factor";
}

/* "3,186", "12.3", "0.06" */
static void add_figure(struct buffer *out, double value)
{
    if (value >= 1000 && value < 999999)
        buffer_format(out, "%ld,%03ld", lround(value) / 1000, lround(value) % 1000);
    else
        buffer_format(out, "%.*g", value >= 10 ? 3 : 2, value);
}

/* In the text, # stands for the next of the figures, and % for the next as a share. */
static void add_with_figures(struct buffer *out, const char *text, const double *figures)
{
    for (; *text; text++) {
        if (*text == '#')
            add_figure(out, *figures++);
        else if (*text == '%')
            describe_share(out, 0, *figures++);
        else
            buffer_add_byte(out, *text);
    }
}

static void describe_blame(struct buffer *out, struct explained layer, struct diagnosis diagnosis)
{
    const json_t *explanation = layer.estimate->explanation;
    const json_t *operands = json_object_get(explanation, "operands");
    double share = json_member_number(diagnosis.operand, "share");
    const json_t *operand = NULL;
    size_t i = 0;

    if (share >= MOSTLY) {
        buffer_format(out, "%.0f%% of its harm is from the %s", 100 * share,
                      operand_name(layer, diagnosis.operand));
    } else {
        buffer_add_text(out, "Its harm is from");
        json_array_foreach (operands, i, operand)
            buffer_format(out, "%s the %s (%.0f%%)",
                          !i                                  ? ""
                          : i + 1 < json_array_size(operands) ? ","
                                                              : " and",
                          operand_name(layer, operand), 100 * json_member_number(operand, "share"));
    }

    if (diagnosis.channels)
        add_with_figures(
            out, ", mostly in # of # channels",
            (double[]){(double)diagnosis.channels, json_member_number(explanation, "width")});
    buffer_add_text(out, ". ");
}

static void add_token_text(struct buffer *out, struct explained layer, const json_t *token,
                           const char *before)
{
    const char *text = json_string_value(json_object_get(token, "text"));

    if (text && !layer.hides_samples) {
        buffer_format(out, "%s\"", before);
        add_field(out, text);
        buffer_add_byte(out, '"');
    }
}

/* Where the largest tokens all stand first, it is the place that matters and not the text. */
static void describe_place(struct buffer *out, struct explained layer)
{
    const json_t *tokens = json_object_get(layer.estimate->explanation, "tokens");
    const json_t *largest = json_array_get(tokens, 0);
    bool is_first = json_member_count(layer.estimate->explanation, "length") > 1;
    const json_t *token = NULL;
    size_t i = 0;

    json_array_foreach (tokens, i, token)
        is_first &= !json_member_count(token, "position") ||
                    json_member_number(token, "amax") < json_member_number(largest, "amax") / 2;

    if (is_first) {
        buffer_add_text(out, "at the first token");
    } else if (json_is_integer(json_object_get(largest, "sample"))) {
        buffer_format(out, "at token %.0f", json_member_number(largest, "position"));
        add_token_text(out, layer, largest, " ");
        buffer_format(out, " of sample %.0f", json_member_number(largest, "sample"));
    } else {
        buffer_add_text(out, "at a few tokens");
    }
    buffer_format(out, ", in channel %.0f", json_member_number(largest, "channel"));
}

static void describe_spike(struct buffer *out, struct explained layer, const json_t *operand)
{
    const json_t *explanation = layer.estimate->explanation;

    buffer_format(out, "A spike in the %s reaches ", operand_name(layer, NULL));
    add_with_figures(out, "# (the median is #) ",
                     (double[]){json_member_number(explanation, "amax"),
                                json_member_number(explanation, "median")});
    describe_place(out, layer);
    buffer_add_text(out, json_is_true(json_object_get(operand, "is_weight"))
                             ? ", and magnifies the weight's error."
                             : ", and errors grow with the values.");
}

static void describe_outliers(struct buffer *out, struct explained layer, enum cause cause)
{
    const json_t *explanation = layer.estimate->explanation;
    const json_t *outliers = json_object_get(explanation, "outliers");
    size_t count = json_member_count(outliers, "channels");

    buffer_format(out, "In the %s, %zu outlier channel%s (%s%.0f) reach%s ",
                  operand_name(layer, NULL), count, plural(count),
                  count > 1 ? "such as " : "number ", json_member_number(outliers, "largest"),
                  count > 1 ? "" : "es");
    add_with_figures(
        out,
        cause == CAUSE_OUTLIERS
            ? "#, where a usual one reaches #, and % of the harm is there."
            : "#, where a usual one reaches #, so the scale is too coarse for the others.",
        (double[]){json_member_number(explanation, "amax"),
                   json_member_number(outliers, "usual_amax"),
                   json_member_number(outliers, "share")});
}

static struct fp8emu_description cast_of_operand(struct explained layer, const json_t *operand)
{
    const struct site_tensor *tensor = tensors_of_kind(layer.kind);

    while (tensor[1].key && !same_text(tensor->key, json_member_text(operand, "key")))
        tensor++;
    return cast_in(layer.estimate->recipe, tensor->role);
}

static void describe_flushing(struct buffer *out, struct explained layer, const json_t *operand)
{
    struct fp8emu_description cast = cast_of_operand(layer, operand);

    describe_share(out, 0, inner_number(operand, "flushed", "values"));
    if (cast.block == FP8EMU_BLOCK_NONE) {
        buffer_format(out,
                      " of its values are flushed to zero: they have no scale, and %s has nothing "
                      "below %.2g.",
                      cast.format.name, (double)cast.format.least_subnormal);
        return;
    }

    buffer_format(out, " of the values in the %s are flushed to zero, as ",
                  operand_name(layer, operand));
    add_with_figures(out,
                     cast.amax == FP8EMU_AMAX_DYNAMIC
                         ? "they share a scale with values of up to #."
                         : "their scale was set beforehand, or by values of up to #.",
                     (double[]){json_member_number(operand, "amax")});
}

static void describe_clipping(struct buffer *out, struct explained layer, const json_t *operand)
{
    struct fp8emu_description cast = cast_of_operand(layer, operand);

    buffer_format(out, "%s clips the %s at ",
                  cast.amax == FP8EMU_AMAX_STATIC    ? "A static scale"
                  : cast.amax == FP8EMU_AMAX_DELAYED ? "A delayed scale"
                                                     : "The format's range",
                  operand_name(layer, operand));
    add_with_figures(out, "#, but % of the values go beyond that, up to #.",
                     (double[]){json_member_number(operand, "limit"),
                                inner_number(operand, "clipped", "values"),
                                json_member_number(operand, "amax")});
}

void describe_cause(struct buffer *out, struct explained layer)
{
    struct diagnosis diagnosis = diagnose(layer.estimate->explanation);

    describe_blame(out, layer, diagnosis);
    if (diagnosis.cause == CAUSE_CLIPPING)
        describe_clipping(out, layer, diagnosis.operand);
    else if (diagnosis.cause == CAUSE_FLUSHING)
        describe_flushing(out, layer, diagnosis.operand);
    else if (diagnosis.cause == CAUSE_SPIKE)
        describe_spike(out, layer, diagnosis.operand);
    else if (diagnosis.cause != CAUSE_NONE)
        describe_outliers(out, layer, diagnosis.cause);
    else
        buffer_add_text(out,
                        "Nothing special: no spike, outlier, clipping or flushing is to blame.");
}

void describe_channels_and_tokens(struct buffer *out, struct explained layer, size_t rows)
{
    const json_t *channels = json_object_get(layer.estimate->explanation, "channels");
    const json_t *tokens = json_object_get(layer.estimate->explanation, "tokens");

    buffer_add_text(out, "channel   harm      amax  |  sample  token   harm      amax\n");
    for (size_t i = 0; i < MIN(rows, json_array_size(channels)); i++) {
        const json_t *channel = json_array_get(channels, i);
        const json_t *token = json_array_get(tokens, i);

        buffer_format(out, "%7.0f", json_member_number(channel, "index"));
        describe_share(out, 7, json_member_number(channel, "share"));
        buffer_format(out, "%10.4g  |", json_member_number(channel, "amax"));
        if (json_is_integer(json_object_get(token, "sample")))
            buffer_format(out, "%8.0f%7.0f", json_member_number(token, "sample"),
                          json_member_number(token, "position"));
        else if (token)
            buffer_format(out, "%8s%7s", "-", "-");

        if (token) {
            describe_share(out, 7, json_member_number(token, "share"));
            buffer_format(out, "%10.4g", json_member_number(token, "amax"));
            add_token_text(out, layer, token, "  ");
        }
        buffer_add_byte(out, '\n');
    }
}

void describe_profile(struct buffer *out, struct explained layer, int profile, int width,
                      cell_maker *cell)
{
    const json_t *values =
        json_object_get(json_object_get(layer.estimate->explanation, profiles[profile].member),
                        profiles[profile].key);
    size_t count = json_array_size(values);
    size_t cells = MIN(count, (size_t)MAX(width, 1));
    double *levels = allocate(cells + 1, sizeof *levels);
    double greatest = 0;

    for (size_t i = 0; i < count; i++) {
        double *level = &levels[i * cells / count];

        *level = fmax(*level, json_number_value(json_array_get(values, i)));
        greatest = fmax(greatest, *level);
    }

    buffer_format(out, "%-*s", PROFILE_LABEL_WIDTH, profiles[profile].label);
    for (size_t i = 0; i < cells; i++)
        buffer_add_text(out, cell(greatest > 0 ? levels[i] / greatest : 0));
    free(levels);
}

/* The greatest digit among some lines and columns of the map, as a level. */
static double heat_in(const json_t *heat, size_t first, size_t end, size_t left, size_t right)
{
    int level = 0;

    for (size_t line = first; line < end; line++) {
        const json_t *text = json_array_get(heat, line);

        for (size_t at = left; at < MIN(right, json_string_length(text)); at++)
            level = MAX(level, json_string_value(text)[at] - '0');
    }
    return fmin(level / 9.0, 1);
}

void describe_heat_map(struct buffer *out, struct explained layer, int rows, int width,
                       cell_maker *cell)
{
    const json_t *heat = json_object_get(layer.estimate->explanation, "heat");
    size_t lines = json_array_size(heat);
    size_t columns = json_string_length(json_array_get(heat, 0));
    size_t shown = MIN(lines, (size_t)MAX(rows, 1));
    size_t cells = MIN(columns, (size_t)MAX(width, 1));
    size_t step = json_member_count(layer.estimate->explanation, "heat_step");

    for (size_t row = 0; row < shown; row++) {
        size_t first = row * lines / shown;

        buffer_format(out, "%-7s %-*zu", row ? "" : "token", PROFILE_LABEL_WIDTH - 8, first * step);
        for (size_t i = 0; i < cells; i++)
            buffer_add_text(out, cell(heat_in(heat, first, (row + 1) * lines / shown,
                                              i * columns / cells, (i + 1) * columns / cells)));
        buffer_add_byte(out, '\n');
    }
}

void describe_charts(struct buffer *out, struct explained layer, cell_maker *bar, cell_maker *heat)
{
    buffer_format(out, "The %s:\n", operand_name(layer, NULL));
    for (int i = 0; i < PROFILE_COUNT; i++) {
        describe_profile(out, layer, i, PROFILE_BINS, bar);
        buffer_add_byte(out, '\n');
    }
    buffer_add_text(out, "\nIts size, with the channels across:\n");
    describe_heat_map(out, layer, HEAT_ROWS, PROFILE_BINS, heat);
    buffer_add_byte(out, '\n');
    describe_channels_and_tokens(out, layer, TABLE_ROWS);
}

void describe_cost(struct buffer *out, const struct fix *fix)
{
    double size = fabs(fix->bytes);

    if (size >= 1e3)
        buffer_format(out, "%+.3g %s",
                      fix->bytes / (size >= 999.5e6   ? 1e9
                                    : size >= 999.5e3 ? 1e6
                                                      : 1e3),
                      size >= 999.5e6   ? "GB"
                      : size >= 999.5e3 ? "MB"
                                        : "kB");
    else if (size > 0)
        buffer_format(out, "%+.0f B", fix->bytes);
    else if (!(fix->flops > 0))
        buffer_add_text(out, "nothing");
    else
        buffer_format(out, "-%.2g%% FLOPs", 100 * fix->flops);
}

void describe_fixes(struct buffer *out, const fix_list *fixes, double harm)
{
    struct buffer cost = {0};

    buffer_add_text(out, "fix          harm left      cost\n");
    each_item (fix, fixes) {
        buffer_truncate(&cost, 0);
        describe_cost(&cost, fix);
        buffer_format(out, "%-16s", fix->label);
        describe_share(out, 6, harm > 0 ? fix->harm / harm : 0);
        buffer_format(out, " %9s\n", cost.data);
    }
    buffer_free(&cost);
}
