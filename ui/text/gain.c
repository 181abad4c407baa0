#include "gain.h"

static double percent(struct cost bytes)
{
    return 100 * bytes.planned / bytes.bf16;
}

static double speedup(struct cost seconds)
{
    return seconds.bf16 / seconds.planned;
}

void describe_gain_briefly(struct buffer *out, const struct gain *gain)
{
    if (!cost_applies(gain->weight_bytes))
        return;

    buffer_format(out, "weights %.0f%%", percent(gain->weight_bytes));
    if (gain->cache_bytes.planned != gain->cache_bytes.bf16)
        buffer_format(out, ", KV cache %.0f%%", percent(gain->cache_bytes));
    if (cost_applies(gain->evaluation_seconds))
        buffer_format(out, ", speed %.2fx", speedup(gain->evaluation_seconds));
    else
        buffer_format(out, ", prefill %.2fx, decode %.2fx", speedup(gain->prefill_seconds),
                      speedup(gain->decode_seconds));
}

void describe_gain_in_a_line(struct buffer *out, const struct outline *outline,
                             const struct gpu *gpu)
{
    struct gain gain = predict_gain(outline, gpu);

    if (cost_applies(gain.weight_bytes)) {
        buffer_format(out, "Predicted against bf16, on %s: ", gpu->name);
        describe_gain_briefly(out, &gain);
        buffer_add_text(out, ".\n");
    }
}

static void add_bytes(struct buffer *out, double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;

    for (; bytes >= 999.5 && unit + 1 < COUNT(units); unit++)
        bytes /= 1024;
    buffer_format(out, "%.3g %s", bytes, units[unit]);
}

static void add_memory(struct buffer *out, const char *name, struct cost bytes, const char *each)
{
    if (!cost_applies(bytes))
        return;

    buffer_format(out, "  %-9s %4.0f%%  ", name, percent(bytes));
    add_bytes(out, bytes.planned);
    buffer_format(out, "%s, against ", each);
    add_bytes(out, bytes.bf16);
    buffer_add_byte(out, '\n');
}

/* Frees `work`. */
static void add_speed(struct buffer *out, const char *name, struct cost seconds, char *work)
{
    if (cost_applies(seconds))
        buffer_format(out, "  %-9s %.2fx  %.3g ms for %s, against %.3g ms\n", name,
                      speedup(seconds), 1e3 * seconds.planned, work, 1e3 * seconds.bf16);
    free(work);
}

static bool has_experts(const struct outline *outline)
{
    each_item (row, &outline->rows)
        if (row->recipe && row->weights > row->outputs * row->inputs)
            return true;
    return false;
}

void describe_gain(struct buffer *out, const struct outline *outline, const struct gpu *gpu)
{
    struct gain gain = predict_gain(outline, gpu);

    if (!cost_applies(gain.weight_bytes))
        return;

    buffer_format(out, "\nPredicted memory and speed-up against bf16, on %s:\n", gpu->name);
    add_memory(out, "weights", gain.weight_bytes, "");
    add_memory(out, "KV cache", gain.cache_bytes, " a token");
    add_speed(out, "prefill", gain.prefill_seconds,
              format_text("%d prompts of %d tokens", PREFILL_SEQUENCES, PREFILL_LENGTH));
    add_speed(out, "decode", gain.decode_seconds,
              format_text("one step of %d sequences", DECODE_SEQUENCES));
    add_speed(out, "speed", gain.evaluation_seconds, copy_text("this evaluation's batches"));

    buffer_add_text(out, "This assumes that weights are stored in the recipe's format, that the "
                         "model is compiled, and that attention and convolutions compute in bf16.");
    if (cost_applies(gain.decode_seconds))
        buffer_add_text(
            out, " Prefill is launched from Python. Decode is a CUDA graph, with a short context.");
    if (has_experts(outline))
        buffer_add_text(out, " It also assumes an engine's kernels for experts: in prefill, "
                             "fp8swap.freeze can be slower than bf16.");
    if (gain.lacks_arithmetic)
        buffer_format(out,
                      " The tensor cores of %s lack this format, so only the smaller weights "
                      "help.",
                      gpu->name);
    buffer_add_byte(out, '\n');
}

void describe_site_gain(struct buffer *out, const struct plan *plan, const struct trace *baseline,
                        size_t site, const struct gpu *gpu)
{
    struct selection alone;

    selection_empty(&alone, &(struct selection){.workspace = plan->workspace});
    selection_set(&alone, site, plan_is_on(plan, site) ? plan_recipe_of(plan, site) : plan->recipe);
    struct gain gain = predict_selection(&alone, baseline, gpu);
    selection_free(&alone);

    if (gain.weight_bytes.planned == gain.weight_bytes.bf16 &&
        gain.cache_bytes.planned == gain.cache_bytes.bf16)
        return;

    buffer_format(out, "This site alone, against bf16 on %s: ", gpu->name);
    describe_gain_briefly(out, &gain);
}
