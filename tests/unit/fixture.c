#include "fixture.h"

#include "core/system/files.h"
#include "core/system/paths.h"

const char decoder_source[] = "from torch import nn\n"
                              "import torch.nn.functional as F\n"
                              "def build(a, b):\n"
                              "    q = nn.Linear(256, 256)\n"
                              "    k = nn.Linear(256, 64)\n"
                              "    v = nn.Linear(256, 64, bias=False)\n"
                              "    shared = nn.Linear(a, b)\n"
                              "    head = nn.Linear(256, 1000)\n"
                              "    F.scaled_dot_product_attention(a, b, b)\n"
                              "    return a @ b\n";

struct fixture *fixture_new(void)
{
    struct fixture *fixture = allocate(1, sizeof *fixture);

    *fixture = (struct fixture){.folder = "/tmp/fp8swap-unit-XXXXXX"};
    assert_non_null(mkdtemp(fixture->folder));
    setenv("XDG_CACHE_HOME", fixture->folder, true);
    setenv("XDG_STATE_HOME", fixture->folder, true);
    list_push(&fixture->request.targets, copy_text(fixture->folder));
    return fixture;
}

int fixture_tear_down(void **state)
{
    struct fixture *fixture = *state;

    trace_free(fixture->baseline);
    plan_free(fixture->plan);
    workspace_free(fixture->workspace);
    open_request_free(&fixture->request);
    remove_tree(fixture->folder);
    free(fixture);
    return 0;
}

void fixture_put(const struct fixture *fixture, const char *name, const char *text)
{
    char *path = path_join(fixture->folder, name);
    struct buffer contents = buffer_of(text);

    assert_int_equal(store_file(path, &contents), 0);
    free(path);
}

void fixture_open(struct fixture *fixture)
{
    plan_free(fixture->plan);
    workspace_free(fixture->workspace);

    fixture->workspace = workspace_new(&fixture->request);
    assert_int_equal(workspace_open(fixture->workspace, NULL), 0);
    workspace_catch_up(fixture->workspace);
    fixture->plan = plan_new(fixture->workspace);
}

static const struct {
    int site;
    bool is_in_block;
    const char *name;
    int outputs;
    int inputs;
    const char *precise;
} decoder_layers[] = {
    {SITE_Q, true, "attn.q_proj", 256, 256, ""},
    {SITE_K, true, "attn.k_proj", 64, 256, ""},
    {SITE_V, true, "attn.v_proj", 64, 256, ""},
    {SITE_SHARED, true, "mlp.down_proj", 256, 720, ""},
    {SITE_SHARED, true, "mlp.gate", 8, 256, "router"},
    {SITE_HEAD, false, "lm_head", 1000, 256, ""},
    {SITE_ATTENTION, true, "attn", 0, 0, ""},
    {SITE_ROTARY, false, "rotary", 0, 0, "positions"},
};

/* Each layer has 100 FLOPs, and 500 more are at no site. */
static struct trace *decoder_baseline(size_t site_count)
{
    json_t *sites = json_array();
    int flops = 500;

    for (size_t i = 0; i < COUNT(decoder_layers); i++) {
        __typeof__(*decoder_layers) *row = &decoder_layers[i];
        json_t *layers = json_array();

        for (int block = 0; block < (row->is_in_block ? DECODER_BLOCKS : 1); block++, flops += 100)
            json_array_append_new(
                layers,
                json_pack("{s:o*, s:i, s:o, s:i, s:i, s:s, s:[i, i], s:i}", "group",
                          i < 3 ? json_sprintf("layers.%d.attn.qkv_proj", block) : NULL, "place",
                          (int)i, "path",
                          row->is_in_block ? json_sprintf("layers.%d.%s", block, row->name)
                                           : json_string(row->name),
                          "calls", 1, "flops", 100, "precise", row->precise, "weight", row->outputs,
                          row->inputs, "weight_bytes", 2 * row->outputs * row->inputs));
        json_array_append_new(sites, json_pack("{s:i, s:o}", "site", row->site, "layers", layers));
    }

    json_t *report = json_pack("{s:o, s:i, s:{s:i}}", "sites", sites, "flops", flops, "unreached",
                               "nn.GRU", 500);
    struct trace *trace = trace_read(report, site_count);
    json_decref(report);
    return trace;
}

int set_up_decoder(void **state)
{
    struct fixture *fixture = fixture_new();

    fixture_put(fixture, "model.py", decoder_source);
    fixture_open(fixture);
    assert_int_equal(fixture->workspace->site_count, SITE_ROTARY + 1);
    fixture->baseline = decoder_baseline(fixture->workspace->site_count);
    *state = fixture;
    return 0;
}

const char *recipe_in(const struct plan *plan, size_t site, const char *path)
{
    const char *recipe = plan_layer_recipe(plan, site, path);

    return recipe ? recipe : NO_RECIPE;
}

bool any_holds(const text_list *texts, const char *part)
{
    each_item (text, texts)
        if (strstr(*text, part))
            return true;
    return false;
}
