#include "notes.h"

#include "precise.h"
#include "unmatched.h"

enum {
    MOST_NAMED = 2
};

void add_some_names(struct buffer *out, const text_list *names)
{
    size_t shown = names->count > MOST_NAMED + 1 ? MOST_NAMED : names->count;

    for (size_t i = 0; i < shown; i++)
        buffer_format(out, "%s%s",
                      !i                      ? ""
                      : i + 1 == names->count ? " and "
                                              : ", ",
                      *names->items[i] ? names->items[i] : "the root module");
    if (shown < names->count)
        buffer_format(out, " and %zu more", names->count - shown);
}

static bool is_rounded(const struct selection *selection, size_t site, const struct layer *layer)
{
    return recipe_rounds_kind(selection_layer_recipe(selection, site, layer->path),
                              workspace_site(selection->workspace, site).site->kind);
}

static void note_precise(text_list *out, const struct selection *selection, size_t site,
                         const struct activity *activity)
{
    struct site_ref ref = workspace_site(selection->workspace, site);
    enum precise reason = PRECISE_NO;
    struct buffer note = {0};
    text_list paths = {0};

    each_item (layer, &activity->layers) {
        if (layer->calls && layer_precise(ref, layer) && is_rounded(selection, site, layer)) {
            reason = layer_precise(ref, layer);
            list_push(&paths, layer->path);
        }
    }

    if (reason) {
        buffer_format(&note, "%s:%u is rounded in ", ref.file->path, ref.site->line);
        add_some_names(&note, &paths);
        buffer_format(&note, ", but should stay precise: %s. It may cause much of this delta.",
                      precise_reasons[reason]);
        list_push(out, buffer_take(&note));
    }
    free(paths.items);
}

void list_bypassed(text_list *out, const struct selection *selection, const struct trace *baseline,
                   const struct trace *run)
{
    const char *place = NULL;
    struct buffer note = {0};
    text_list paths = {0};

    for (size_t site = 0; site < baseline->site_count; site++) {
        each_item (layer, &baseline->sites[site].layers) {
            if (!layer->bypassed || !is_rounded(selection, site, layer))
                continue;

            const struct layer *seen = activity_find(&run->sites[site], layer->path);
            if (!seen || !seen->is_rounded) {
                place = place ? place : layer->bypassed;
                list_push(&paths, layer->path);
            }
        }
    }

    if (place) {
        buffer_add_text(&note, "Selected, but bypassed: ");
        add_some_names(&note, &paths);
        buffer_format(&note,
                      ". The weight is read without a call to the layer, as by %s, so that "
                      "product is not emulated.",
                      place);
        list_push(out, buffer_take(&note));
    }
    free(paths.items);
}

void list_caveats(text_list *out, const struct selection *selection, const struct trace *baseline)
{
    struct buffer note = {0};

    for (size_t site = 0; site < baseline->site_count; site++)
        if (selection->recipes[site])
            note_precise(out, selection, site, &baseline->sites[site]);
    list_unmatched_rules(out, selection, baseline);

    each_item (name, &baseline->uncounted)
        buffer_format(&note, "%s%s", note.length ? ", " : "", *name);
    if (note.length)
        list_push(out, format_text("Uncounted: %s. There is no FLOP formula for these operations "
                                   "on weights, so the shares of FLOPs leave them out.",
                                   note.data));
    buffer_free(&note);
}
