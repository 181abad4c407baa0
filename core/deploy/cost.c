/*
 * Each product takes the longer of its arithmetic and its memory traffic, and a fixed time besides.
 * The norms and activations between products pass each input and output through memory once more.
 */
#include "cost.h"

#include "base/text.h"
#include "cost_kernels.h"

#include <math.h>

/* Fitted to compiled models on an H100. */
static const double bandwidth_efficiency = 0.9;
static const double layer_seconds = 7e-6; /* a product's launch, and the small kernels near it */
static const double cast_seconds = 0.8e-6;
static const double sibling_share = 0.75;  /* of those two, where siblings run as one product */
static const double host_seconds = 120e-6; /* Python's time for a layer, outside a CUDA graph */

/* Projections that make keys or values. Those that make queries too have as many as inputs. */
static const char *const cached_names[] = {
    "k_proj", "v_proj", "key", "value", "wk", "wv", "k", "v", "kv_proj", "kv_a_proj_with_mqa",
};
static const char *const joined_names[] = {"qkv_proj", "query_key_value", "c_attn", "Wqkv", "wqkv"};

/* Parts of a model that run once for each request, and so cache nothing for each token. */
static const char *const uncached_parts[] = {"encoder", "vision", "visual",
                                             "audio",   "cross",  "EncDec"};

static bool is_in_decoder(const struct outline_row *row)
{
    each_row (part, uncached_parts)
        if (strstr(row->path, *part))
            return false;
    return true;
}

static double cached_values(const struct outline_row *row)
{
    const char *name = after_last_dot(row->path);

    if (find_name(name, cached_names, COUNT(cached_names)) >= 0)
        return row->outputs;
    if (find_name(name, joined_names, COUNT(joined_names)) >= 0)
        return MAX(row->outputs - row->inputs, 0);
    return 0;
}

static struct cost predict_cache(const struct outline *outline)
{
    double values = 0;
    double attentions = 0;
    double bits = 0;

    each_item (row, &outline->rows) {
        if (!is_in_decoder(row))
            continue;
        values += row->count * cached_values(row);
        attentions += row->weights > 0 ? 0 : row->count;
        bits += row->weights > 0 ? 0 : row->count * cache_bits(row->recipe);
    }
    return (struct cost){values * PLAIN_BITS / 8,
                         values * (attentions > 0 ? bits / attentions : PLAIN_BITS) / 8};
}

/* A decoder alone, whose work goes by tokens. */
static bool is_language_model(const struct outline *outline)
{
    each_item (row, &outline->rows)
        if (!is_in_decoder(row))
            return false;
    return outline->generates;
}

/* The widest layer outside the blocks. In prefill it sees only each sequence's last token. */
static const struct outline_row *find_head(const struct outline *outline)
{
    const struct outline_row *head = NULL;

    each_item (row, &outline->rows)
        if (!strchr(row->path, '*') && (!head || row->outputs > head->outputs))
            head = row;
    return head;
}

static double fixed_seconds(const struct outline_row *row, struct kernel kernel)
{
    if (kernel.input_bits >= PLAIN_BITS)
        return layer_seconds;

    return (row->is_fused ? sibling_share : 1) * (layer_seconds + cast_seconds);
}

static double time_call(const struct outline_row *row, struct kernel kernel, double tokens,
                        const struct gpu *gpu)
{
    double per_bit = 1e-9 / 8 / (bandwidth_efficiency * gpu->bandwidth);
    double matrix = row->outputs * row->inputs;
    double rows = tokens * row->uses;

    /* Only the experts that some token chooses are read. */
    double share_read =
        row->weights > matrix ? 1 - pow(1 - matrix / row->weights, rows) : fmin(rows, 1);

    /* A convolution's rows overlap, so it reads about as much as it writes. */
    double inputs = row->is_convolution ? fmin(row->inputs, row->outputs) : row->inputs;
    double passing = per_bit * rows * (inputs * kernel.input_bits + row->outputs * PLAIN_BITS);
    double moving = per_bit * share_read * row->weights * kernel.weight_bits + passing;
    double computing = 2 * rows * matrix / kernel.flops;

    return fixed_seconds(row, kernel) * fmin(rows, 1) + fmax(computing, moving) + passing;
}

/* `tokens` are shared among the `calls` of each layer. */
static void add_time(struct cost *seconds, const struct outline_row *row, double tokens,
                     double calls, const struct gpu *gpu)
{
    seconds->bf16 += row->count * calls * time_call(row, plain_kernel(gpu), tokens / calls, gpu);
    seconds->planned +=
        row->count * calls * time_call(row, choose_kernel(row, gpu), tokens / calls, gpu);
}

static void add_weights(struct gain *gain, const struct outline_row *row)
{
    struct kernel kernel = choose_kernel(row, gain->gpu);
    double per_bit = row->count * row->weights / 8;

    /* The embedding keeps its own copy of a tied weight. */
    bool is_copied = row->is_tied && kernel.weight_bits != PLAIN_BITS;
    gain->weight_bytes.bf16 += per_bit * PLAIN_BITS;
    gain->weight_bytes.planned += per_bit * (kernel.weight_bits + (is_copied ? PLAIN_BITS : 0));
    gain->lacks_arithmetic |= row->weights > 0 && kernel.lacks_arithmetic;
}

static void add_to_both(struct cost *cost, double amount)
{
    cost->bf16 += amount;
    cost->planned += amount;
}

/* The GPU cannot finish before Python has launched its work. */
static void wait_for_host(struct cost *seconds, double launches)
{
    seconds->bf16 = fmax(seconds->bf16, launches * host_seconds);
    seconds->planned = fmax(seconds->planned, launches * host_seconds);
}

static void predict_times(struct gain *gain, const struct outline *outline)
{
    const struct gpu *gpu = gain->gpu;
    const struct outline_row *head = find_head(outline);
    bool is_by_tokens = is_language_model(outline);
    struct cost *pass = is_by_tokens ? &gain->prefill_seconds : &gain->evaluation_seconds;
    double tokens = is_by_tokens ? PREFILL_SEQUENCES * PREFILL_LENGTH : outline->tokens;
    double launches = 0;

    each_item (row, &outline->rows) {
        if (row->weights <= 0)
            continue;

        double calls = is_by_tokens ? 1 : fmax(row->calls, 1);
        add_time(pass, row, is_by_tokens && row == head ? PREFILL_SEQUENCES : tokens, calls, gpu);
        launches += row->count * calls;
        if (is_by_tokens)
            add_time(&gain->decode_seconds, row, DECODE_SEQUENCES, 1, gpu);
    }

    add_to_both(pass, tokens * outline->other_flops / plain_kernel(gpu).flops);
    wait_for_host(pass, launches);
}

struct gain predict_gain(const struct outline *outline, const struct gpu *gpu)
{
    struct gain gain = {.gpu = gpu};

    each_item (row, &outline->rows)
        add_weights(&gain, row);
    if (!cost_applies(gain.weight_bytes))
        return (struct gain){.gpu = gpu};

    double other_bytes = outline->parameters * PLAIN_BITS / 8 - gain.weight_bytes.bf16;
    add_to_both(&gain.weight_bytes, fmax(other_bytes, 0));
    if (outline->generates)
        gain.cache_bytes = predict_cache(outline);
    predict_times(&gain, outline);
    return gain;
}

struct gain predict_selection(const struct selection *selection, const struct trace *baseline,
                              const struct gpu *gpu)
{
    struct outline outline;

    outline_make(&outline, selection, baseline);
    struct gain gain = predict_gain(&outline, gpu);
    outline_free(&outline);
    return gain;
}

static json_t *memory_to_json(struct cost bytes)
{
    return cost_applies(bytes)
               ? json_pack("{s:o, s:o, s:o}", "bf16_bytes", json_finite(round(bytes.bf16)), "bytes",
                           json_finite(round(bytes.planned)), "share",
                           json_finite(bytes.planned / bytes.bf16))
               : json_null();
}

static json_t *time_to_json(struct cost seconds)
{
    return cost_applies(seconds)
               ? json_pack("{s:o, s:o, s:o}", "bf16_seconds", json_finite(seconds.bf16), "seconds",
                           json_finite(seconds.planned), "speedup",
                           json_finite(seconds.bf16 / seconds.planned))
               : json_null();
}

json_t *gain_to_json(const struct gain *gain)
{
    if (!cost_applies(gain->weight_bytes))
        return json_null();
    return json_pack(
        "{s:s, s:o, s:o, s:o, s:o, s:o}", "gpu", gain->gpu->name, "weights",
        memory_to_json(gain->weight_bytes), "kv_cache_per_token", memory_to_json(gain->cache_bytes),
        "prefill", time_to_json(gain->prefill_seconds), "decode",
        time_to_json(gain->decode_seconds), "evaluation", time_to_json(gain->evaluation_seconds));
}
