#include "check.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "layers.h"

int check_export_folder(const struct open_request *request, const char *folder)
{
    if (!request->settings || !request->settings->model)
        return fail("A checkpoint is made from a Hugging Face model, so export needs --hf MODEL. "
                    "For any other model, use fp8swap.freeze() or `fp8swap export --torchao`.");
    if (!*folder)
        return fail("Name a new folder for the checkpoint.");

    char *path = path_absolute(folder);
    int status = check_new_folder(path);

    free(path);
    return status;
}

static void object_to_partial_cache(objection_list *out, const struct selection *selection,
                                    const struct trace *baseline)
{
    LIST(struct objection) cached = {0};
    size_t by_head = 0;
    size_t all = 0;

    for (size_t site = 0; site < baseline->site_count; site++) {
        each_item (layer, &baseline->sites[site].layers) {
            const char *recipe = selection_layer_recipe(selection, site, layer->path);

            if (layer_role(workspace_site(selection->workspace, site), layer) != LAYER_ATTENTION)
                continue;

            all++;
            if (recipe && is_kv_cache(recipe)) {
                by_head += cast_in(recipe, FP8EMU_KEY).block == FP8EMU_BLOCK_HEAD;
                list_push(&cached, (struct objection){site, layer->path, NULL});
            }
        }
    }

    if (cached.count < all || (by_head && by_head < all))
        each_item (layer, &cached)
            list_push(out, (struct objection){
                               layer->site, layer->path,
                               copy_text("a checkpoint has one KV cache setting for all layers")});
    free(cached.items);
}

static bool smooths_alike(const char *a, const char *b)
{
    return cast_in(a, FP8EMU_FACTOR_B).smooth == cast_in(b, FP8EMU_FACTOR_B).smooth;
}

/* Smoothing is folded into a norm, and so reaches every layer after it. */
static void object_to_partial_smoothing(objection_list *out, const struct selection *selection,
                                        const struct trace *baseline)
{
    quantised_list layers = {0};

    list_quantised(&layers, selection, baseline);
    each_item (layer, &layers) {
        const char *norm = layer->layer->structure.norm;

        for (size_t i = 0;
             norm && i < layers.count && !find_objection(out, layer->site, layer->layer->path); i++)
            if (layers.items[i].recipe != layer->recipe &&
                same_text(layers.items[i].layer->structure.norm, norm) &&
                !smooths_alike(layer->recipe, layers.items[i].recipe))
                list_push(
                    out,
                    (struct objection){
                        layer->site, layer->layer->path,
                        copy_text("the layers after one norm must all have the same smooth=")});
    }
    free(layers.items);
}

void list_export_objections(objection_list *out, const struct selection *selection,
                            const struct trace *baseline)
{
    list_objections(out, selection, baseline);
    object_to_partial_cache(out, selection, baseline);
    object_to_partial_smoothing(out, selection, baseline);
}

int check_exportable(const struct selection *selection, const struct trace *baseline)
{
    objection_list objections = {0};
    quantised_list layers = {0};
    int status = 0;

    list_export_objections(&objections, selection, baseline);
    list_quantised(&layers, selection, baseline);
    if (objections.count)
        status = fail("vLLM could not run %zu layer%s of this plan, so nothing was exported.",
                      objections.count, plural(objections.count));
    else if (!layers.count)
        status = fail("The plan quantises no layer, so there is nothing to export. Choose a "
                      "scheme, such as %s.",
                      schemes->name);

    objections_free(&objections);
    free(layers.items);
    return status;
}
