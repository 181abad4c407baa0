/* Rules: what they match, how layer choices become few of them, and the default selection. */
#include "fixture.h"

#include "core/patch/patch.h"
#include "core/results/notes.h"
#include "core/selection/layers.h"
#include "core/selection/request.h"

static void globs_match_modules_and_what_is_inside(void **state)
{
    json_t *cases = json_load_file(SOURCE_FOLDER "/tests/cases/globs.json", 0, NULL);
    const json_t *entry = NULL;
    size_t i = 0;
    const char *odd = "a*b?[c]\\.é";
    struct rule rule = {.glob = glob_for_path(odd)};

    (void)state;
    assert_true(rule_matches(&rule, odd));
    assert_false(rule_matches(&rule, "axbyc\\.é"));
    free(rule.glob);

    assert_true(json_array_size(cases) > 0);
    json_array_foreach (cases, i, entry) {
        const char *path = json_member_text(entry, "path");

        rule.glob = (char *)json_member_text(entry, "glob");
        rule.ignore_case = json_is_true(json_object_get(entry, "ignore_case"));
        assert_string_equal(rule_matches(&rule, path) ? rule.glob : "no match",
                            json_is_true(json_object_get(entry, "matches")) ? rule.glob
                                                                            : "no match");
    }
    json_decref(cases);
}

static void bad_rules_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"lm_head", "GLOB=RECIPE"},       {"=e4m3", "GLOB=RECIPE"}, {"a=", "GLOB=RECIPE"},
        {"a=e4m3,skip=b", "cannot hold"}, {"a=e4m33", "e4m33"},     {"\xff=e4m3", "UTF-8"},
    };
    rule_list rules = {0};

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(rules_parse(&rules, cases[i][0]), -1);
        assert_non_null(strstr(last_error(), cases[i][1]));
    }
    assert_int_equal(rules.count, 0);
}

static void the_last_rule_wins_and_undo_takes_rules_back(void **state)
{
    struct plan *plan = ((struct fixture *)*state)->plan;
    rule_list rules = {0};

    plan_switch(plan, SITE_Q, true);
    plan_commit(plan);
    assert_int_equal(rules_parse(&rules, "layers=BF8,block=row"), 0);
    assert_int_equal(rules_parse_skip(&rules, "Layers.1|layers.2"), 0);
    plan_add_rules(plan, &rules);
    assert_true(plan_commit(plan));

    assert_string_equal(recipe_in(plan, SITE_Q, "layers.0.attn.q_proj"), "e5m2,block=row");
    assert_string_equal(recipe_in(plan, SITE_Q, "layers.1.attn.q_proj"), "none");
    assert_string_equal(recipe_in(plan, SITE_K, "layers.0.attn.k_proj"), "none");

    assert_true(plan_undo(plan));
    assert_string_equal(recipe_in(plan, SITE_Q, "layers.1.attn.q_proj"), "e4m3");
    assert_true(plan_redo(plan));
    assert_true(same_rules(&plan->rules, &rules));
    rules_free(&rules);
}

static void toggling_twice_leaves_no_rule(void **state)
{
    const struct fixture *fixture = *state;
    struct plan *plan = fixture->plan;
    struct layer_ref layer = {SITE_Q, "layers.1.attn.q_proj"};
    layer_list one = {&layer, 1, 1};

    assert_true(plan_toggle_layers(plan, fixture->baseline, &one));
    assert_string_equal(recipe_in(plan, SITE_Q, layer.path), "e4m3");
    assert_string_equal(recipe_in(plan, SITE_Q, "layers.10.attn.q_proj"), "none");
    assert_false(plan_toggle_layers(plan, fixture->baseline, &one));
    assert_int_equal(plan_count(plan) + plan->rules.count, 0);

    plan_switch(plan, SITE_Q, true);
    assert_false(plan_toggle_layers(plan, fixture->baseline, &one));
    assert_int_equal(plan->rules.count, 1);
    assert_true(plan_toggle_layers(plan, fixture->baseline, &one));
    assert_int_equal(plan->rules.count, 0);
}

/* Also under a rule for all sites, and whatever was chosen before. */
static void any_choice_of_layers_is_met_by_few_rules(void **state)
{
    const struct fixture *fixture = *state;
    const struct activity *site = &fixture->baseline->sites[SITE_SHARED];
    struct plan *plan = fixture->plan;
    const char *recipes[] = {SITE_OFF, plan_keep_text(plan, "e5m2"), plan_keep_text(plan, "mxfp4")};
    const char *wanted[2 * DECODER_BLOCKS] = {0};
    unsigned short seed[3] = {0};

    plan_add_rule(plan, &(struct rule){"layers.1?", "e5m2", ALL_SITES, false, NULL});
    for (int round = 0; round < 200; round++) {
        const char *recipe = recipes[nrand48(seed) % 3];
        double share = erand48(seed);
        layer_list layers = {0};

        for (size_t i = 0; i < site->layers.count; i++) {
            if (erand48(seed) < share) {
                list_push(&layers, (struct layer_ref){SITE_SHARED, site->layers.items[i].path});
                wanted[i] = recipe;
            }
        }
        plan_set_layers(plan, fixture->baseline, &layers, recipe);

        for (size_t i = 0; i < site->layers.count; i++)
            assert_string_equal(recipe_in(plan, SITE_SHARED, site->layers.items[i].path),
                                wanted[i] ? wanted[i] : NO_RECIPE);
        assert_in_range(plan->rules.count, 1, 20);
        free(layers.items);
    }
}

static void list_notes(text_list *out, const struct fixture *fixture)
{
    struct selection selection;

    text_list_free(out);
    plan_select(&selection, fixture->plan);
    list_caveats(out, &selection, fixture->baseline);
    selection_free(&selection);
}

static void the_default_leaves_out_what_must_stay_precise(void **state)
{
    const struct fixture *fixture = *state;
    struct plan *plan = fixture->plan;
    struct plan_request request = {.has_default = true, .recipe = "e5m2"};
    text_list notes = {0};

    assert_int_equal(request_apply(&notes, plan, &request, fixture->baseline), 0);
    assert_int_equal(plan_count(plan), 6);
    assert_false(plan_is_on(plan, SITE_ROTARY));
    assert_string_equal(recipe_in(plan, SITE_SHARED, "layers.3.mlp.down_proj"), "e5m2");
    assert_string_equal(recipe_in(plan, SITE_SHARED, "layers.3.mlp.gate"), "none");
    assert_int_equal(plan->rules.count, 1);
    list_notes(&notes, fixture);
    assert_int_equal(notes.count, 0);

    request.filters = (text_list){(char *[]){"precise:yes"}, 1, 1};
    assert_int_equal(request_apply(&notes, plan, &request, fixture->baseline), 0);
    list_notes(&notes, fixture);
    assert_int_equal(notes.count, 1);
    assert_true(any_holds(&notes, "model.py:10 is rounded in rotary, but should stay precise"));
    text_list_free(&notes);
}

static void a_rule_that_does_nothing_is_reported(void **state)
{
    const struct fixture *fixture = *state;
    text_list notes = {0};

    plan_switch(fixture->plan, SITE_Q, true);
    assert_int_equal(
        rules_parse_skip(&fixture->plan->rules, "layer.17.attn|q_proj|lm_head|layers.0"), 0);
    list_notes(&notes, fixture);

    assert_int_equal(notes.count, 3);
    assert_non_null(strstr(notes.items[0], "The nearest paths are layers.17.attn,"));
    assert_non_null(strstr(notes.items[1], "The nearest paths are layers.0.attn.q_proj,"));
    assert_non_null(strstr(notes.items[2], "'lm_head' matches no layer that is selected"));
    text_list_free(&notes);
}

static size_t write_patch(struct fixture *fixture)
{
    struct selection selection;
    struct patch patch;

    plan_select(&selection, fixture->plan);
    assert_int_equal(patch_build(&patch, &selection, NULL, NULL), 0);
    assert_int_equal(patch_write(&patch), 0);

    size_t count = patch.site_count;
    patch_free(&patch);
    selection_free(&selection);
    fixture_open(fixture);
    return count;
}

static void rules_in_a_patched_file_are_read_and_can_be_changed(void **state)
{
    struct fixture *fixture = *state;
    struct layer_ref layer = {SITE_Q, "layers.1.attn.q_proj"};

    fixture_put(fixture, "model.py",
                "import fp8swap\nfrom torch import nn\n"
                "fp8swap.swap(nn.Linear, \"e5m2,only=layers,skip=layers.1\")(1, 2)\n");
    fixture_open(fixture);
    assert_string_equal(plan_recipe_of(fixture->plan, SITE_Q), "e5m2");
    assert_string_equal(recipe_in(fixture->plan, SITE_Q, "Layers.0"), "e5m2");
    assert_string_equal(recipe_in(fixture->plan, SITE_Q, "layers.1.a"), "none");
    assert_string_equal(recipe_in(fixture->plan, SITE_Q, "head"), "none");
    assert_int_equal(write_patch(fixture), 0);

    for (size_t changed = 2; changed-- > 0;) {
        plan_add_rule(fixture->plan, &(struct rule){"layers.2", "rowwise", ALL_SITES, false, NULL});
        assert_int_equal(write_patch(fixture), changed);
        assert_string_equal(recipe_in(fixture->plan, SITE_Q, "layers.1.a"), "none");
        assert_string_equal(recipe_in(fixture->plan, SITE_Q, "layers.2.a"), "rowwise");
    }

    plan_toggle_layers(fixture->plan, fixture->baseline, &(layer_list){&layer, 1, 1});
    assert_int_equal(write_patch(fixture), 1);
    assert_string_equal(recipe_in(fixture->plan, SITE_Q, layer.path), "e5m2");
    assert_string_equal(recipe_in(fixture->plan, SITE_Q, "layers.2.attn.q_proj"), "rowwise");
}

int test_rules(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globs_match_modules_and_what_is_inside),
        cmocka_unit_test(bad_rules_are_explained),
        ON_DECODER(the_last_rule_wins_and_undo_takes_rules_back),
        ON_DECODER(toggling_twice_leaves_no_rule),
        ON_DECODER(any_choice_of_layers_is_met_by_few_rules),
        ON_DECODER(the_default_leaves_out_what_must_stay_precise),
        ON_DECODER(a_rule_that_does_nothing_is_reported),
        ON_DECODER(rules_in_a_patched_file_are_read_and_can_be_changed),
    };

    return cmocka_run_group_tests_name("rules", tests, NULL, NULL);
}
