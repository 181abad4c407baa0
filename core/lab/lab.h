/* Experiments on low precision, computed on the spot by libfp8emu on the CPU. */
#ifndef CORE_LAB_H
#define CORE_LAB_H

#include "core/job.h"
#include "findings.h"

struct parameter {
    const char *name; /* also its flag, after -- */
    const char *initial;
    const char *steps; /* the values that keys go through, with spaces between */
    const char *help;
};

struct experiment {
    const char *name;
    const char *summary;
    const char *notice;                 /* what to look for, in two or three sentences */
    const struct parameter *parameters; /* ends with one that has no name */

    /* `values` has a text for every parameter. Mistakes and absurd sizes are refused at once. */
    int (*run)(struct findings *out, const json_t *values, struct job *job);

    /* Optional: the next or previous value of a parameter that has no steps, or NULL. */
    char *(*step)(const json_t *values, int direction);
};

enum {
    EXPERIMENT_COUNT = 5
};

extern const struct experiment *const experiments[EXPERIMENT_COUNT];
extern const struct experiment formats_experiment, gemm_experiment, attention_experiment,
    precision_experiment, roofline_experiment;

/* NULL, with the error set, if there is none of that name. */
const struct experiment *find_experiment(const char *name);

/* The initial values, changed by `given` (which may be NULL). NULL if that names a stranger. */
json_t *experiment_values(const struct experiment *experiment, json_t *given);

/* Moves one parameter to its next or previous value. */
void experiment_step(const struct experiment *experiment, json_t *values,
                     const struct parameter *parameter, int direction);

/* A parameter's name or a recipe, without the short forms that flags have. */
NEVER_NULL char *in_plain_words(const char *text);

/* For experiments: a parameter's value, checked. Sizes are one or more whole numbers. */
int read_number(double *out, const json_t *values, const char *name, double least, double most);
int read_sizes(long *out, int count, const json_t *values, const char *name, long most);

#endif
