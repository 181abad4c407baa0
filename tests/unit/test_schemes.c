/* What schemes select, and what engines could not run. */
#include "fixture.h"

#include "core/deploy/apply.h"
#include "core/deploy/objections.h"
#include "core/plan/store.h"
#include "core/selection/request.h"

static void apply(const struct fixture *fixture, struct plan_request request, const char *rule)
{
    text_list notices = {0};

    plan_clear(fixture->plan);
    assert_true(!rule || rules_parse(&request.rules, rule) == 0);
    assert_int_equal(request_check(&request, true), 0);
    assert_int_equal(request_apply(&notices, fixture->plan, &request, fixture->baseline), 0);
    assert_int_equal(notices.count, 0);
    rules_free(&request.rules);
}

/* Checks how many layers are objected to, and the reason for one of them. */
static void expect_objections(const struct fixture *fixture, size_t count, size_t site,
                              const char *path, const char *reason)
{
    struct selection selection;
    objection_list objections = {0};

    plan_select(&selection, fixture->plan);
    list_objections(&objections, &selection, fixture->baseline);
    assert_int_equal(objections.count, count);
    if (count) {
        assert_non_null(find_objection(&objections, site, path));
        assert_non_null(strstr(find_objection(&objections, site, path), reason));
    }
    objections_free(&objections);
    selection_free(&selection);
}

static void every_scheme_selects_the_projections_alone(void **state)
{
    const struct fixture *fixture = *state;
    const struct plan *plan = fixture->plan;

    for (const struct scheme *scheme = schemes; scheme->name; scheme++) {
        apply(fixture, (struct plan_request){.scheme = scheme->name, .options.fit = "gptq"}, NULL);

        assert_string_equal(plan->scheme, scheme->name);
        assert_int_equal(plan_count(plan), 4);
        assert_false(plan_is_on(plan, SITE_HEAD) || plan_is_on(plan, SITE_ATTENTION));
        assert_string_equal(recipe_in(plan, SITE_SHARED, "layers.5.mlp.gate"), "none");
        assert_int_equal(plan->rules.count, 1);

        const char *recipe = recipe_in(plan, SITE_SHARED, "layers.5.mlp.down_proj");
        assert_ptr_equal(scheme_of_recipe(recipe), scheme);
        assert_int_equal(cast_in(recipe, FP8EMU_FACTOR_B).fit, FP8EMU_FIT_GPTQ);
        assert_true(!scheme->safer || scheme_find(scheme->safer));
    }
}

static void only_listed_recipes_have_a_scheme(void **state)
{
    static const char *const others[] = {"e4m3",
                                         "none",
                                         "rowwise,icp",
                                         "rowwise,scale=bf16",
                                         "rowwise,overflow=ieee",
                                         "rowwise,smooth=0.5,smooth_at=all"};

    (void)state;
    for (const struct scheme *scheme = schemes; scheme->name; scheme++) {
        assert_null(scheme_of_recipe(scheme->name)); /* or plan_add_rule would take it for a name */
        each_row (other, scheme->also_runs)
            assert_true(!*other || scheme_of_recipe(*other) == scheme);
    }
    each_row (other, others)
        assert_null(scheme_of_recipe(*other));
    assert_ptr_equal(scheme_of_recipe("a=e4m3,b=e4m3,block=row,accum=hopper,smooth=1"), schemes);
}

static void a_rule_names_a_scheme_and_records_it(void **state)
{
    const struct fixture *fixture = *state;
    struct plan *plan = fixture->plan;
    const char *path = "layers.1.mlp.down_proj";
    struct selection selection;
    text_list lost = {0};

    apply(fixture, (struct plan_request){.has_default = true}, "*.1.mlp=nvfp4");
    assert_string_equal(recipe_in(plan, SITE_SHARED, path), "nvfp4");
    assert_null(list_last(&plan->rules)->scheme);
    apply(fixture, (struct plan_request){.has_default = true}, "*.1.mlp=fp8-block");
    assert_ptr_equal(list_last(&plan->rules)->scheme, scheme_find("fp8-block"));

    apply(fixture, (struct plan_request){.scheme = "int8", .options.fit = "gptq"},
          "*.1.mlp.down_proj=nvfp4");
    assert_string_equal(recipe_in(plan, SITE_SHARED, path),
                        "e2m1,block=1x16,scale=e4m3,a.amax=static,quotient=divide,fit=gptq");
    expect_objections(fixture, 0, 0, NULL, NULL);

    /* A plan from before rules had that key is the same plan. */
    json_t *stored = plan_to_json(plan);
    json_t *older = json_deep_copy(stored);
    json_t *rule = json_array_get(json_object_get(older, "rules"), plan->rules.count - 1);
    assert_string_equal(json_member_text(rule, "scheme"), "nvfp4");
    json_object_del(rule, "scheme");
    assert_true(same_stored_decisions(stored, older));

    plan_clear(plan);
    assert_int_equal(plan_apply(&lost, plan, older), 0);
    plan_select(&selection, plan);
    assert_ptr_equal(selection_layer_scheme(&selection, SITE_SHARED, path), scheme_find("nvfp4"));
    assert_ptr_equal(selection_layer_scheme(&selection, SITE_SHARED, "layers.2.mlp.down_proj"),
                     scheme_find("int8"));
    assert_null(selection_layer_scheme(&selection, SITE_SHARED, "layers.2.mlp.gate"));
    selection_free(&selection);

    json_object_set_new(rule, "scheme", json_string("nvfp4"));
    json_object_set_new(rule, "recipe", json_string("e5m2"));
    assert_int_equal(plan_apply(&lost, plan, older), 0);
    expect_objections(fixture, 1, SITE_SHARED, path, "no scheme has a kernel for e5m2");
    json_decref(older);
    json_decref(stored);
}

static void what_an_engine_cannot_run_is_flagged(void **state)
{
    const struct fixture *fixture = *state;
    struct plan_request request = {.scheme = "fp8-dynamic", .options.kv_cache = "head"};

    apply(fixture, request, "layers.0.attn.?_proj=none");
    assert_true(plan_has_kv_cache(fixture->plan));
    expect_objections(fixture, 0, 0, NULL, NULL);

    apply(fixture, request, "layers.1.attn.k_proj=none");
    expect_objections(fixture, 3, SITE_Q, "layers.1.attn.q_proj", "parts of qkv_proj");
    apply(fixture, request, "layers.1.mlp.down_proj=e5m2");
    expect_objections(fixture, 1, SITE_SHARED, NULL, "no scheme has a kernel for e5m2");
    apply(fixture, request, "layers.1.attn=rowwise");
    expect_objections(fixture, 1, SITE_ATTENTION, "layers.1.attn", "only the KV cache");

    /* v_proj is the last part of its fused layer, so its 64 outputs will do. */
    apply(fixture, (struct plan_request){.scheme = "fp8-block"}, NULL);
    expect_objections(fixture, 2 * DECODER_BLOCKS, SITE_K, NULL, "128 outputs in a fused layer");
    expect_objections(fixture, 2 * DECODER_BLOCKS, SITE_SHARED, NULL, "128 inputs, not 720");
    apply(fixture, (struct plan_request){.scheme = "nvfp4"}, NULL);
    expect_objections(fixture, 0, 0, NULL, NULL);
}

static void bad_requests_are_explained(void **state)
{
    const struct {
        struct plan_request request;
        const char *message;
    } cases[] = {
        {{.scheme = "fp8"}, "The schemes are fp8-dynamic,"},
        {{.scheme = "int8", .recipe = "e5m2"}, "leave out --recipe"},
        {{.options.fit = "gptq,e5m2"}, "one value"},
        {{.options.smooth = "2"}, "smooth"},
        {{.options.kv_cache = "row"}, "tensor or head"},
        {{.scheme = "int8"}, "needs an evaluator"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(request_check(&cases[i].request, false), -1);
        assert_non_null(strstr(last_error(), cases[i].message));
    }
}

int test_schemes(void)
{
    const struct CMUnitTest tests[] = {
        ON_DECODER(every_scheme_selects_the_projections_alone),
        cmocka_unit_test(only_listed_recipes_have_a_scheme),
        ON_DECODER(a_rule_names_a_scheme_and_records_it),
        ON_DECODER(what_an_engine_cannot_run_is_flagged),
        cmocka_unit_test(bad_requests_are_explained),
    };

    return cmocka_run_group_tests_name("schemes", tests, NULL, NULL);
}
