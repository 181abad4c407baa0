/* What each cell of the map stands for, under the plan as it is. */
#include "model.h"

#include "base/text.h"
#include "core/results/precise.h"

#include <math.h>
#include <stdio.h>

/* In decibels. FP8 gives about 31, and each bit that is lost takes 6. */
#define SMALL_ERROR 28.0
#define BIT 6.0

struct summary summarise_layers(const struct session *session, const layer_list *layers)
{
    const struct trace *trace = session->model.trace;
    struct summary summary = {.count = layers->count, .sqnr = NAN, .harm = NAN, .harm_if_on = NAN};

    each_item (ref, layers) {
        const char *recipe = plan_layer_recipe(session->plan, ref->site, ref->path);
        const struct layer *seen = activity_find(&trace->sites[ref->site], ref->path);
        const struct layer *measured = measured_layer(session, ref->site, ref->path);
        double *harm = recipe || session->harm.counts_all ? &summary.harm : &summary.harm_if_on;

        if (recipe)
            summary.recipe = !summary.on++ || same_text(recipe, summary.recipe) ? recipe : "mixed";
        if (!summary.precise)
            summary.precise = layer_precise(workspace_site(session->workspace, ref->site), seen);
        if (!summary.objection)
            summary.objection = objection_to(session, ref->site, ref->path);
        if (measured && measured->products)
            summary.sqnr =
                fmin(summary.sqnr, -20 * log10(gradient_error(measured, session->model.step)));
        else if (measured && !shows_gradients(session))
            summary.sqnr = fmin(summary.sqnr, statistics_worst_sqnr(&measured->statistics));

        summary.flops += seen->flops;
        *harm = add_shares(*harm, layer_harm_share(&session->harm, ref->site, ref->path));
    }
    return summary;
}

static size_t index_of(const stack_list *grid, struct grid_place place)
{
    size_t index = 0;

    for (size_t i = 0; i < place.stack; i++)
        index += grid->items[i].rows.count * grid->items[i].columns.count;
    return place.stack < grid->count
               ? index + place.row * grid->items[place.stack].columns.count + place.column
               : index;
}

const struct summary *summary_at(const struct model_state *state, struct grid_place place)
{
    return &state->summaries[index_of(&state->grid, place)];
}

bool shows_harm(const struct session *session)
{
    return session->harm.estimates && !isnan(session->harm.mean);
}

bool shows_gradients(const struct session *session)
{
    const struct run_record *run = is_training(session) ? last_result(session) : NULL;

    if (run)
        each_item (site, &run->kept.result->sites)
            if (site->activity.layers.count && site->activity.layers.items->products)
                return true;
    return false;
}

/* A layer of average harm is at the top of the faintest shade, and each next one is twice that. */
int shade_of(const struct summary *summary, const struct session *session)
{
    double level = shows_harm(session)
                       ? log2(summary->harm / (double)summary->count / session->harm.mean)
                       : (SMALL_ERROR - summary->sqnr) / BIT;

    return isnan(level) ? -1 : (int)fmax(0, fmin(SHADE_COUNT - 1, ceil(level)));
}

static int compare_worst(const void *left, const void *right)
{
    const struct worst_cell *a = left;
    const struct worst_cell *b = right;

    if (a->badness != b->badness)
        return a->badness < b->badness ? 1 : -1;
    return memcmp(&a->place, &b->place, sizeof a->place);
}

void summarise_cells(struct model_state *state, const struct session *session)
{
    const stack_list *grid = &state->grid;
    size_t count = index_of(grid, (struct grid_place){.stack = grid->count});

    free(state->summaries);
    state->summaries = allocate(count, sizeof *state->summaries);
    state->worst.count = 0;

    struct summary *summary = state->summaries;
    each_item (stack, grid) {
        for (size_t i = 0; i < stack->rows.count * stack->columns.count; i++, summary++) {
            struct grid_place place = {(size_t)(stack - grid->items), i / stack->columns.count,
                                       i % stack->columns.count};

            *summary = summarise_layers(session, &stack->cells[i]);
            if (summary->on && !same_text(summary->recipe, session->plan->recipe))
                sscanf(summary->recipe, "%8[^,]", summary->other_format);
            summary->recipe = NULL;

            double badness = shows_harm(session) ? summary->harm : pow(10, -summary->sqnr / 20);
            if (badness > 0)
                list_push(&state->worst, (struct worst_cell){place, badness});
        }
    }
    list_sort(&state->worst, compare_worst);
}
