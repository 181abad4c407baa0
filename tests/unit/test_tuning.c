/* Tuning: the units, their ladders, the allocation, and what is said about noise. */
#include "fixture.h"

#include "base/text.h"
#include "core/deploy/apply.h"
#include "core/deploy/cost_kernels.h"
#include "core/deploy/objections.h"
#include "core/plan/layer_rules.h"
#include "core/results/budget.h"
#include "core/search/allocation.h"
#include "core/search/short_rules.h"
#include "core/search/units.h"

#include <math.h>

enum {
    ITEMS = 120,
    LEVELS = 3,
    MODELS = 50,
    SITES = 10,
};

/* Each true harm is off its estimate, and together they do more than their sum. */
struct model {
    double worths[ITEMS][LEVELS];
    double estimates[ITEMS][LEVELS];
    double harms[ITEMS][LEVELS];
    double budget;
    double error;
    int trials;
};

static double sum_of(double (*values)[LEVELS], const uint8_t *choice)
{
    double sum = 0;

    for (int i = 0; i < ITEMS; i++)
        sum += values[i][choice[i]];
    return sum;
}

static double load_of(struct model *model, const uint8_t *choice)
{
    return pow(sum_of(model->harms, choice) / model->budget, 1.3);
}

static int measure(struct load *out, const uint8_t *choice, void *context)
{
    struct model *model = context;

    model->trials++;
    *out = (struct load){load_of(model, choice), model->error};
    return 0;
}

static void draw_model(struct model *model, unsigned short *random, double budget_share)
{
    *model = (struct model){0};
    for (int i = 0; i < ITEMS; i++) {
        double worth = 0.1 + erand48(random);
        double harm = exp(5 * erand48(random));

        for (int level = 1; level < LEVELS; level++) {
            model->worths[i][level] = worth * (level == 1 ? 0.75 : 0.5);
            model->harms[i][level] = harm * (level == 1 ? 10 : 1);
            model->estimates[i][level] = model->harms[i][level] * (0.2 + 0.1 * erand48(random));
        }
        model->budget += budget_share * model->harms[i][1];
    }
}

static void search_model(uint8_t *best, struct model *model)
{
    struct allocation allocation;

    allocation_begin(&allocation, *model->worths, *model->estimates, ITEMS, LEVELS);
    assert_int_equal(
        search_allocation(best, &allocation, &(struct allocation_trials){1, 0.15, measure, model}),
        0);
    allocation_free(&allocation);
}

/* No choice has more worth than this, by Lagrange's relaxation on the true harms. */
static double bound_on_worth(const struct model *model)
{
    double least = INFINITY;

    for (int exponent = -1200; exponent < 200; exponent += 2) {
        double price = exp(exponent / 100.0);
        double bound = price * model->budget;

        for (int i = 0; i < ITEMS; i++)
            bound += fmax(0, fmax(model->worths[i][1] - price * model->harms[i][1],
                                  model->worths[i][2] - price * model->harms[i][2]));
        least = fmin(least, bound);
    }
    return least;
}

static void wrong_estimates_are_corrected_in_a_few_trials(void **state)
{
    unsigned short random[3] = {4, 5, 6};
    uint8_t best[ITEMS];
    struct model model;

    (void)state;
    for (int number = 0; number < MODELS; number++) {
        draw_model(&model, random, pow(0.02, (number + 1.0) / MODELS));
        search_model(best, &model);
        assert_true(load_of(&model, best) <= 1 && model.trials <= 7);
        assert_true(sum_of(model.worths, best) >= 0.96 * bound_on_worth(&model));
    }
}

static void noise_gets_a_margin_unless_everything_fits(void **state)
{
    unsigned short random[3] = {7, 8, 9};
    uint8_t best[ITEMS];
    struct model model;

    (void)state;
    draw_model(&model, random, 0.5);
    model.error = 0.04;
    search_model(best, &model);
    assert_in_range(100 * load_of(&model, best), 90, 96);

    draw_model(&model, random, 1.001);
    model.error = 0.04;
    search_model(best, &model);
    assert_int_equal(model.trials, 1);
    assert_null(memchr(best, 2, ITEMS));
    assert_null(memchr(best, 0, ITEMS));
}

static double exhaustive_optimum(struct model *model)
{
    uint8_t choice[ITEMS] = {0};
    double best = 0;

    for (unsigned bits = 0; bits < 1U << SITES; bits++) {
        for (int i = 0; i < SITES; i++)
            choice[i] = bits >> i & 1;
        if (load_of(model, choice) <= 1)
            best = fmax(best, sum_of(model->worths, choice));
    }
    return best;
}

static void a_few_large_items_come_near_the_optimum(void **state)
{
    unsigned short random[3] = {1, 2, 3};
    uint8_t best[ITEMS];

    (void)state;
    for (int number = 0; number < MODELS; number++) {
        struct model model = {.budget = 1};

        for (int i = 0; i < SITES; i++) {
            model.worths[i][1] = pow(erand48(random), 2);
            model.harms[i][1] = 0.8 * pow(erand48(random), 2);
            model.estimates[i][1] = model.harms[i][1] * (0.2 + 0.1 * erand48(random));
        }
        search_model(best, &model);
        assert_true(load_of(&model, best) <= 1);
        assert_true(sum_of(model.worths, best) >= 0.98 * exhaustive_optimum(&model));
    }
}

static void open_units(struct units *out, struct selection *selection, struct fixture *fixture,
                       const char *scheme, char *rungs, bool saves_memory)
{
    text_list ladder = {0};

    assert_int_equal(plan_use_scheme(fixture->plan, scheme_find(scheme),
                                     &(struct scheme_options){.kv_cache = "tensor"},
                                     fixture->baseline),
                     0);
    plan_select(selection, fixture->plan);
    assert_int_equal(ladder_read(&ladder, rungs ? &(text_list){&rungs, 1, 1} : NULL, selection), 0);
    list_units(out, selection, fixture->baseline,
               &(struct unit_options){true, saves_memory, &ladder});
    text_list_free(&ladder);
}

static void an_engine_runs_every_choice_under_a_scheme(void **state)
{
    struct fixture *fixture = *state;
    unsigned short random[3] = {1, 1, 1};
    uint8_t choice[2 * DECODER_BLOCKS];
    struct selection selection;
    struct units units;

    /* The 720 inputs of down_proj leave it only the last rung. */
    open_units(&units, &selection, fixture, "mxfp4", "mxfp4 fp8-block;fp8-dynamic off", false);
    assert_int_equal(units.all.count, COUNT(choice));
    assert_null(list_last(&units.all)->recipes[2]);

    for (int round = 0; round < 10; round++) {
        objection_list objections = {0};
        struct selection chosen;

        for (size_t i = 0; i < COUNT(choice); i++) {
            choice[i] = (uint8_t)(nrand48(random) % 4);
            choice[i] = units.all.items[i].recipes[choice[i]] ? choice[i] : 0;
        }
        select_choice(&chosen, &units, choice);

        size_t rule_count = chosen.rules.count;
        shorten_rules(&chosen, fixture->baseline);
        assert_true(chosen.rules.count < rule_count * 2 / 3);
        list_objections(&objections, &chosen, fixture->baseline);
        assert_int_equal(objections.count, 0);
        assert_true(is_kv_cache(chosen.recipes[SITE_ATTENTION]));

        for (size_t i = 0; i < COUNT(choice); i++)
            each_item (member, &units.all.items[i].members)
                assert_true(
                    same_text(selection_layer_recipe(&chosen, member->site, member->layer->path),
                              units.all.items[i].recipes[choice[i]]));
        objections_free(&objections);
        selection_free(&chosen);
    }

    text_list ladder = {0};
    assert_int_equal(
        ladder_read(&ladder, &(text_list){&(char *){"e4m3,block=1x32"}, 1, 1}, &selection), -1);
    assert_non_null(strstr(last_error(), "no scheme has a kernel"));
    units_free(&units);
    selection_free(&selection);
}

static void a_joined_rule_never_takes_in_another_layer(void **state)
{
    struct fixture *fixture = *state;
    struct selection selection;

    for (size_t site = SITE_Q; site <= SITE_V; site++)
        plan_switch(fixture->plan, site, true);
    plan_add_rule(fixture->plan,
                  &(struct rule){"layers.1.attn.q_proj", NO_RECIPE, SITE_Q, false, NULL});
    plan_add_rule(fixture->plan, &(struct rule){"layers.2.attn", NO_RECIPE, SITE_Q, false, NULL});
    plan_add_rule(fixture->plan,
                  &(struct rule){"layers.1.attn.v_proj", NO_RECIPE, SITE_V, false, NULL});
    plan_select(&selection, fixture->plan);
    shorten_rules(&selection, fixture->baseline);

    assert_int_equal(selection.rules.count, 2);
    assert_string_equal(selection.rules.items[0].glob, "layers.1.attn.[qv]_proj");
    assert_int_equal(selection.rules.items[1].site, SITE_Q);
    selection_free(&selection);
}

static void the_experts_of_a_block_share_a_rule(void **state)
{
    struct fixture *fixture = *state;
    layer_choices layers = {0};
    text_list paths = {0};

    for (int i = 0; i < 8 * 64; i++) {
        bool is_off = i / 64 == 2 || i / 64 == 5;

        list_push(&paths, format_text("layers.%d.experts.%d.up", i / 64, i % 64));
        list_push(&layers, (struct layer_choice){*list_last(&paths), is_off ? NULL : "e4m3"});
    }
    plan_choose_layers(fixture->plan, SITE_Q, &layers);
    assert_int_equal(fixture->plan->rules.count, 1);
    assert_string_equal(fixture->plan->rules.items->glob, "layers.[25].experts.*.up");
    text_list_free(&paths);
    free(layers.items);
}

static void memory_counts_the_scales_too(void **state)
{
    struct selection selection;
    struct units units;

    open_units(&units, &selection, *state, "nvfp4", NULL, true);

    const struct unit *qkv = units.all.items;
    assert_float_equal(qkv->savings[1].bytes, (256 + 64 + 64) * 256 * (16 - 4.5) / 8, 0);
    assert_float_equal(qkv->savings[2].bytes, (256 + 64 + 64) * (256 - 2), 0);
    assert_ptr_equal(scheme_of_recipe(qkv->recipes[2]), scheme_find("fp8-dynamic"));
    assert_float_equal(qkv->savings[1].worth / qkv->savings[2].worth, 11.5 / (8 - 1 / 16.0), 1e-6);
    units_free(&units);
    selection_free(&selection);

    /* No scheme has this recipe, whose scales take as many bits as its codes save on e4m3. */
    assert_float_equal(weight_size_in("e2m1,block=1x8").bits, 8, 0);
}

static void an_interval_across_the_budget_names_the_samples_needed(void **state)
{
    struct metric accuracy = {
        "accuracy", "", 0.9, 0.892, -0.014, -0.002, .direction = HIGHER_IS_BETTER, .samples = 100};
    metric_list metrics = {&accuracy, 1, 1};
    text_list notes = {0};

    (void)state;
    list_budget_doubts(&notes, &(text_list){&(char *){"accuracy=0.015"}, 1, 1}, &metrics);
    assert_int_equal(notes.count, 0);

    /* The half width, 0.006, must shrink to 0.0021. */
    list_budget_doubts(&notes, &(text_list){&(char *){"accuracy=0.0101"}, 1, 1}, &metrics);
    assert_true(any_holds(&notes, "crosses the budget accuracy=0.0101. About 820 samples"));
    text_list_free(&notes);
}

int test_tuning(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrong_estimates_are_corrected_in_a_few_trials),
        cmocka_unit_test(a_few_large_items_come_near_the_optimum),
        cmocka_unit_test(noise_gets_a_margin_unless_everything_fits),
        ON_DECODER(an_engine_runs_every_choice_under_a_scheme),
        ON_DECODER(a_joined_rule_never_takes_in_another_layer),
        ON_DECODER(the_experts_of_a_block_share_a_rule),
        ON_DECODER(memory_counts_the_scales_too),
        cmocka_unit_test(an_interval_across_the_budget_names_the_samples_needed),
    };

    return cmocka_run_group_tests_name("tuning", tests, NULL, NULL);
}
