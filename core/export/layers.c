#include "layers.h"

#include "base/text.h"

static int compare_paths(const void *left, const void *right)
{
    return strverscmp(((const struct quantised_layer *)left)->layer->path,
                      ((const struct quantised_layer *)right)->layer->path);
}

void list_quantised(quantised_list *out, const struct selection *selection,
                    const struct trace *baseline)
{
    for (size_t site = 0; site < baseline->site_count; site++) {
        struct site_ref ref = workspace_site(selection->workspace, site);

        each_item (layer, &baseline->sites[site].layers) {
            const char *recipe = selection_layer_recipe(selection, site, layer->path);
            enum layer_role role = layer_role(ref, layer);

            if (layer->calls && recipe_rounds_kind(recipe, ref.site->kind))
                list_push(out, (struct quantised_layer){
                                   site, layer, recipe,
                                   role == LAYER_ATTENTION
                                       ? NULL
                                       : selection_layer_scheme(selection, site, layer->path),
                                   role});
        }
    }
    list_sort(out, compare_paths);
}

static void add_part(text_list *parts, const quantised_list *layers, const struct scheme *scheme)
{
    size_t count = 0;

    each_item (layer, layers)
        count += layer->scheme == scheme;
    if (count && scheme)
        list_push(parts, format_text("%zu layer%s in %s", count, plural(count), scheme->name));
    else if (count)
        list_push(parts, copy_text("an FP8 KV cache"));
}

char *summarise_quantised(const quantised_list *layers)
{
    struct buffer text = {0};
    text_list parts = {0};

    for (const struct scheme *scheme = schemes; scheme->name; scheme++)
        add_part(&parts, layers, scheme);
    add_part(&parts, layers, NULL);

    each_item (part, &parts)
        buffer_format(&text, "%s%s",
                      part == parts.items         ? ""
                      : part == list_last(&parts) ? " and "
                                                  : ", ",
                      *part);
    text_list_free(&parts);
    return buffer_take(&text);
}

bool fits_weights(const char *recipe)
{
    return cast_in(recipe, FP8EMU_FACTOR_B).fit != FP8EMU_FIT_NEAREST;
}
