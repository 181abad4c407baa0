/*
 * Gives each item a rung of a ladder, or none, for the most worth within a budget.
 *
 * Estimated harms put all steps up the ladder in one order, by harm for each unit of worth. That
 * leaves a single unknown, how much estimated harm the budget allows, and a few trials find it.
 * That order can waste much of the budget where a few items have most of the worth, as sites do.
 * Then every combination of those large items is considered, and the order fills up the rest.
 */
#ifndef CORE_ALLOCATION_H
#define CORE_ALLOCATION_H

#include "base/error.h"

/* One item's move to a level with more worth. Level 0 is off. */
struct step {
    size_t item;
    uint8_t from;
    uint8_t to;
    double worth; /* that it adds, like the next */
    double harm;
    bool is_slight; /* it adds almost no worth */
    unsigned bit;   /* of a large item, in its first step; else 0 */
};

struct allocation {
    size_t item_count;
    LIST(struct step) steps; /* the cheapest first */
    double worth;            /* of all steps */
    int large_count;
};

/* Both arrays go by item and then level. A level whose harm is not finite is never taken. */
void allocation_begin(struct allocation *out, const double *worths, const double *harms,
                      size_t item_count, size_t level_count);
void allocation_free(struct allocation *allocation);

int allocation_most_trials(const struct allocation *allocation);

/* Writes each item's level after the first steps that reach `worth`, and returns their worth. */
double allocate_worth(uint8_t *choice, const struct allocation *allocation, double worth);

/* The share of the budget that a choice uses, and the standard error of that, or 0. */
struct load {
    double mean;
    double error;
};

struct allocation_trials {
    double power; /* loads are expected to grow as harm to this power */
    double doubt; /* how far a load may be from what is expected, as a share of it */
    int (*measure)(struct load *out, const uint8_t *choice, void *context);
    void *context;
};

/* Writes the best choice that was measured to fit, or all off; also after a failure. */
int search_allocation(uint8_t *best, const struct allocation *allocation,
                      const struct allocation_trials *trials);

#endif
