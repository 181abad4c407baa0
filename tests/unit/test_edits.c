/* The spellings of patches. Users hold patches in these, so the expectations never change. */
#include "unit.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "rewrite/rewrite.h"

#define IMPORT "import fp8swap\n\n"
#define BARE_IMPORT "import fp8swap\n"
#define RECIPE ", recipe=\"e4m3\")"

static struct code_layout layout;

static struct layer_rule some_rules[] = {
    {"lm_head", "none", true},
    {"a \"b\" \\\n\xC3\xA9\xE5\xB1\x82\xF0\x9F\x98\x80.*", "e5m2", false},
};

/*
 * Brings the file to the state in which site i is on if bit i % 64 of `mask` is set. Digit i of
 * `rule_counts`, which repeats, says how many of the rules above it has.
 */
static struct buffer rewrite_with_rules(const struct buffer *source, enum style style,
                                        uint64_t mask, const char *rule_counts)
{
    struct module *module = NULL;
    struct buffer result = {0};

    assert_int_equal(module_analyse(&module, source), 0);
    const struct scan *scan = module_scan(module);
    const char **recipes = allocate(scan->sites.count, sizeof *recipes);
    layer_rule_list *rules = allocate(scan->sites.count, sizeof *rules);
    struct choice choice = {.style = style, .recipes = recipes, .rules = rules, .layout = layout};

    for (size_t i = 0; i < scan->sites.count; i++) {
        recipes[i] = mask >> i % 64 & 1 && !scan->sites.items[i].obstacle ? "e4m3" : NULL;
        rules[i].items = some_rules;
        rules[i].count = (size_t)(rule_counts[i % strlen(rule_counts)] - '0');
    }

    if (module_rewrite(&result, module, &choice) < 0)
        assert_string_equal(buffer_text(source), last_error());
    free(rules);
    free(recipes);
    module_free(module);
    return result;
}

static void expect_with_rules(const char *before, enum style style, uint64_t mask,
                              const char *rule_counts, const char *after)
{
    struct buffer source = buffer_of(before);
    struct buffer result = rewrite_with_rules(&source, style, mask, rule_counts);

    assert_string_equal(buffer_text(&result), after);
    buffer_free(&result);
}

static void expect_rewrite(const char *before, enum style style, uint64_t mask, const char *after)
{
    expect_with_rules(before, style, mask, "0", after);
}

static void expect_both_ways(const char *plain, const char *patched)
{
    expect_rewrite(plain, STYLE_FP8SWAP, UINT64_MAX, patched);
    expect_rewrite(patched, STYLE_FP8SWAP, UINT64_MAX, patched);
    expect_rewrite(patched, STYLE_FP8SWAP, 0, plain);
}

static void each_form_has_its_spelling(void **state)
{
    (void)state;
    expect_both_ways("a @ b + c", IMPORT "fp8swap.add(fp8swap.matmul(a, b" RECIPE ", c" RECIPE);
    expect_both_ways("torch.bmm(p, v)", IMPORT "fp8swap.swap(torch.bmm, \"e4m3\")(p, v)");
    expect_both_ways("nn.Linear(1, 2)", IMPORT "fp8swap.swap(nn.Linear, \"e4m3\")(1, 2)");
    expect_both_ways("class A(B, nn.Linear): 0",
                     IMPORT "\nclass A(B, fp8swap.swap(nn.Linear, \"e4m3\")): 0");
    expect_both_ways("x.mm(y)", IMPORT "fp8swap.target(x, \"e4m3\").mm(y)");
    expect_both_ways("x += y", IMPORT "x = fp8swap.iadd(x, y" RECIPE);
    expect_both_ways("x@=y", IMPORT "x=fp8swap.imatmul(x, y" RECIPE);
    expect_both_ways("f().x[i] += y", IMPORT "fp8swap.target(f().x, \"e4m3\")[i] += y");
}

static void spacing_is_carried_over(void **state)
{
    (void)state;
    expect_both_ways("a+b", IMPORT "fp8swap.add(a,b" RECIPE);
    expect_both_ways("a+ b", IMPORT "fp8swap.add(a , b" RECIPE);
    expect_both_ways("a +b", IMPORT "fp8swap.add(a ,b" RECIPE);
    expect_both_ways("(a  # +,\n + b)", IMPORT "(fp8swap.add(a  # +,\n , b" RECIPE ")");
    expect_both_ways("a + \\\r\n b\r\n",
                     "import fp8swap\r\n\r\nfp8swap.add(a, \\\r\n b" RECIPE "\r\n");
    expect_both_ways("not(a)@b+c",
                     IMPORT "not fp8swap.add( fp8swap.matmul((a),b" RECIPE ",c" RECIPE);
    expect_both_ways("f(*a + b), [*a.mm(b)]",
                     IMPORT "f(*fp8swap.add(a, b" RECIPE "), [*fp8swap.target(a, \"e4m3\").mm(b)]");
    expect_both_ways("x = *(a) @ b, *[]", IMPORT "x = *fp8swap.matmul((a), b" RECIPE ", *[]");
    expect_both_ways("f\"{a + b}\"", IMPORT "f\"{fp8swap.add(a, b, recipe='e4m3')}\"");
}

static void the_import_finds_its_place(void **state)
{
    (void)state;
    expect_both_ways("#!/bin/x\n'doc'\nfrom __future__ import annotations\n\na+b",
                     "#!/bin/x\n'doc'\nfrom __future__ import annotations\n\n" IMPORT
                     "fp8swap.add(a,b" RECIPE);
    expect_both_ways("'doc'; a+b", "'doc'; import fp8swap; fp8swap.add(a,b" RECIPE);
    expect_both_ways("\xEF\xBB\xBF"
                     "a+b",
                     "\xEF\xBB\xBF" IMPORT "fp8swap.add(a,b" RECIPE);
    expect_both_ways("def f(fp8swap): a+b",
                     "import fp8swap as fp8swap_\n\n\ndef f(fp8swap): fp8swap_.add(a,b" RECIPE);
    expect_both_ways(IMPORT "fp8swap.quantize(a+b)",
                     IMPORT "fp8swap.quantize(fp8swap.add(a,b" RECIPE ")");
    expect_both_ways(IMPORT "a+b", "import fp8swap as fp8swap_\n" IMPORT "fp8swap_.add(a,b" RECIPE);
}

static void the_import_goes_where_isort_would_leave_it(void **state)
{
    static const char *const cases[][2] = {
        {"import os\n\nimport torch\n", "import os\n\n" BARE_IMPORT "import torch\n"},
        {"import einops\nfrom a import b\n", "import einops\n" BARE_IMPORT "from a import b\n"},
        {"import einops  # why\n\nimport mine\n",
         "import einops  # why\n" BARE_IMPORT "\nimport mine\n"},
        {"import os\n\nimport mine\n", "import os\n\n" IMPORT "import mine\n"},
        {"from .torch import a\n", IMPORT "from .torch import a\n"},
        {"import os\n\n\n", "import os\n\n" IMPORT "\n"},
        {"import os\n", "import os\n" BARE_IMPORT},
    };

    (void)state;
    layout.own_modules = &(text_list){(char *[]){"mine"}, 1, 1};
    each_row (row, cases) {
        char *plain = format_text("%sa+b", (*row)[0]);
        char *patched = format_text("%sfp8swap.add(a,b" RECIPE, (*row)[1]);

        expect_both_ways(plain, patched);
        free(patched);
        free(plain);
    }

    layout = (struct code_layout){.mixes_imports = true};
    expect_both_ways("from a import b\nimport z\na+b",
                     "from a import b\n" BARE_IMPORT "import z\nfp8swap.add(a,b" RECIPE);
    layout.mixes_imports = false;
}

static void lines_that_outgrow_the_limit_are_wrapped(void **state)
{
    (void)state;
    layout.line_limit = 48;
    expect_both_ways("if a:\n\tb = nn.Linear(width, 3 * width)  # c",
                     IMPORT "if a:\n\tb = fp8swap.swap(nn.Linear, recipe=\"e4m3\")(\n"
                            "\t\twidth, 3 * width\n\t)  # c");
    expect_both_ways("scores = (query @ key.mT) * scale\r\n",
                     "import fp8swap\r\n\r\nscores = (fp8swap.matmul(\r\n"
                     "    query, key.mT, recipe=\"e4m3\"\r\n)) * scale\r\n");
    expect_both_ways("x += a_name_that_takes_all_the_rest_of_its_line",
                     IMPORT "x = fp8swap.iadd(\n    x,\n"
                            "    a_name_that_takes_all_the_rest_of_its_line,\n"
                            "    recipe=\"e4m3\"\n)");
    expect_both_ways("a @ b  # this line was too long before it was patched",
                     IMPORT "fp8swap.matmul(a, b" RECIPE
                            "  # this line was too long before it was patched");
    layout.line_limit = 0;
}

static void edited_swaps_revert_to_the_same_meaning(void **state)
{
    static const char *const cases[][2] = {
        {"x = fp8swap.add(\n    a,\n    b,\n    recipe='e4m3',\n)", "x = (\n    a +\n    b\n)"},
        {"x = fp8swap.add(\n    a, b, recipe='e4m3'\n)", "x = a + b"},
        {"x = fp8swap.add(\n    a, b  # c\n    , 'e4m3')", "x = (\n    a + b  # c\n    )"},
        {"x = fp8swap.iadd(\n x, a\n * b, 'e4m3')", "x += (\n  a\n * b)"},
        {"x = fp8swap.add(a,\n  b, recipe='e4m3')", "x = (a +\n  b)"},
        {"fp8swap.add(a, b, recipe='e4m3') * 2", "(a + b) * 2"},
        {"fp8swap.matmul(a - b, c * d, recipe='e4m3').T", "((a - b) @ (c * d)).T"},
        {"fp8swap.add(a, fp8swap.add(b, c, 'e4m3'), 'e4m3')", "a + (b + c)"},
        {"fp8swap.swap(f if c else g, 'e4m3')(x)", "(f if c else g)(x)"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        char *patched = format_text(IMPORT "%s", cases[i][0]);

        expect_rewrite(patched, STYLE_FP8SWAP, 0, cases[i][1]);
        free(patched);
    }
}

#define FIRST_RULE                                                                                 \
    "fp8swap.Rules(\n    \"e4m3\",\n    fp8swap.Rule(\"lm_head\", \"none\", ignore_case=True),\n"
#define ONE_RULE FIRST_RULE ")\n"
#define ODD_GLOB "\"a \\\"b\\\" \\\\\\x0a\\xe9\\u5c42\\U0001f600.*\""
#define TWO_RULES FIRST_RULE "    fp8swap.Rule(" ODD_GLOB ", \"e5m2\"),\n)\n"

static void expect_rules(const char *plain, const char *rule_counts, const char *patched)
{
    expect_with_rules(plain, STYLE_FP8SWAP, UINT64_MAX, rule_counts, patched);
    expect_with_rules(patched, STYLE_FP8SWAP, UINT64_MAX, rule_counts, patched);
    expect_rewrite(patched, STYLE_FP8SWAP, 0, plain);
}

static void rules_stand_in_constants(void **state)
{
    (void)state;
    expect_rules("nn.Linear(a@b), c.mm(d), e@f", "2021",
                 IMPORT
                 "FP8_RULES = " TWO_RULES "\nFP8_RULES_2 = " ONE_RULE
                 "\nfp8swap.swap(nn.Linear, FP8_RULES)(fp8swap.matmul(a,b" RECIPE "), "
                 "fp8swap.target(c, FP8_RULES).mm(d), fp8swap.matmul(e,f, recipe=FP8_RULES_2)");
    expect_rules("'doc'; a@b", "1",
                 "'doc'; import fp8swap; FP8_RULES = " FIRST_RULE
                 "); fp8swap.matmul(a,b, recipe=FP8_RULES)");
    expect_rules("FP8_RULES@b", "1",
                 IMPORT "FP8_RULES_ = " ONE_RULE
                        "\nfp8swap.matmul(FP8_RULES,b, recipe=FP8_RULES_)");
    expect_rules("from a import *\na@b", "1",
                 BARE_IMPORT "from a import *\n\n_FP8_RULES = " ONE_RULE
                             "fp8swap.matmul(a,b, recipe=_FP8_RULES)");
    expect_rules(IMPORT "fp8swap.bind(a@b)", "1",
                 IMPORT "FP8_RULES = " ONE_RULE
                        "\nfp8swap.bind(fp8swap.matmul(a,b, recipe=FP8_RULES))");
    expect_rules("def f(x): return x@a, x@b", "120",
                 IMPORT "FP8_RULES = " ONE_RULE "\nFP8_RULES_2 = " TWO_RULES
                        "\n\ndef f(x): fused = fp8swap.fuse_matmuls(x, a, b, recipe=FP8_RULES, "
                        "members=[FP8_RULES_2, \"e4m3\"]); "
                        "return (fused[0] if fused else fp8swap.matmul(x,a, recipe=FP8_RULES_2)), "
                        "(fused[1] if fused else fp8swap.matmul(x,b" RECIPE ")");
}

static void constants_are_read_after_a_formatter_or_a_person(void **state)
{
    const char *formatted = IMPORT "MINE = fp8swap.Rules('e4m3', fp8swap.Rule(('lm_' \"head\"), "
                                   "'none', ignore_case=True))  # why\n"
                                   "\nfp8swap.matmul(a, b, recipe=MINE)";
    const char *shared = IMPORT "MINE = " ONE_RULE "print(MINE)\nfp8swap.matmul(a, b, recipe=MINE)";

    (void)state;
    expect_with_rules(formatted, STYLE_FP8SWAP, 1, "1", formatted);
    expect_with_rules(formatted, STYLE_FP8SWAP, 1, "0", IMPORT "fp8swap.matmul(a, b" RECIPE);
    expect_rewrite(formatted, STYLE_FP8SWAP, 0, "a @ b");

    expect_with_rules(shared, STYLE_FP8SWAP, 1, "1", shared);
    expect_rewrite(BARE_IMPORT "FP8_RULES = " ONE_RULE
                               "import a\n\nfp8swap.matmul(a, b, FP8_RULES)",
                   STYLE_FP8SWAP, 0, "import a\n\na @ b");
    expect_rewrite(shared, STYLE_FP8SWAP, 0, IMPORT "MINE = " ONE_RULE "print(MINE)\na @ b");
    expect_rewrite(IMPORT "fp8swap.matmul(a, b, recipe='e4m3,skip=x')", STYLE_FP8SWAP, 0, "a @ b");
}

static void a_constant_may_name_calibrated_values(void **state)
{
    const char *patched =
        IMPORT "FP8_RULES = fp8swap.Rules(\n    \"e4m3\",\n"
               "    calibration=\"a \\\"b\\\".safetensors\",\n    site=\"m.py:f\",\n)\n"
               "\nfp8swap.matmul(a,b, recipe=FP8_RULES)";
    layer_rule_list rules = {.keywords = {"a \"b\".safetensors", "m.py:f"}};
    struct choice choice = {.recipes = (const char *[]){"e4m3"}, .rules = &rules};

    (void)state;
    for (int is_patched = 0; is_patched < 2; is_patched++) {
        struct buffer source = buffer_of(is_patched ? patched : "a@b");
        struct buffer result = {0};
        struct module *module = NULL;
        layer_rule_list found = {0};

        assert_int_equal(module_analyse(&module, &source), 0);
        scan_rules(&found, module_scan(module), module_scan(module)->sites.items->rules);
        assert_int_equal(same_layer_rules(&found, &rules), is_patched);
        assert_int_equal(module_rewrite(&result, module, &choice), 0);
        assert_string_equal(buffer_text(&result), patched);
        buffer_free(&result);
        module_free(module);
    }
    expect_rewrite(patched, STYLE_FP8SWAP, 1, IMPORT "fp8swap.matmul(a,b" RECIPE);
    expect_rewrite(patched, STYLE_FP8SWAP, 0, "a@b");
}

static void a_piece_may_stand_on_the_right_without_changing_older_fusions(void **state)
{
    const char *plain =
        "def f(x):\n p, q, r, s = x.chunk(4)\n t = a + p, q + b\n return r + c, s + d";
    const char *pair = "def f(x):\n p, q = x.chunk(2)\n return a + p, q + b";

    (void)state;
    expect_rewrite(
        pair, STYLE_FP8SWAP, 1,
        IMPORT "\ndef f(x):\n p, q = x.chunk(2)\n fused = fp8swap.fuse_adds((a, p), (q, b)" RECIPE
               "\n return (fused[0] if fused else a + p), (fused[1] if fused else q + b)");
    expect_rewrite(plain, STYLE_FP8SWAP, 1,
                   IMPORT
                   "\ndef f(x):\n p, q, r, s = x.chunk(4)\n fused = fp8swap.fuse_adds((q, b), (r, "
                   "c), (s, d)" RECIPE "\n t = a + p, (fused[0] if fused else q + b)"
                   "\n return (fused[1] if fused else r + c), (fused[2] if fused else s + d)");
}

static void mpemu_wrappers_are_tidy(void **state)
{
    (void)state;
    expect_rewrite("class A(nn.Module):\n"
                   "    def __init__(me):\n"
                   "        super().__init__()  # first\n"
                   "    def forward(me, x):\n"
                   "        x += torch.bmm(x, x) @ x\n",
                   STYLE_MPEMU, UINT64_MAX,
                   "from mpemu.module_wrappers import EltwiseAdd, BatchMatmul, Matmul\n"
                   "class A(nn.Module):\n"
                   "    def __init__(me):\n"
                   "        super().__init__()  # first\n"
                   "        me.torch_add_0 = EltwiseAdd(inplace=True)\n"
                   "        me.torch_bmm_1 = BatchMatmul()\n"
                   "        me.torch_matmul_2 = Matmul()\n"
                   "    def forward(me, x):\n"
                   "        x = me.torch_add_0(x, me.torch_matmul_2(me.torch_bmm_1(x, x), x))\n");
    expect_rewrite("class A(Base):\n\t'doc'\n\tdef forward(self, x): return x + x\n", STYLE_MPEMU,
                   1,
                   "from mpemu.module_wrappers import EltwiseAdd\n"
                   "class A(Base):\n\t'doc'\n"
                   "\tdef __init__(self, *args, **kwargs):\n"
                   "\t\tsuper().__init__(*args, **kwargs)\n"
                   "\t\tself.torch_add_0 = EltwiseAdd()\n\n"
                   "\tdef forward(self, x): return self.torch_add_0(x, x)\n");
}

static void mpemu_reaches_functions_that_are_handed_their_module(void **state)
{
    (void)state;
    expect_rewrite(
        "def attend(module, q):\n q += torch.matmul(q, q)\n"
        "class A(nn.Module):\n def forward(self, x):\n  f = choose('eager', attend)\n  f(self, x)\n"
        "class B(nn.Module):\n def __init__(me): super().__init__()\n def forward(me): attend(me, "
        "1), attend(me, 2)\n",
        STYLE_MPEMU, UINT64_MAX,
        "import operator\nfrom mpemu.module_wrappers import EltwiseAdd, Matmul\n"
        "def attend(module, q):\n"
        " q = getattr(module, \"torch_add_0\", operator.iadd)(q, getattr(module, "
        "\"torch_matmul_1\", torch.matmul)(q, q))\n"
        "class A(nn.Module):\n def __init__(self, *args, **kwargs):\n     super().__init__(*args, "
        "**kwargs)\n"
        "     self.torch_add_0 = EltwiseAdd(inplace=True)\n     self.torch_matmul_1 = Matmul()\n\n"
        " def forward(self, x):\n  f = choose('eager', attend)\n  f(self, x)\n"
        "class B(nn.Module):\n def __init__(me): super().__init__(); me.torch_add_0 = "
        "EltwiseAdd(inplace=True); me.torch_matmul_1 = Matmul()\n"
        " def forward(me): attend(me, 1), attend(me, 2)\n");
}

static void mpemu_leaves_unsafe_sites_alone(void **state)
{
    static const char *const cases[] = {
        "def forward(self, x): return x + x",
        "def f(m, x): return x + x\nclass A(nn.Module):\n def forward(self, x): f(self.child, x)",
        "def f(m, x): m = m.child; x + x\nclass A(nn.Module):\n def forward(self, x): f(self, x)",
        "def f(m, x): return x + x\nclass A:\n def forward(self, x): f(self, x)",
        "class A(nn.Sequential):\n def forward(self, x): return x + x",
        "class A(nn.Module):\n def forward(self, x): return [m(x + x) for m in self.children()]",
        "class A(nn.Module):\n def forward(self, x): return torch.matmul(x, x, out=x), x.mm(x)",
        "class A(nn.Module):\n def forward(self, x): x[self.next()] += x",
        "class A(Base):\n def forward(self): pass\n def reset(self): self.w = a + b",
        "class A(torch.autograd.Function):\n def forward(ctx, x): return x + x",
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_rewrite(cases[i], STYLE_MPEMU, UINT64_MAX, cases[i]);
}

/* However a file came to a selection, it has the same bytes but for wrapping; and with none, its
 * original ones. */
static void walk_through_selections(const struct buffer *original, uint64_t *random)
{
    struct buffer current = rewrite_with_rules(original, STYLE_FP8SWAP, 0, "0");

    for (int step = 40; step >= 0; step--) {
        *random = *random * 6364136223846793005U + 1442695040888963407U;
        uint64_t mask = step ? *random >> 16 : 0;
        const char *counts = (const char *[]){"0", "1", "02", "120", "21"}[(*random >> 40) % 5];
        struct buffer next = rewrite_with_rules(&current, STYLE_FP8SWAP, mask, counts);
        struct buffer direct = rewrite_with_rules(original, STYLE_FP8SWAP, mask, counts);

        if (!layout.line_limit)
            assert_string_equal(buffer_text(&next), buffer_text(&direct));
        buffer_free(&direct);
        buffer_free(&current);
        current = next;
    }
    assert_true(buffer_equals(&current, original));
    buffer_free(&current);
}

static void random_toggles_give_the_bytes_back(void **state)
{
    const char *folder = SOURCE_FOLDER "/tests/cases/rewrite";
    text_list names = {0};
    uint64_t random = 1;

    (void)state;
    assert_int_equal(list_folder(&names, folder), 0);
    assert_true(names.count >= 14);

    each_item (name, &names) {
        char *path = path_join(folder, *name);
        struct buffer original = {0};

        if (ends_with(path, ".py") && read_file(&original, path, SOURCE_SIZE_LIMIT) == 0) {
            layout.line_limit = 60;
            walk_through_selections(&original, &random);
            layout.line_limit = 0;
            walk_through_selections(&original, &random);
        }
        buffer_free(&original);
        free(path);
    }
    text_list_free(&names);
}

int test_edits(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_has_its_spelling),
        cmocka_unit_test(spacing_is_carried_over),
        cmocka_unit_test(the_import_finds_its_place),
        cmocka_unit_test(the_import_goes_where_isort_would_leave_it),
        cmocka_unit_test(lines_that_outgrow_the_limit_are_wrapped),
        cmocka_unit_test(edited_swaps_revert_to_the_same_meaning),
        cmocka_unit_test(rules_stand_in_constants),
        cmocka_unit_test(constants_are_read_after_a_formatter_or_a_person),
        cmocka_unit_test(a_constant_may_name_calibrated_values),
        cmocka_unit_test(a_piece_may_stand_on_the_right_without_changing_older_fusions),
        cmocka_unit_test(mpemu_wrappers_are_tidy),
        cmocka_unit_test(mpemu_reaches_functions_that_are_handed_their_module),
        cmocka_unit_test(mpemu_leaves_unsafe_sites_alone),
        cmocka_unit_test(random_toggles_give_the_bytes_back),
    };

    return cmocka_run_group_tests_name("edits", tests, NULL, NULL);
}
