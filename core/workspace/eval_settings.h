/* The settings of an evaluator that is not a file: a Hugging Face model, or else a command. */
#ifndef CORE_EVAL_SETTINGS_H
#define CORE_EVAL_SETTINGS_H

#include "core/system/json.h"

#define DEFAULT_DTYPE "auto"

/* It owns its texts. NULL and 0 stand for the default. */
struct eval_settings {
    char *model;
    char *revision;
    char *original; /* what `model` was quantised from */
    char *data;     /* an absolute path, or the name of a dataset */
    char *dtype;
    char *task;
    char *lm_eval_task; /* of lm-evaluation-harness */
    char *device_map;
    char *memory; /* a number, and one of K, M, G and T */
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
    int steps;
    int seeds;
    text_list command;
    text_list metrics; /* regular expressions */
};

/*
 * Checks a value as it was typed, and sets it: ("--length", "2048"). A list gets one more item.
 * NULL restores the default, except that it turns a switch on.
 */
int eval_settings_set(struct eval_settings *settings, const char *flag, const char *value);

/* Whether the settings go together. */
int eval_settings_check(const struct eval_settings *settings);

/* NULL gives NULL. Release the copy with eval_settings_free. */
struct eval_settings *eval_settings_copy(const struct eval_settings *settings);
void eval_settings_free(struct eval_settings *settings);

/* Frees the members alone, and leaves them empty. */
void eval_settings_clear(struct eval_settings *settings);

/* As the worker gets it, and as it is stored. NULL is null, and back. */
json_t *eval_settings_to_json(const struct eval_settings *settings);
struct eval_settings *eval_settings_from_json(const json_t *object);

/* Appends the arguments that give the same again. */
void eval_settings_arguments(text_list *out, const struct eval_settings *settings);

#endif
