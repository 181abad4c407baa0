/* An evaluator that is not a file: a Hugging Face model with its settings, or else a command. */
#ifndef CORE_HARNESS_H
#define CORE_HARNESS_H

#include "core/system/json.h"

#define DEFAULT_DTYPE "auto"

/* It owns its texts. NULL and 0 stand for the default. */
struct harness {
    char *model;
    char *revision;
    char *original; /* what `model` was quantised from */
    char *data;     /* an absolute path, or the name of a dataset */
    char *dtype;
    char *task;
    char *harness_task; /* of lm-evaluation-harness */
    char *device_map;
    char *split;
    char *encoding;
    text_list columns;
    int batch;
    int samples;
    int length;
    int generate;
    bool trusts_code;

    /* For a model and for a command. */
    char *calibration; /* like `data` */
    int calibration_samples;

    char *calibration_command; /* a line for the shell */
    text_list command;
    text_list metrics; /* regular expressions */
};

/*
 * Checks a value as it was typed, and sets it: ("--length", "2048"). A list gets one more item.
 * NULL restores the default, except that it turns a switch on.
 */
int harness_set(struct harness *harness, const char *flag, const char *value);

/* Whether the settings go together. */
int harness_check(const struct harness *harness);

/* NULL gives NULL. Release the copy with harness_free. */
struct harness *harness_copy(const struct harness *harness);
void harness_free(struct harness *harness);

/* Frees the members alone, and leaves them empty. */
void harness_clear(struct harness *harness);

/* As the worker gets it, and as it is stored. NULL is null, and back. */
json_t *harness_to_json(const struct harness *harness);
struct harness *harness_from_json(const json_t *object);

/* Appends the arguments that give the same again. */
void harness_arguments(text_list *out, const struct harness *harness);

#endif
