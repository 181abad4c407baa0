/* Which expressions are sites, and with what status. */
#include "unit.h"

#include "rewrite/rewrite.h"

#define IMPORTS "import torch, numpy as np\nfrom torch import nn\nimport torch.nn.functional as F\n"

/* One word for each site: its kind, then ? if it is unlikely or ! if it is blocked. */
static void expect(const char *code, const char *wanted)
{
    char *text = format_text("%s%s\n", IMPORTS, code);
    struct buffer source = buffer_of(text);
    struct buffer found = {0};
    struct buffer expected = {0};
    struct scan scan = {0};

    assert_int_equal(scan_source(&scan, &source), 0);
    buffer_format(&found, "%s:", code);
    each_item (site, &scan.sites)
        buffer_format(&found, " %s%s", kind_names[site->kind],
                      (const char *[]){"", "?", "!"}[site->status]);

    buffer_format(&expected, "%s:%s%s", code, *wanted ? " " : "", wanted);
    assert_string_equal(found.data, expected.data);

    buffer_free(&expected);
    buffer_free(&found);
    scan_free(&scan);
    free(text);
}

static void every_form_is_found(void **state)
{
    (void)state;
    expect("a @ b + c; a @= b; a += b", "matmul add matmul add");
    expect("torch.mm(a, b), torch.linalg.matmul(a, b), a.baddbmm(b, c)", "matmul matmul matmul");
    expect("torch.einsum('i,i', a, b), F.linear(a, b), torch.Tensor.bmm(a, b)",
           "matmul matmul matmul");
    expect("x = torch.add(a, b), a.add(b), a.add_(b)", "add add add");
    expect("nn.Linear(1, 2), torch.nn.Conv2d(1, 1, 1), F.conv3d(a, b)", "linear linear linear");
    expect("nn.functional.scaled_dot_product_attention(q, k, v)", "attention");
    expect("a - b * c, nn.Embedding(1, 2), 'a + b' # a @ b", "");
}

static void names_are_resolved_by_scope(void **state)
{
    (void)state;
    expect("layer = nn.Linear\nlayer(1, 2)", "linear");
    expect("from functools import partial\nlayer = partial(nn.Conv2d, kernel_size=1) if c else "
           "other\nlayer(1, 2)",
           "linear");
    expect("def f(layer=nn.Linear): return layer(1, 2)", "linear");
    expect("class A:\n def f(s): s.kind = nn.Linear\n def g(s): return s.kind(1, 2)", "linear");
    expect("from torch.nn import Linear as L\nL(1, 2)", "linear");
    expect("from torch.nn import *\nLinear(1, 2)", "linear");
    expect("def f(nn): return nn.Linear(1, 2)", "");
    expect("from torch import mm\nclass A:\n mm = 1\n def f(s): return mm(a, b)", "matmul");
    expect("from torch import mm\n[mm(a, b) for mm in tools]", "");
    expect("def f():\n global L\n L = nn.Linear\ndef g(): return L(1, 2)", "linear");
    expect("def f():\n def g():\n  nonlocal L\n  L = nn.Linear\n L = None\n return L(1, 2)",
           "linear");
    expect("np.matmul(a, b), np.add(a, b), np.einsum('i,i', a, b)", "");
    expect("import flax.linen as nn2\nnn2.Linear(1, 2)", "");
}

static void plain_values_are_unlikely(void **state)
{
    (void)state;
    expect("x + 1, x + 1e-6, x + 'a', x + [b], x + y.shape", "add? add? add? add? add?");
    expect("b, t = x.shape\nt + past", "add?");
    expect("for i, layer in enumerate(layers): i + a, layer + a", "add? add");
    expect("def f(n: int, x: torch.Tensor): return n + a, x + a", "add? add");
    expect("x[a + b:], x.view(a + b), range(a + b)", "add? add? add?");
    expect("a + b + 'c'", "add? add?");
    expect("def f(config): return config.width + a", "add?");
    expect("torch.arange(4) + a, torch.arange(4) * 0.5 + a, torch.arange(4, dtype=d) + a",
           "add? add add");
    expect("np.ones(3) @ a", "matmul?");
    expect("seen.add(item)", "add?");
}

static void what_may_become_a_tensor_is_likely(void **state)
{
    (void)state;
    expect("total = 0\nfor x in xs: total += x", "add");
    expect("def f(x, bias=0): return x + bias", "add");
    expect("def f(x: tuple[torch.Tensor], y): return x + y", "add");
    expect("x = None\nx + y", "add");
    expect("n = 3\nn = g()\nn + y", "add");
    expect("[a, b][0] + y, (2 * x) + y, max(a, b) + y, x.size + y", "add add add add");
}

static void unsafe_places_are_blocked(void **state)
{
    (void)state;
    expect("@torch.jit.script\ndef f(a, b): return g(a @ b)\ndef g(a): return a + a\ndef h(a): "
           "return a + a",
           "matmul! add! add");
    expect("def f(a): return a + a\nf = torch.jit.script(f)", "add!");
    expect("import triton\n@triton.jit\ndef f(a, b): return a + b", "add!");
    expect("def f(a: A + B = c + d) -> A @ B: pass", "add! add matmul!");
    expect("type(a).b = c + d", "add");
    expect("f'{a + b = } {a + b}'", "add! add");
    expect("f\"{f'{a + b}'}\"", "add!");
    expect("a += b, c", "add!");
    expect("x = a + b\ny = (c + d $)\nz = e @ f", "add add! matmul");
}

static void positions_count_lines_and_characters(void **state)
{
    struct buffer source =
        buffer_of("\xEF\xBB\xBF"
                  "a + b\r\nclass A:\r  def f(\xCE\xB1): return \xCE\xB1 @ (\n c + d)");
    struct scan scan = {0};

    (void)state;
    assert_int_equal(scan_source(&scan, &source), 0);
    assert_int_equal(scan.sites.count, 3);

    const uint32_t wanted[][2] = {{1, 1}, {3, 20}, {4, 2}};
    for (size_t i = 0; i < COUNT(wanted); i++) {
        assert_int_equal(scan.sites.items[i].line, wanted[i][0]);
        assert_int_equal(scan.sites.items[i].column, wanted[i][1]);
    }
    assert_string_equal(scan_string(&scan, scan.sites.items[1].scope), "A.f");
    scan_free(&scan);
}

int test_sites(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_found),
        cmocka_unit_test(names_are_resolved_by_scope),
        cmocka_unit_test(plain_values_are_unlikely),
        cmocka_unit_test(what_may_become_a_tensor_is_likely),
        cmocka_unit_test(unsafe_places_are_blocked),
        cmocka_unit_test(positions_count_lines_and_characters),
    };

    return cmocka_run_group_tests_name("sites", tests, NULL, NULL);
}
