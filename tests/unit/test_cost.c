/* Predicted memory and speed, against counts made by hand and timings of an H100. */
#include "fixture.h"

#include "core/deploy/cost.h"

#include <math.h>

static const double MIB = 1 << 20;

struct llama {
    double blocks;
    double width;
    double cached; /* the outputs of k_proj */
    double inner;
    bool is_tied;
};

static const struct llama llama_8b = {32, 4096, 1024, 14336, false};
static const struct llama llama_1b = {16, 2048, 512, 8192, true};

static struct outline_row *add_row(struct outline *outline, const char *path, const char *recipe,
                                   double count, double outputs, double inputs)
{
    list_push(&outline->rows,
              (struct outline_row){copy_text(path), copy_text(recipe), count, outputs, inputs,
                                   .weights = outputs * inputs, .uses = 1,
                                   .is_fused = outputs && !strstr(path, "o_proj") &&
                                               !strstr(path, "down") && !strstr(path, "head")});
    return list_last(&outline->rows);
}

static struct outline outline_of(struct llama model, const char *recipe, const char *attention)
{
    struct outline outline = {.generates = true,
                              .other_flops = model.blocks * 4 * model.width * PREFILL_LENGTH};

    add_row(&outline, "lm_head", NULL, 1, 128256, model.width)->is_tied = model.is_tied;
    add_row(&outline, "layers.*.attn", attention, model.blocks, 0, 0);
    add_row(&outline, "layers.*.attn.q_proj", recipe, model.blocks, model.width, model.width);
    add_row(&outline, "layers.*.attn.k_proj", recipe, model.blocks, model.cached, model.width);
    add_row(&outline, "layers.*.attn.v_proj", recipe, model.blocks, model.cached, model.width);
    add_row(&outline, "layers.*.attn.o_proj", recipe, model.blocks, model.width, model.width);
    add_row(&outline, "layers.*.mlp.gate_proj", recipe, model.blocks, model.inner, model.width);
    add_row(&outline, "layers.*.mlp.up_proj", recipe, model.blocks, model.inner, model.width);
    add_row(&outline, "layers.*.mlp.down_proj", recipe, model.blocks, model.width, model.inner);

    outline.parameters = (model.is_tied ? 0 : 128256 * model.width) +
                         (2 * model.blocks + 1) * model.width; /* the embedding and the norms */
    each_item (row, &outline.rows)
        outline.parameters += row->count * row->weights;
    return outline;
}

static struct gain predict_once(struct outline outline, const char *gpu)
{
    struct gain gain = predict_gain(&outline, find_gpu(gpu));

    outline_free(&outline);
    return gain;
}

static struct gain gain_of(struct llama model, const char *recipe, const char *gpu)
{
    return predict_once(outline_of(model, recipe, NULL), gpu);
}

static double speedup(struct cost seconds)
{
    return seconds.bf16 / seconds.planned;
}

static void expect_near(double found, double wanted, double tolerance)
{
    bool is_near = fabs(found / wanted - 1) <= tolerance;

    if (!is_near)
        print_error("%.10g is not within %g%% of %.10g\n", found, 100 * tolerance, wanted);
    assert_true(is_near);
}

static void expect_time(struct cost seconds, struct cost measured_ms)
{
    expect_near(speedup(seconds), speedup(measured_ms), 0.15);
    expect_near(1e3 * seconds.planned, measured_ms.planned, 0.15);
}

static void speed_is_within_15_percent_of_measured_times(void **state)
{
    /* Milliseconds in bf16 and frozen, from tests/bench/frozen.py. */
    static const struct {
        const struct llama *model;
        const char *recipe;
        struct cost prefill;
        struct cost decode;
    } timings[] = {
        {&llama_8b, "rowwise,accum=native-fast", {95.02, 58.97}, {6.54, 4.01}},
        {&llama_8b, "rowwise", {95.02, 65.59}, {6.54, 4.08}},
        {&llama_1b, "rowwise,accum=native-fast", {17.98, 14.42}, {1.55, 1.17}},
        {&llama_1b, "rowwise", {17.98, 14.25}, {1.55, 1.22}},
    };

    (void)state;
    each_row (timed, timings) {
        struct gain gain = gain_of(*timed->model, timed->recipe, "h100");

        expect_time(gain.prefill_seconds, timed->prefill);
        expect_time(gain.decode_seconds, timed->decode);
    }
}

static void weights_are_counted_with_their_scales(void **state)
{
    static const struct {
        const char *recipe;
        double bits;
    } formats[] = {{NULL, 16},      {"a=e4m3", 16}, {"e4m3", 8},
                   {"mxfp8", 8.25}, {"nvfp4", 4.5}, {"b=int4,block=1x128,scale=match", 4.125}};
    const double projections = 6979321856;

    (void)state;
    each_row (format, formats) {
        struct cost bytes = gain_of(llama_8b, format->recipe, "h100").weight_bytes;

        expect_near(bytes.bf16, 2 * 8030261248.0, 0);
        expect_near(bytes.planned, bytes.bf16 - projections * (16 - format->bits) / 8, 0);
    }
    expect_near(gain_of(llama_8b, "rowwise", "h100").weight_bytes.planned / MIB, 8665.76, 1e-6);
}

static void rounding_a_tied_head_takes_more_memory(void **state)
{
    struct outline outline = outline_of(llama_1b, NULL, NULL);

    (void)state;
    outline.rows.items[0].recipe = copy_text("e4m3");
    struct cost bytes = predict_once(outline, "h100").weight_bytes;
    expect_near(bytes.planned - bytes.bf16, 128256 * 2048, 0);
}

static void the_cache_shrinks_only_where_keys_or_values_are_rounded(void **state)
{
    static const struct {
        const char *recipe;
        double kib;
    } caches[] = {{NULL, 128}, {"q=e4m3", 128}, {"k=e4m3", 96}, {"k=e4m3,v=e4m3", 64}};

    (void)state;
    each_row (cache, caches) {
        struct gain gain = predict_once(outline_of(llama_8b, "e4m3", cache->recipe), "h100");

        expect_near(gain.cache_bytes.bf16, 128 * 1024, 0);
        expect_near(gain.cache_bytes.planned, cache->kib * 1024, 0);
    }
}

static void a_format_without_tensor_cores_helps_decode_alone(void **state)
{
    static const struct {
        const char *recipe;
        const char *gpu;
        bool has_arithmetic;
    } cases[] = {{"rowwise", "a100-80gb", false}, {"int8,block=row", "a100-80gb", true},
                 {"nvfp4", "h100", false},        {"nvfp4", "b200", true},
                 {"mxfp8", "h100", false},        {"deepseek", "h100", true}};

    (void)state;
    each_row (each, cases) {
        struct gain gain = gain_of(llama_8b, each->recipe, each->gpu);

        assert_int_equal(gain.lacks_arithmetic, !each->has_arithmetic);
        assert_int_equal(speedup(gain.prefill_seconds) > 1.1, each->has_arithmetic);
        assert_true(speedup(gain.decode_seconds) > 1.1);
    }
}

static void decode_reads_only_the_experts_that_are_chosen(void **state)
{
    struct outline outline = {.generates = true};
    struct outline_row *experts = add_row(&outline, "layers.*.experts", "e4m3", 1, 32768, 32768);

    (void)state;
    experts->weights *= 1024;
    struct gain gain = predict_once(outline, "h100");

    double least = DECODE_SEQUENCES * 32768.0 * 32768 / (1e9 * gain.gpu->bandwidth);
    expect_near(gain.decode_seconds.planned, 1.15 * least, 0.15);
}

static void an_encoder_and_decoder_are_timed_on_the_evaluations_own_calls(void **state)
{
    struct outline outline = {.generates = true, .tokens = 1500};

    (void)state;
    add_row(&outline, "encoder.layers.*.k_proj", "e4m3", 4, 384, 384)->calls = 1;
    add_row(&outline, "decoder.layers.*.k_proj", "e4m3", 4, 384, 384)->calls = 100;
    list_last(&outline.rows)->uses = 100 / outline.tokens;
    struct gain gain = predict_once(outline, "h100");

    assert_false(cost_applies(gain.prefill_seconds) || cost_applies(gain.decode_seconds));
    assert_true(gain.evaluation_seconds.planned > 400 * 2e-6); /* no launch is quicker */
    expect_near(gain.cache_bytes.bf16, 4 * 384 * 2, 0);
}

static void an_outline_follows_the_rules_and_survives_storing(void **state)
{
    const struct fixture *fixture = *state;
    struct selection selection;
    struct outline outline;
    struct outline stored;

    plan_switch(fixture->plan, SITE_Q, true);
    assert_int_equal(rules_parse_skip(&fixture->plan->rules, "layers.0.*"), 0);
    plan_select(&selection, fixture->plan);
    outline_make(&outline, &selection, fixture->baseline);
    selection_free(&selection);

    json_t *object = outline_to_json(&outline);
    outline_from_json(&stored, object);
    json_decref(object);
    assert_int_equal(stored.rows.count, 8);

    struct gain gains[] = {predict_once(outline, "h100"), predict_once(stored, "h100")};
    expect_near(gains[0].weight_bytes.bf16 - gains[0].weight_bytes.planned, 23 * 256 * 256, 0);
    expect_near(gains[1].weight_bytes.planned, gains[0].weight_bytes.planned, 0);
    expect_near(gains[1].evaluation_seconds.planned, gains[0].evaluation_seconds.planned, 0);
    assert_false(cost_applies(gains[1].decode_seconds) || cost_applies(gains[1].cache_bytes));

    struct gain unknown = predict_once((struct outline){0}, "h100");
    assert_true(json_is_null(gain_to_json(&unknown)));
}

int test_cost(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(speed_is_within_15_percent_of_measured_times),
        cmocka_unit_test(weights_are_counted_with_their_scales),
        cmocka_unit_test(rounding_a_tied_head_takes_more_memory),
        cmocka_unit_test(the_cache_shrinks_only_where_keys_or_values_are_rounded),
        cmocka_unit_test(a_format_without_tensor_cores_helps_decode_alone),
        cmocka_unit_test(decode_reads_only_the_experts_that_are_chosen),
        cmocka_unit_test(an_encoder_and_decoder_are_timed_on_the_evaluations_own_calls),
        ON_DECODER(an_outline_follows_the_rules_and_survives_storing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
