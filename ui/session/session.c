#include "session.h"

#include "base/text.h"

const char *key_of(const struct session *session, enum action action)
{
    static struct buffer names[ACTION_COUNT];

    buffer_truncate(&names[action], 0);
    keymap_describe(&names[action], session->keymap, action, 1);
    return buffer_text(&names[action]);
}

void list_shown_sites(site_list *out, const struct session *session)
{
    filter_apply(out, session->filter, session->plan, session->model.trace);
}

const struct layer *measured_layer(const struct session *session, size_t site, const char *path)
{
    const struct result_site *measured =
        session->model.measured ? session->model.measured[site] : NULL;
    const struct layer *layer = measured ? activity_find(&measured->activity, path) : NULL;
    const char *recipe = plan_layer_recipe(session->plan, site, path);

    return layer && same_text(layer->recipe ? layer->recipe : measured->recipe, recipe) ? layer
                                                                                        : NULL;
}

const struct run_record *last_result(const struct session *session)
{
    for (size_t i = session->runs.count; i-- > 0;) {
        const struct run_record *run = &session->runs.items[i];

        if ((run->is_recent || run->plan) && run->kept.result && run->kept.result->metrics.count)
            return run;
    }
    return NULL;
}

const struct estimate *worst_explained(const struct session *session, const layer_list *layers)
{
    const struct estimate *worst = NULL;
    bool is_worst_on = false;

    each_item (layer, layers) {
        const char *recipe = plan_layer_recipe(session->plan, layer->site, layer->path);
        const struct estimate *found =
            find_explained(session->model.estimates, layer->site, layer->path, recipe);
        bool is_on = recipe != NULL;

        if (found && (!worst || is_on > is_worst_on ||
                      (is_on == is_worst_on && found->harm > worst->harm))) {
            worst = found;
            is_worst_on = is_on;
        }
    }
    return worst;
}

struct blame blame_layers(const struct session *session, const layer_list *layers)
{
    const struct run_record *run = last_result(session);
    struct blame worst = {0};

    each_item (layer, layers) {
        const struct layer *measured = measured_layer(session, layer->site, layer->path);

        if (run && measured)
            worst = worse_blame(worst, blame_layer(measured, run->kept.result->training));
    }
    return worst;
}
