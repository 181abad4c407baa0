#include "outline.h"

#include "base/table.h"
#include "base/text.h"

#include <ctype.h>

static double matrix_size(const struct layer *layer)
{
    return (double)layer->weight.outputs * (double)layer->weight.inputs;
}

static double forward_flops(const struct layer *layer)
{
    return layer->flops - layer->backward_flops;
}

static double count_weights(const struct layer *layer)
{
    return MAX(layer->weight.count, matrix_size(layer) * (double)MAX(layer->weight.experts, 1));
}

static double rows_multiplied(const struct layer *layer)
{
    return matrix_size(layer) > 0 ? forward_flops(layer) / (2 * matrix_size(layer)) : 0;
}

/* Most layers that are no experts multiply one row for each token. */
static double count_tokens(const struct trace *baseline)
{
    struct table values = {0};
    LIST(size_t) votes = {0};
    size_t most = 0;
    double tokens = 1;

    for (size_t site = 0; site < baseline->site_count; site++)
        each_item (layer, &baseline->sites[site].layers) {
            double rows = rows_multiplied(layer);
            if (rows <= 0 || count_weights(layer) > matrix_size(layer))
                continue;

            uint32_t number = table_add(&values, &rows, sizeof rows);
            if (number >= votes.count)
                list_push(&votes, 0);
            if (++votes.items[number] > most) {
                most = votes.items[number];
                tokens = rows;
            }
        }
    table_free(&values);
    free(votes.items);
    return tokens;
}

static char *without_numbers(const char *path)
{
    struct buffer text = {0};

    for (const char *at = path; *at;) {
        size_t length = strcspn(at, ".");
        bool is_number = isdigit((unsigned char)*at);

        buffer_add(&text, is_number ? "*" : at, is_number ? 1 : length);
        at += length;
        if (*at)
            buffer_add_byte(&text, *at++);
    }
    return buffer_take(&text);
}

/* `keys` numbers the rows. */
static void add_layer(struct outline *outline, struct table *keys, const struct layer *layer,
                      const char *recipe, double tokens)
{
    struct outline_row row = {.path = without_numbers(layer->path),
                              .outputs = (double)layer->weight.outputs,
                              .inputs = (double)layer->weight.inputs,
                              .weights = count_weights(layer),
                              .is_tied = layer->weight.is_tied,
                              .is_fused = layer->structure.group != NULL,
                              .is_convolution = layer->weight.kind == WEIGHT_CONVOLUTION};
    char *key = format_text("%.0f %.0f %.0f %s %s", row.outputs, row.inputs, row.weights,
                            recipe ? recipe : "", row.path);
    uint32_t number = table_add(keys, key, strlen(key));

    if (number >= outline->rows.count) {
        row.recipe = copy_text(recipe);
        list_push(&outline->rows, row);
    } else {
        free(row.path);
    }
    free(key);

    struct outline_row *kept = &outline->rows.items[number];
    kept->count++;
    kept->uses += (rows_multiplied(layer) / tokens - kept->uses) / kept->count;
    kept->calls += ((double)layer->calls - kept->calls) / kept->count;
}

void outline_make(struct outline *out, const struct selection *selection,
                  const struct trace *baseline)
{
    /* The cost model is of inference. */
    if (baseline->trains) {
        *out = (struct outline){0};
        return;
    }

    double tokens = count_tokens(baseline);
    double other_flops = baseline->flops;
    struct table keys = {0};

    *out = (struct outline){
        .parameters = baseline->parameters, .tokens = tokens, .generates = baseline->generates};
    for (size_t site = 0; site < baseline->site_count; site++)
        each_item (layer, &baseline->sites[site].layers) {
            enum site_kind kind = workspace_site(selection->workspace, site).site->kind;
            const char *recipe = selection_layer_recipe(selection, site, layer->path);
            bool has_weight = matrix_size(layer) > 0 && kind != KIND_ADD && kind != KIND_FUSION;

            if (has_weight || kind == KIND_ATTENTION)
                add_layer(out, &keys, layer, recipe, tokens);
            other_flops -= has_weight ? layer->flops : layer->backward_flops;
        }

    out->other_flops = MAX(other_flops, 0) / tokens;
    table_free(&keys);
}

void outline_free(struct outline *outline)
{
    each_item (row, &outline->rows) {
        free(row->path);
        free(row->recipe);
    }
    free(outline->rows.items);
    *outline = (struct outline){0};
}

json_t *outline_to_json(const struct outline *outline)
{
    json_t *rows = json_array();

    each_item (row, &outline->rows)
        json_array_append_new(
            rows,
            json_pack("{s:o, s:o, s:f, s:f, s:f, s:f, s:o, s:f, s:b, s:b, s:b}", "path",
                      json_text(row->path), "recipe", json_text(row->recipe), "count", row->count,
                      "outputs", row->outputs, "inputs", row->inputs, "weights", row->weights,
                      "uses", json_finite(row->uses), "calls", row->calls, "tied", row->is_tied,
                      "convolution", row->is_convolution, "fused", row->is_fused));
    return json_pack("{s:f, s:f, s:o, s:b, s:o}", "parameters", outline->parameters, "tokens",
                     outline->tokens, "other_flops", json_finite(outline->other_flops), "generates",
                     outline->generates, "rows", rows);
}

/* Runs that were stored without this were predicted from these names. */
static bool read_fused(const json_t *row)
{
    static const char *const parts[] = {
        ".q_proj",    ".k_proj",  ".v_proj", ".query", ".key",      ".value",
        ".wq",        ".wk",      ".wv",     ".w1",    ".q_a_proj", ".kv_a_proj_with_mqa",
        ".gate_proj", ".up_proj", ".w3"};
    const json_t *stored = json_object_get(row, "fused");
    const char *path = json_string_value(json_object_get(row, "path"));

    if (!stored && path)
        each_row (part, parts)
            if (ends_with(path, *part))
                return true;
    return json_is_true(stored);
}

void outline_from_json(struct outline *out, const json_t *object)
{
    const json_t *row = NULL;
    size_t i = 0;

    *out = (struct outline){.parameters = json_member_number(object, "parameters"),
                            .tokens = json_member_number(object, "tokens"),
                            .other_flops = json_member_number(object, "other_flops"),
                            .generates = json_is_true(json_object_get(object, "generates"))};
    json_array_foreach (json_object_get(object, "rows"), i, row)
        list_push(&out->rows,
                  (struct outline_row){
                      .path = copy_text(json_member_text(row, "path")),
                      .recipe = copy_text(json_string_value(json_object_get(row, "recipe"))),
                      .count = json_member_number(row, "count"),
                      .outputs = json_member_number(row, "outputs"),
                      .inputs = json_member_number(row, "inputs"),
                      .weights = json_member_number(row, "weights"),
                      .uses = json_member_number(row, "uses"),
                      .calls = json_member_number(row, "calls"),
                      .is_tied = json_is_true(json_object_get(row, "tied")),
                      .is_fused = read_fused(row),
                      .is_convolution = json_is_true(json_object_get(row, "convolution"))});
}
