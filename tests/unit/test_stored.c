/* Stored plans and runs: every version opens, and each belongs to its code and its model. */
#include "fixture.h"

#include "core/plan/autosave.h"
#include "core/plan/store.h"
#include "core/results/history.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/worker/calibration.h"
#include "core/worker/trial_store.h"

static char *stored_case(const char *name)
{
    char *path = program_path("../tests/cases/stored");

    replace_text(&path, path_join(path, name));
    return path;
}

static void import_case(struct plan *plan, const char *name)
{
    char *path = stored_case(name);
    text_list lost = {0};

    assert_int_equal(plan_import(&lost, plan, path), 0);
    assert_int_equal(lost.count, 0);
    free(path);
}

static void skips_of_version_1_become_rules_with_the_same_meaning(void **state)
{
    const struct fixture *fixture = *state;
    const struct plan *plan = fixture->plan;
    struct buffer text = {0};

    import_case(fixture->plan, "plan-1-paths.json");
    for (int block = 0; block < DECODER_BLOCKS; block++) {
        char *paths[] = {format_text("layers.%d.attn.q_proj", block),
                         format_text("layers.%d.attn.k_proj", block),
                         format_text("layers.%d.mlp.down_proj", block),
                         format_text("layers.%d.mlp.gate", block)};

        assert_string_equal(recipe_in(plan, SITE_Q, paths[0]),
                            block == 1 || block == 2 ? "none" : "e5m2");
        assert_string_equal(recipe_in(plan, SITE_K, paths[1]), "rowwise");
        assert_string_equal(recipe_in(plan, SITE_SHARED, paths[2]), block == 3 ? "none" : "e4m3");
        assert_string_equal(recipe_in(plan, SITE_SHARED, paths[3]), "none");
        for (size_t i = 0; i < COUNT(paths); i++)
            free(paths[i]);
    }
    assert_false(plan_is_on(plan, SITE_V));

    json_append(&text, plan_to_json(fixture->plan));
    assert_null(strstr(text.data, "skip="));
    assert_null(strstr(text.data, "only="));
    buffer_free(&text);
}

static void version_2_is_written_as_it_was_read(void **state)
{
    struct plan *plan = ((struct fixture *)*state)->plan;
    char *path = stored_case("plan-2.json");
    json_t *stored = json_load_file(path, 0, NULL);

    import_case(plan, "plan-2.json");
    assert_string_equal(recipe_in(plan, SITE_SHARED, "layers.11.mlp.down_proj"), "mxfp4");
    assert_string_equal(recipe_in(plan, SITE_SHARED, "layers.11.mlp.gate"), "none");
    assert_string_equal(recipe_in(plan, SITE_SHARED, "layers.12.mlp.gate"), "rowwise");

    json_t *written = plan_to_json(plan);
    assert_true(json_equal(written, stored));
    json_decref(written);
    json_decref(stored);
    free(path);
}

static void a_damaged_rule_changes_nothing(void **state)
{
    static const char *const cases[] = {"7",
                                        "[7]",
                                        "[{\"recipe\": \"e4m3\"}]",
                                        "[{\"glob\": \"a\", \"recipe\": \"e9\"}]",
                                        "[{\"glob\": \"a\", \"site\": \"b\"}]",
                                        "[{\"glob\": \"a\", \"ignore_case\": 1}]"};
    struct plan *plan = ((struct fixture *)*state)->plan;
    char *path = stored_case("plan-2.json");
    json_t *stored = json_load_file(path, 0, NULL);
    text_list lost = {0};

    for (size_t i = 0; i < COUNT(cases); i++) {
        json_object_set_new(stored, "rules", json_loads(cases[i], JSON_DECODE_ANY, NULL));
        assert_int_equal(plan_apply(&lost, plan, stored), -1);
        assert_false(plan_commit(plan));
    }
    json_decref(stored);
    free(path);
}

static void rescan(text_list *lost, struct fixture *fixture, const char *source)
{
    struct plan *earlier = fixture->plan;
    struct workspace *workspace = fixture->workspace;

    fixture->plan = NULL;
    fixture->workspace = NULL;
    fixture_put(fixture, "model.py", source);
    fixture_open(fixture);
    plan_carry_over(lost, fixture->plan, earlier);
    plan_free(earlier);
    workspace_free(workspace);
}

static void a_rescan_keeps_undo_and_the_rules_of_lost_sites(void **state)
{
    struct fixture *fixture = *state;
    text_list lost = {0};

    import_case(fixture->plan, "plan-2.json");
    plan_commit(fixture->plan);
    plan_switch(fixture->plan, SITE_HEAD, false);
    plan_commit(fixture->plan);

    rescan(&lost, fixture, "from torch import nn\ndef build(a, b):\n nn.Linear(256, 1000)\n");
    assert_int_equal(lost.count, 1);
    assert_true(plan_undo(fixture->plan));
    assert_string_equal(recipe_in(fixture->plan, 0, "lm_head"), "e5m2");

    rescan(&lost, fixture, decoder_source);
    assert_string_equal(recipe_in(fixture->plan, SITE_SHARED, "layers.0.mlp.gate"), "none");
    assert_string_equal(recipe_in(fixture->plan, SITE_SHARED, "layers.0.mlp.down_proj"), "rowwise");
    assert_true(plan_redo(fixture->plan));
    assert_false(plan_is_on(fixture->plan, SITE_HEAD));
    text_list_free(&lost);
}

static void a_lost_site_moves_to_the_nearest_new_one_with_its_rules(void **state)
{
    struct fixture *fixture = *state;
    text_list lost = {0};

    import_case(fixture->plan, "plan-2.json");
    rescan(&lost, fixture,
           "from torch import nn\ndef build(a, b):\n nn.Linear(a, b, bias=False)\n"
           " return a @ b\ndef other(c):\n nn.Linear(c.width, c.classes)\n");
    assert_int_equal(lost.count, 2);
    assert_true(any_holds(&lost, "The nearest is model.py:build:linear:0 (nn.Linear(a, b, bias"));

    /* Nothing is like the head. */
    assert_int_equal(plan_accept_nearest(fixture->plan), 1);
    assert_int_equal(json_array_size(fixture->plan->lost), 1);
    assert_string_equal(recipe_in(fixture->plan, 0, "layers.0.mlp.gate"), "none");
    assert_string_equal(recipe_in(fixture->plan, 0, "layers.0.mlp.down_proj"), "rowwise");
    assert_int_equal(plan_count(fixture->plan), 1);
    text_list_free(&lost);
}

static void a_plan_names_its_calibrated_values_wherever_it_is_moved(void **state)
{
    struct fixture *fixture = *state;
    char *first = path_join(fixture->folder, "first.json");
    char *moved = path_join(fixture->folder, "moved/plan.json");
    struct buffer text = {0};
    struct selection selection;
    text_list lost = {0};

    plan_set(fixture->plan, SITE_Q, plan_keep_text(fixture->plan, "e4m3,a.amax=static"));
    fixture->plan->calibration = "/any/values";
    assert_int_equal(plan_export(fixture->plan, first) + read_file(&text, first, 1 << 16), 0);
    fixture_put(fixture, "moved/plan.json", text.data);

    assert_int_equal(plan_import(&lost, fixture->plan, moved), 0);
    plan_select(&selection, fixture->plan);
    assert_int_equal(check_given_calibration(&selection), -1);
    assert_non_null(strstr(last_error(), "/moved/first.calibration.safetensors, are missing"));
    fixture_put(fixture, "moved/first.calibration.safetensors", "");
    assert_int_equal(check_given_calibration(&selection), 0);

    selection_free(&selection);
    buffer_free(&text);
    free(moved);
    free(first);
}

static void stored_trials_of_version_1_are_found_among_damaged_lines(void **state)
{
    struct fixture *fixture = *state;
    struct trial_store *store = trial_store_open(fixture->workspace, "data");
    char *sample = stored_case("trials-1.jsonl");
    struct buffer text = {0};
    struct selection selection;

    buffer_add_text(&text, "{\"format\": \"fp8swap-trial\", \"vers");
    assert_int_equal(read_file(&text, sample, 1 << 16), 0);
    assert_int_equal(store_file(trial_store_path(store), &text), 0);
    plan_switch(fixture->plan, SITE_Q, true);
    plan_select(&selection, fixture->plan);

    const char *conditions[] = {"data", "other data"};
    each_row (condition, conditions) {
        trial_store_free(store);
        store = trial_store_open(fixture->workspace, *condition);

        struct result *result = trial_store_find(store, &selection);
        assert_int_equal(result != NULL, condition == conditions);
        assert_int_equal(trial_store_find_estimates(store, &selection, NULL) != NULL,
                         condition == conditions);
        assert_true(!result || result->metrics.items->patched > 0);
        result_free(result);
    }

    trial_store_free(store);
    selection_free(&selection);
    buffer_free(&text);
    free(sample);
}

/* Opens the code for a model, or for NULL with none, and switches one more site on. */
static size_t count_restored(text_list *notices, struct fixture *fixture, char *model, size_t site)
{
    struct eval_settings settings = {.model = model};

    text_list_free(notices);
    fixture->request.settings = model ? &settings : NULL;
    fixture_open(fixture);
    fixture->request.settings = NULL;

    struct autosave *autosave = autosave_open(notices, fixture->plan, true);
    size_t count = plan_count(fixture->plan);

    plan_switch(fixture->plan, site, true);
    plan_commit(fixture->plan);
    assert_int_equal(autosave_close(autosave), 0);
    return count;
}

static void a_plan_belongs_to_its_model(void **state)
{
    struct fixture *fixture = *state;
    text_list notices = {0};

    assert_int_equal(count_restored(&notices, fixture, "a/one", SITE_Q), 0);
    json_t *exported = plan_to_json(fixture->plan);
    assert_int_equal(count_restored(&notices, fixture, "a/two", SITE_K), 0);
    assert_int_equal(plan_apply(&notices, fixture->plan, exported), 0);
    assert_true(any_holds(&notices, "made for a/one, not for a/two"));

    assert_int_equal(count_restored(&notices, fixture, "a/one", SITE_Q), 1);
    assert_int_equal(notices.count, 0);

    /* Plans of version 1 lie where those with no model do. */
    assert_int_equal(count_restored(&notices, fixture, NULL, SITE_V), 1);
    assert_int_equal(count_restored(&notices, fixture, "a/three", SITE_V), 2);
    assert_true(any_holds(&notices, "no model named"));
    text_list_free(&notices);
    json_decref(exported);
}

static void the_plan_of_a_second_workbench_is_offered_again(void **state)
{
    struct fixture *fixture = *state;
    struct plan *other = plan_new(fixture->workspace);
    text_list notices = {0};
    struct autosave *first = autosave_open(&notices, fixture->plan, true);
    struct autosave *second = autosave_open(&notices, other, true);

    plan_switch(other, SITE_V, true);
    plan_commit(other);
    assert_int_equal(autosave_close(second) + autosave_close(first), 0);

    first = autosave_open(&notices, fixture->plan, true);
    assert_true(any_holds(&notices, "left a plan with 1 site."));
    assert_int_equal(autosave_take_spare(&notices, first), 0);
    assert_true(plan_is_on(fixture->plan, SITE_V));
    assert_null(autosave_spare(first));

    autosave_close(first);
    plan_free(other);
    text_list_free(&notices);
}

static size_t count_runs(struct fixture *fixture, char *model)
{
    struct eval_settings settings = {.model = model};
    run_list runs = {0};
    text_list notices = {0};

    fixture->request.settings = model ? &settings : NULL;
    fixture_open(fixture);
    fixture->request.settings = NULL;
    history_list(&runs, &notices, fixture->workspace);

    each_item (run, &runs)
        kept_run_free(run);
    free(runs.items);
    return runs.count;
}

static void runs_of_both_versions_belong_to_their_model(void **state)
{
    struct fixture *fixture = *state;
    const char *identity = fixture->workspace->identity;
    char *name = format_text("fp8swap/runs/1/%016llx.json",
                             (unsigned long long)hash_bytes(identity, strlen(identity)));
    struct kept_run run;

    fixture_put(fixture, name,
                "{\"format\": \"fp8swap-run\", \"version\": 1, \"result\": {},"
                " \"arguments\": [\"x\", \"--hf\", \"a/one\", \"--samples=8\"]}");
    assert_int_equal(count_runs(fixture, "a/two"), 0);

    plan_switch(fixture->plan, SITE_Q, true);
    history_keep(&run, fixture->workspace, result_from_json(NULL), plan_to_json(fixture->plan));
    kept_run_free(&run);
    assert_true(history_find_plan(&run, fixture->plan));
    assert_int_equal(run.number, 2);
    kept_run_free(&run);
    rules_parse_skip(&fixture->plan->rules, "layers.0");
    assert_false(history_find_plan(&run, fixture->plan));

    assert_int_equal(count_runs(fixture, "a/one"), 1);
    assert_int_equal(count_runs(fixture, "a/two"), 1);
    assert_int_equal(count_runs(fixture, NULL), 2);
    free(name);
}

int test_stored(void)
{
    const struct CMUnitTest tests[] = {
        ON_DECODER(skips_of_version_1_become_rules_with_the_same_meaning),
        ON_DECODER(version_2_is_written_as_it_was_read),
        ON_DECODER(a_damaged_rule_changes_nothing),
        ON_DECODER(a_rescan_keeps_undo_and_the_rules_of_lost_sites),
        ON_DECODER(a_lost_site_moves_to_the_nearest_new_one_with_its_rules),
        ON_DECODER(a_plan_names_its_calibrated_values_wherever_it_is_moved),
        ON_DECODER(stored_trials_of_version_1_are_found_among_damaged_lines),
        ON_DECODER(a_plan_belongs_to_its_model),
        ON_DECODER(the_plan_of_a_second_workbench_is_offered_again),
        ON_DECODER(runs_of_both_versions_belong_to_their_model),
    };

    return cmocka_run_group_tests_name("stored files", tests, NULL, NULL);
}
