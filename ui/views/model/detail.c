/* The chosen cells close up: their harm, the rule that they follow, and a layer's tensors. */
#include "model.h"

#include "base/text.h"
#include "core/plan/schemes.h"
#include "core/results/precise.h"
#include "ui/text/describe.h"
#include "ui/text/explanations.h"
#include "ui/text/training.h"

#include <math.h>

enum {
    RULE_MARGINS = 8, /* the columns of a rule that neither its title nor its remark can have */
    ROOMY_HEIGHT = 11,
    LEAST_TENSOR_ROWS = 3,
};

static void add_share(struct buffer *out, const char *before, double share, const char *after)
{
    if (!isnan(share)) {
        buffer_add_text(out, before);
        describe_share(out, 0, share);
        buffer_add_text(out, after);
    }
}

static void describe_calibration(struct buffer *out, const struct layer *layer)
{
    each_item (gain, &layer->gains)
        buffer_format(out, "%s%s %.3g%%%s", gain == layer->gains.items ? " Output error: " : "",
                      gain->method, 100 * gain->error,
                      gain == list_last(&layer->gains) ? "." : ", then ");
    each_item (amax, &layer->static_amaxes)
        buffer_format(out, "%s%s %.4g%s",
                      amax == layer->static_amaxes.items ? " Static amax: " : "", amax->key,
                      amax->amax, amax == list_last(&layer->static_amaxes) ? "." : ", ");
}

static void describe_layer(struct buffer *out, const struct session *session,
                           struct layer_ref layer)
{
    const struct rule *rule = rules_find(&session->plan->rules, layer.site, layer.path);
    const struct layer *measured = measured_layer(session, layer.site, layer.path);
    struct site_ref ref = workspace_site(session->workspace, layer.site);
    const char *name = strrchr(ref.file->path, '/');

    if (rule)
        buffer_format(out, " It follows the rule for %s.", rule->glob);
    if (measured)
        describe_calibration(out, measured);
    buffer_format(out, " From %s:%u, on %s.", name ? name + 1 : ref.file->path, ref.site->line,
                  session->model.trace->sites[layer.site].operands);
}

static void describe_cells(struct buffer *out, const struct session *session,
                           const layer_list *layers, const struct summary *summary, bool is_brief)
{
    double all_flops = session->model.trace->flops;

    if (summary->objection)
        buffer_format(out, "An engine could not run it: %s. ", summary->objection);
    if (summary->precise)
        buffer_format(out, "Keep %s precise: %s. ", layers->count > 1 ? "some" : "it",
                      precise_reasons[summary->precise]);

    add_share(out, "", summary->harm, " of the harm; ");
    add_share(out, summary->on ? "the others would add " : "It would add ", summary->harm_if_on,
              " to the harm; ");
    add_share(out, "", all_flops > 0 ? summary->flops / all_flops : 0, " of matrix FLOPs.");

    if (is_brief)
        return;
    if (layers->count == 1)
        describe_layer(out, session, *layers->items);
    else if (isfinite(summary->sqnr))
        buffer_format(out, " SQNR %.1f dB at worst, in the layer below.", summary->sqnr);
}

static void draw_heading(struct area line, const layer_list *layers, const struct summary *summary)
{
    const char *title = layers->count > 1      ? frame_text("%zu layers", layers->count)
                        : !layers->count       ? "This block has no such layer"
                        : *layers->items->path ? layers->items->path
                                               : "The model itself";
    const struct scheme *scheme = summary->on ? scheme_of_recipe(summary->recipe) : NULL;
    const char *recipe =
        scheme && starts_with(summary->recipe, scheme->recipe)
            ? frame_text("%s%s", scheme->name, summary->recipe + strlen(scheme->recipe))
            : summary->recipe;
    const char *remark = !summary->on ? "off"
                         : summary->on < layers->count
                             ? frame_text("%zu on, in %s", summary->on, recipe)
                             : recipe;
    int room = line.width - width_of(title) - RULE_MARGINS;

    if (room > 0 && (int)strlen(remark) > room)
        remark = frame_text("%.*s%s", room - 1, remark, glyph(GLYPH_MORE));
    draw_rule(line, title, layers->count ? remark : "");
}

/* The one that was measured with the most error, or else the first. */
static struct layer_ref worst_layer(const struct session *session, const layer_list *layers,
                                    double sqnr)
{
    each_item (ref, layers) {
        const struct layer *measured = measured_layer(session, ref->site, ref->path);

        if (measured && statistics_worst_sqnr(&measured->statistics) == sqnr)
            return *ref;
    }
    return *layers->items;
}

/* A layer that has been given a fix keeps the explanation from before it. */
static void describe_harm(struct buffer *out, const struct session *session,
                          const struct estimate *explained, bool has_others)
{
    const char *recipe = plan_layer_recipe(session->plan, explained->site, explained->path);
    double harm =
        estimated_harm(session->model.estimates, explained->site, explained->path, recipe);

    buffer_add_byte(out, ' ');
    if (has_others)
        buffer_format(out, "The worst is %s. ", explained->path);
    if (recipe && !same_text(recipe, explained->recipe))
        add_share(out, "Its new recipe leaves ", harm / explained->harm, " of its harm. Before: ");
    describe_cause(out, explained_in(session->workspace, explained));
}

void draw_detail(const struct pane *pane, struct area area)
{
    const struct model_state *state = pane->state;
    layer_list layers = {0};
    struct buffer text = {0};

    list_layers(&layers, &state->grid, chosen_cells(state));
    struct summary summary = summarise_layers(pane->session, &layers);
    draw_heading(take_top(&area, 1), &layers, &summary);
    if (!layers.count)
        return;

    const struct estimate *explained =
        state->zoom == ZOOM_TENSORS ? NULL : worst_explained(pane->session, &layers);
    struct blame blame =
        state->zoom == ZOOM_TENSORS ? (struct blame){0} : blame_layers(pane->session, &layers);
    bool has_cause = explained || blame.fault;

    describe_cells(&text, pane->session, &layers, &summary,
                   has_cause && area.height < ROOMY_HEIGHT);
    if (explained)
        describe_harm(&text, pane->session, explained, layers.count > 1);
    if (blame.fault) {
        buffer_add_byte(&text, ' ');
        describe_blame(&text, &blame);
    }

    int rows =
        draw_wrapped((struct area){.width = area.width - 1}, ROLE_TEXT, buffer_text(&text), 0);
    struct area words = take_top(&area, MIN(MAX(rows, 2), MAX(area.height / 2, has_cause ? 4 : 2)));
    take_left(&words, 1);
    draw_wrapped(words, summary.objection ? ROLE_WARNING : ROLE_TEXT, buffer_text(&text), 0);

    if (explained)
        draw_cause(pane->session, &area, explained, state->zoom);
    if (blame.fault)
        draw_products(pane->session, &area, &blame);
    if (!has_cause || area.height >= LEAST_TENSOR_ROWS)
        draw_tensors(pane->session, area, worst_layer(pane->session, &layers, summary.sqnr));

    buffer_free(&text);
    free(layers.items);
}
