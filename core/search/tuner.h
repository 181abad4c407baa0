/* The inside of a tuning: harms propose plans, and a few trials correct them. */
#ifndef CORE_TUNER_H
#define CORE_TUNER_H

#include "allocation.h"
#include "record.h"
#include "tune.h"
#include "units.h"

struct tried {
    uint8_t *choice;
    struct result *result;
    struct load load;
};

/* What each unit does to one metric. Harms add up. */
struct harms {
    const struct metric *metric; /* the baseline's */
    double power;                /* of a sum of harms, that gives the metric's delta */
    double fixed;                /* of what is on in every choice */
    double *levels;              /* by unit and level; NaN until it is known */
};

struct tuner {
    struct tuning *tuning;
    struct runner *runner;
    const struct tune_options *options;
    struct job *job;
    struct units units;
    struct search_record *record;

    struct harms harms;
    size_t most_trials; /* for the progress bar */
    LIST(struct tried) tried;
    uint8_t *best;
    text_list notes;
};

/* tuner.c. Each unit on the rung that has the most worth: the first of the trials. */
int try_whole(struct tuner *tuner);

/* Goes on from that. It writes `best` and the frontier, also after a failure. */
int search_units(struct tuner *tuner);
const struct tried *find_tried(const struct tuner *tuner, const uint8_t *choice);

/* Counts an evaluation, and stores that when it is due. */
void count_evaluation(struct tuner *tuner);

/*
 * harms.c. `whole` is the trial with everything on. Harms that cannot be estimated are measured,
 * unless that trial fits.
 */
int find_harms(struct tuner *tuner, const struct tried *whole);

#endif
