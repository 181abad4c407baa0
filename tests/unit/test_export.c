/* What export decides before any tensor is touched. */
#include "fixture.h"

#include "core/export/torchao.h"
#include "core/selection/request.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "ui/text/exports.h"

/* The rules end with NULL. */
static void choose(struct selection *out, const struct fixture *fixture,
                   struct plan_request request, const char *const *rules)
{
    text_list notices = {0};

    plan_clear(fixture->plan);
    for (; rules && *rules; rules++)
        assert_int_equal(rules_parse(&request.rules, *rules), 0);
    assert_int_equal(request_apply(&notices, fixture->plan, &request, fixture->baseline), 0);
    plan_select(out, fixture->plan);
    rules_free(&request.rules);
    text_list_free(&notices);
}

/* Checks that the selection is refused, and replaces it by the nearest. */
static void expect_nearest(struct selection *selection, const struct trace *baseline,
                           const char *refusal, const char *contents)
{
    objection_list objections = {0};
    struct selection nearest;
    struct buffer text = {0};

    assert_int_equal(check_exportable(selection, baseline), -1);
    list_export_objections(&objections, selection, baseline);
    select_nearest_exportable(&nearest, selection, baseline);
    assert_int_equal(check_exportable(&nearest, baseline), 0);

    describe_objections(&text, &objections);
    assert_true(describe_nearest(&text, &nearest, baseline));
    assert_non_null(strstr(text.data, refusal));
    assert_string_equal(text.data + text.length - strlen(contents), contents);

    selection_free(selection);
    *selection = nearest;
    objections_free(&objections);
    buffer_free(&text);
}

static void the_default_selection_is_nearest_to_fp8_dynamic(void **state)
{
    const struct fixture *fixture = *state;
    struct selection selection;

    choose(&selection, fixture, (struct plan_request){.has_default = true}, NULL);
    expect_nearest(&selection, fixture->baseline,
                   "  layers.0.attn.q_proj, and the same in 23 more blocks\n",
                   "has 96 layers in fp8-dynamic.");
    assert_string_equal(selection.scheme, "fp8-dynamic");
    assert_null(selection_layer_recipe(&selection, SITE_HEAD, "lm_head"));
    selection_free(&selection);
}

static void the_nearest_plan_changes_only_what_it_must(void **state)
{
    const struct fixture *fixture = *state;
    struct plan_request request = {.scheme = "nvfp4", .options = {"gptq", .kv_cache = "tensor"}};
    const char *rules[] = {"layers.1.attn.k_proj=none", "layers.2.attn.v_proj=rowwise",
                           "layers.3.mlp.down_proj=e5m2,fit=search", NULL};
    struct selection selection;

    choose(&selection, fixture, request, rules);
    expect_nearest(&selection, fixture->baseline, "e5m2,fit=search:\n  layers.3.mlp.down_proj\n",
                   "4 layers in fp8-dynamic, 89 layers in nvfp4 and an FP8 KV cache.");
    assert_null(selection_layer_recipe(&selection, SITE_Q, "layers.1.attn.q_proj"));
    assert_string_equal(selection_layer_recipe(&selection, SITE_Q, "layers.2.attn.q_proj"),
                        "rowwise");
    assert_non_null(strstr(
        selection_layer_recipe(&selection, SITE_SHARED, "layers.3.mlp.down_proj"), "fit=search"));
    selection_free(&selection);

    choose(&selection, fixture, (struct plan_request){.scheme = "w4a16"}, NULL);
    expect_nearest(&selection, fixture->baseline, "not 720",
                   "24 layers in fp8-dynamic and 72 layers in w4a16.");
    selection_free(&selection);

    choose(&selection, fixture,
           (struct plan_request){.recipe = "nvfp4,a.amax=static,smooth=0.5,smooth_at=all",
                                 .has_default = true},
           NULL);
    expect_nearest(&selection, fixture->baseline, "smooth_at=all", "96 layers in nvfp4.");
    assert_string_equal(selection.scheme, "nvfp4");
    selection_free(&selection);

    choose(&selection, fixture, request, (const char *[]){"layers.5.attn=none", NULL});
    expect_nearest(&selection, fixture->baseline, "one KV cache setting for all layers",
                   "has 93 layers in nvfp4.");
    selection_free(&selection);
}

static void torchao_gets_each_layer_that_it_can_take(void **state)
{
    const struct fixture *fixture = *state;
    const char *rules[] = {"layers.1.mlp.down_proj=e5m2", "layers.2.mlp.down_proj=e4m3", NULL};
    struct selection selection;
    struct buffer source = {0};
    text_list notes = {0};

    choose(&selection, fixture, (struct plan_request){.scheme = "fp8-dynamic"}, rules);
    assert_int_equal(write_torchao(&source, &notes, &selection, fixture->baseline), 0);
    assert_non_null(strstr(source.data, "\"layers.0.mlp.down_proj\": per_row,\n"));
    assert_non_null(strstr(source.data, "\"layers.2.mlp.down_proj\": per_tensor,\n"));
    assert_null(strstr(source.data, "layers.1.mlp"));
    assert_true(any_holds(&notes, "no configuration for layers.1.mlp.down_proj"));

    text_list_free(&notes);
    buffer_free(&source);
    selection_free(&selection);
}

static void a_new_folder_replaces_nothing(void **state)
{
    const struct fixture *fixture = *state;
    char *path = path_join(fixture->folder, "deep/out");
    char *under_file = path_join(fixture->folder, "model.py/out");
    char *first = NULL;
    char *second = NULL;

    assert_int_equal(check_new_folder(fixture->folder), -1);
    assert_int_equal(check_new_folder(under_file), -1);
    assert_int_equal(begin_new_folder(&first, path), 0);
    assert_false(is_folder(path));

    assert_int_equal(finish_new_folder(first, path), 0);
    assert_int_equal(check_new_folder(path), 0);
    assert_int_equal(begin_new_folder(&second, path), 0);
    fixture_put(fixture, "deep/out/mine", "");
    assert_int_equal(finish_new_folder(second, path), -1);
    assert_true(folder_has(path, "mine"));

    free(second);
    free(first);
    free(under_file);
    free(path);
}

int test_export(void)
{
    const struct CMUnitTest tests[] = {
        ON_DECODER(the_default_selection_is_nearest_to_fp8_dynamic),
        ON_DECODER(the_nearest_plan_changes_only_what_it_must),
        ON_DECODER(torchao_gets_each_layer_that_it_can_take),
        ON_DECODER(a_new_folder_replaces_nothing),
    };

    return cmocka_run_group_tests_name("export", tests, NULL, NULL);
}
