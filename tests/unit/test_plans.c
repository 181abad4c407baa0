/* Filters, undo and writing, on a small workspace. */
#include "fixture.h"

#include "core/patch/patch.h"
#include "core/selection/filter.h"

static int set_up(void **state)
{
    struct fixture *fixture = fixture_new();

    fixture_put(fixture, "a.py", "class Net:\n def run(s): return q @ k + mask, n + 1\n");
    fixture_put(fixture, "sub dir/b.py", "# Automatically generated\nnn.Linear(1, 2)\n");
    fixture_open(fixture);
    *state = fixture;
    return 0;
}

static void filters_match(void **state)
{
    static const char *const cases[][2] = {
        {"", "013"},
        {"all", "013"},
        {"none", ""},
        {"kind:add,linear", "13"},
        {"-kind:add", "03"},
        {"status:unlikely", "2"},
        {"status:any kind:add", "12"},
        {"MASK", "1"},
        {"net -mask", "0"},
        {"path:b.py", "3"},
        {"path:'sub dir/'", "3"},
        {"path:*.py -path:sub*", "01"},
        {"scope:Net", "01"},
        {"generated:yes", "3"},
        {"id:a.py:Net.run:add:1", "2"},
        {"'q @ k'", "01"},
        {"on:yes", ""},
        {"ran:no", "013"},
    };
    const struct fixture *fixture = *state;

    for (size_t i = 0; i < COUNT(cases); i++) {
        struct filter *filter = NULL;
        site_list sites = {0};
        struct buffer found = {0};

        assert_int_equal(filter_parse(&filter, cases[i][0]), 0);
        filter_apply(&sites, filter, fixture->plan, NULL);
        each_item (site, &sites)
            buffer_format(&found, "%u", *site);
        assert_string_equal(buffer_text(&found), cases[i][1]);

        buffer_free(&found);
        free(sites.items);
        filter_free(filter);
    }
}

static void bad_filters_are_explained(void **state)
{
    struct filter *filter = NULL;

    (void)state;
    assert_int_equal(filter_parse(&filter, "kind:mul"), -1);
    assert_non_null(strstr(last_error(), "matmul, add, linear, attention"));
    assert_int_equal(filter_parse(&filter, "knd:add"), -1);
    assert_non_null(strstr(last_error(), "no filter 'knd:'"));
}

static void undo_and_redo_take_whole_steps(void **state)
{
    struct plan *plan = ((struct fixture *)*state)->plan;
    const char *recipe = NULL;

    plan_switch(plan, 0, true);
    plan_switch(plan, 1, true);
    assert_true(plan_commit(plan));
    assert_int_equal(plan_intern(&recipe, plan, "BF8"), 0);
    plan_set_recipe(plan, recipe);
    plan_switch(plan, 1, false);
    assert_true(plan_commit(plan));
    assert_string_equal(plan_recipe_of(plan, 0), "e5m2");

    assert_true(plan_undo(plan));
    assert_string_equal(plan_recipe_of(plan, 1), "e4m3");
    assert_true(plan_undo(plan));
    assert_int_equal(plan_count(plan), 0);
    assert_false(plan_undo(plan));

    assert_true(plan_redo(plan));
    assert_int_equal(plan_count(plan), 2);
    plan_switch(plan, 3, true);
    assert_false(plan_redo(plan));
}

static void nothing_is_written_if_one_file_has_changed(void **state)
{
    const struct fixture *fixture = *state;
    struct selection selection;
    struct patch patch;
    struct buffer first = {0};

    plan_switch(fixture->plan, 0, true);
    plan_switch(fixture->plan, 3, true);
    plan_select(&selection, fixture->plan);
    assert_int_equal(patch_build(&patch, &selection, NULL, NULL), 0);

    fixture_put(fixture, "sub dir/b.py", "changed = True\n");
    assert_int_equal(patch_write(&patch), -1);
    assert_non_null(strstr(last_error(), "b.py has changed since it was scanned"));
    assert_int_equal(workspace_read(&first, &fixture->workspace->files.items[0]), 0);

    buffer_free(&first);
    patch_free(&patch);
    selection_free(&selection);
}

int test_plans(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(filters_match, set_up, fixture_tear_down),
        cmocka_unit_test(bad_filters_are_explained),
        cmocka_unit_test_setup_teardown(undo_and_redo_take_whole_steps, set_up, fixture_tear_down),
        cmocka_unit_test_setup_teardown(nothing_is_written_if_one_file_has_changed, set_up,
                                        fixture_tear_down),
    };

    return cmocka_run_group_tests_name("plans", tests, NULL, NULL);
}
