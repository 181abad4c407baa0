#include "allocation.h"

#include <math.h>

#define MOST_MARGIN 0.03  /* of the budget, that is left free for noise */
#define AIM 0.99          /* just under what fits, as a near miss costs another trial */
#define CLOSE_ENOUGH 0.97 /* a load that leaves too little for another trial to gain */
#define LEAST_GAIN 0.002  /* of all worth, that is worth a trial */
#define MOSTLY 0.75      /* of all worth, that the largest items must have to be treated as large */
#define SLIGHT 0.02      /* of an item's worth: a step that adds less is only a preference */
#define SLACK (1 + 1e-9) /* for sums that are taken in another order */

enum {
    MOST_LARGE = 12,
    TRIALS = 7, /* and one more for every two large items */
};

static double price(const struct step *step)
{
    return step->harm / step->worth;
}

/* Follows the lower convex hull of an item's levels, so that each step is dearer than the last. */
static void add_steps(struct allocation *out, size_t item, const double *worths,
                      const double *harms, size_t level_count)
{
    for (uint8_t from = 0;;) {
        struct step best = {0};

        for (size_t to = 1; to < level_count; to++) {
            struct step step = {item,
                                from,
                                (uint8_t)to,
                                worths[to] - worths[from],
                                fmax(harms[to] - harms[from], 0),
                                worths[to] < (1 + SLIGHT) * worths[from],
                                0};

            if (isfinite(harms[to]) && step.worth > 0 && (!best.to || price(&step) < price(&best)))
                best = step;
        }
        if (!best.to)
            return;

        list_push(&out->steps, best);
        out->worth += best.worth;
        from = best.to;
    }
}

/* While they are sorted, the steps still lie in the order in which they were added. */
static int compare_steps(const void *left, const void *right)
{
    const struct step *a = *(const struct step *const *)left;
    const struct step *b = *(const struct step *const *)right;
    bool is_tie = fabs(price(a) - price(b)) <= (SLACK - 1) * price(a);

    return is_tie ? (a > b) - (a < b) : price(a) < price(b) ? -1 : 1;
}

static void mark_large_items(struct allocation *allocation)
{
    double rest = allocation->worth; /* of the other items */

    while (allocation->large_count < MOST_LARGE) {
        struct step *largest = NULL;

        each_item (step, &allocation->steps)
            if (!step->from && !step->bit && (!largest || step->worth > largest->worth))
                largest = step;
        if (!largest || largest->worth < LEAST_GAIN * allocation->worth)
            break;

        largest->bit = 1U << allocation->large_count++;
        each_item (step, &allocation->steps)
            rest -= step->item == largest->item ? step->worth : 0;
    }

    /* Among many items of a like size, the order alone wastes little. */
    if (rest > (1 - MOSTLY) * allocation->worth) {
        allocation->large_count = 0;
        each_item (step, &allocation->steps)
            step->bit = 0;
    }
}

void allocation_begin(struct allocation *out, const double *worths, const double *harms,
                      size_t item_count, size_t level_count)
{
    struct allocation unsorted = {.item_count = item_count};
    LIST(const struct step *) order = {0};

    for (size_t item = 0; item < item_count; item++)
        add_steps(&unsorted, item, worths + item * level_count, harms + item * level_count,
                  level_count);
    each_item (step, &unsorted.steps)
        list_push(&order, step);
    list_sort(&order, compare_steps);

    *out = (struct allocation){.item_count = item_count, .worth = unsorted.worth};
    each_item (step, &order)
        list_push(&out->steps, **step);
    mark_large_items(out);
    free(order.items);
    allocation_free(&unsorted);
}

void allocation_free(struct allocation *allocation)
{
    free(allocation->steps.items);
    *allocation = (struct allocation){0};
}

int allocation_most_trials(const struct allocation *allocation)
{
    return TRIALS + allocation->large_count / 2;
}

double allocate_worth(uint8_t *choice, const struct allocation *allocation, double worth)
{
    double sum = 0;

    memset(choice, 0, allocation->item_count);
    each_item (step, &allocation->steps) {
        if (sum < worth) {
            choice[step->item] = step->to;
            sum += step->worth;
        }
    }
    return sum;
}

/* A choice, which follows from its first three members. */
struct candidate {
    unsigned large;    /* the items that are on, of the large ones */
    double limit;      /* on harm */
    bool takes_slight; /* steps, which wait until the large items are known to fit */
    double worth;
    double harm;
    double load; /* once it is measured, with the margin for noise */
};

/* After the large items, the steps in order, passing over those that would exceed the limit. */
static struct candidate fill(uint8_t *choice, const struct allocation *allocation,
                             struct candidate sum)
{
    sum.worth = sum.harm = 0;
    memset(choice, 0, allocation->item_count);
    for (int pass = 0; pass < 2; pass++) {
        each_item (step, &allocation->steps) {
            bool fits = choice[step->item] == step->from &&
                        sum.harm + step->harm <= sum.limit * SLACK &&
                        (sum.takes_slight || !step->is_slight);

            if (pass == 0 ? step->bit & sum.large : !step->bit && fits) {
                choice[step->item] = step->to;
                sum.worth += step->worth;
                sum.harm += step->harm;
            }
        }
    }
    return sum;
}

struct search {
    const struct allocation *allocation;
    const struct allocation_trials *trials;
    struct candidate best;
    LIST(struct candidate) failures;
};

/* The failure with the least harm, of those that have more than the best choice. */
static struct candidate nearest_failure(const struct search *search)
{
    struct candidate nearest = *search->failures.items;

    each_item (failure, &search->failures)
        if (failure->harm < nearest.harm && failure->harm > search->best.harm)
            nearest = *failure;
    return nearest;
}

/* The harm at which the load should be AIM, on the line between the best choice and a failure. */
static double interpolate(const struct search *search, struct candidate fails)
{
    double low = pow(search->best.harm, search->trials->power);
    double high = pow(fails.harm, search->trials->power);
    double load = fmax(search->best.load, 0);
    double share = isfinite(fails.load) ? (AIM - load) / (fails.load - load) : 0.5;

    /* While nothing fits, the steps back grow, so that the trials do not run out. */
    double misses = search->best.worth ? 0 : (double)search->failures.count;
    double reach = misses > 2 ? pow(0.75, misses - 2) : 0.95;

    return pow(low + (high - low) * fmin(share, reach), 1 / search->trials->power);
}

/* What a choice would gain, times the chance that it fits. */
static double promise_of(const struct search *search, struct candidate candidate)
{
    each_item (failure, &search->failures)
        if (!(failure->large & ~candidate.large) && failure->harm <= candidate.harm)
            return 0;

    double excess = pow(candidate.harm / candidate.limit, search->trials->power) - 1;
    return (candidate.worth - search->best.worth) *
           (excess > 0 ? erfc(excess / search->trials->doubt) : 1);
}

/* The most promising choice. If that would gain too little, the limit moves toward the failure. */
static bool propose(struct candidate *out, uint8_t *choice, const struct search *search)
{
    const struct allocation *allocation = search->allocation;
    bool is_close = search->best.load >= CLOSE_ENOUGH;
    double least = LEAST_GAIN * allocation->worth;
    double most = least;
    struct candidate fails = nearest_failure(search);
    double limit = interpolate(search, fails);

    for (int i = 0; i < (is_close ? 1 : 4) && most == least; i++) {
        for (unsigned large = 0; large < 1U << allocation->large_count; large++) {
            bool is_known = large == search->best.large;
            struct candidate candidate =
                fill(choice, allocation,
                     (struct candidate){.large = large, .limit = limit, .takes_slight = is_known});
            double promise = is_known && is_close ? 0 : promise_of(search, candidate);

            if (promise > most) {
                most = promise;
                *out = candidate;
            }
        }
        limit = (limit + fails.harm) / 2;
    }
    return most > least;
}

int search_allocation(uint8_t *best, const struct allocation *allocation,
                      const struct allocation_trials *trials)
{
    struct search search = {.allocation = allocation, .trials = trials};
    struct candidate next = {
        .large = (1U << allocation->large_count) - 1, .limit = INFINITY, .takes_slight = true};
    uint8_t *choice = allocate(allocation->item_count, 1);
    int status = 0;

    memset(best, 0, allocation->item_count);
    for (int i = 0; i < allocation_most_trials(allocation) && allocation->steps.count; i++) {
        struct load load = {0};

        next = fill(choice, allocation, next);
        status = trials->measure(&load, choice, trials->context);
        if (status < 0)
            break;

        /* The samples flatter the last of many plans to fit, so all but the first get a margin. */
        next.load = load.mean + (i ? fmin(load.error, MOST_MARGIN) : 0);
        if (next.load <= 1) {
            memcpy(best, choice, allocation->item_count);
            search.best = next;
        } else {
            list_push(&search.failures, next);
        }
        if (!search.failures.count || !propose(&next, choice, &search))
            break;
    }
    free(search.failures.items);
    free(choice);
    return status;
}
