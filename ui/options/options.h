/* The command line. */
#ifndef UI_OPTIONS_H
#define UI_OPTIONS_H

#include "core/lab/gpus.h"
#include "core/selection/request.h"

enum exit_code {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    EXIT_OVER_BUDGET,
};

enum command_name {
    COMMAND_WORKBENCH,
    COMMAND_SCAN,
    COMMAND_PATCH,
    COMMAND_RUN,
    COMMAND_RANK,
    COMMAND_EXPLAIN,
    COMMAND_TUNE,
    COMMAND_EXPORT,
    COMMAND_RUNS,
    COMMAND_RECIPE,
    COMMAND_LAB,
    COMMAND_DOCTOR,
    COMMAND_COUNT,
};

/* Texts are NULL where the option was not given. */
struct options {
    enum command_name command;
    struct open_request request; /* its targets are any command's plain arguments */
    struct eval_settings settings;
    struct run_options run;
    char *recipe; /* canonical: the last of `recipes`, or TensorCast's flags */
    text_list recipes;
    text_list selects;
    rule_list rules; /* of --rule and --skip */
    text_list budgets;
    text_list ladder;
    json_t *tensorcast;
    json_t *parameters; /* of the Lab */
    const struct gpu *gpu;
    const char *workers;
    const char *report;
    const char *by;
    const char *layer;
    const char *safer;
    const char *maximise;
    const char *search;
    const char *evaluator;
    const char *ref;
    const char *plan;
    const char *save_plan;
    const char *style;
    const char *scheme;
    struct scheme_options scheme_options;
    const char *output;
    const char *branch;
    const char *timeout;
    const char *theme;
    bool asks_what_ran; /* one of `selects` needs a trace */
    bool demo;
    bool tour;
    bool kv_cache;
    bool compares_schemes;
    bool split;
    bool estimate;
    bool strict;
    bool json;
    bool details;
    bool report_samples;
    bool write;
    bool revert;
    bool yes;
    bool verify;
    bool nearest;
    bool no_measure;
    bool torchao;
    bool no_mouse;
    bool help;
    bool version;
};

/* Checks all that can be checked without opening anything. Free the options either way. */
int options_parse(struct options *out, int count, char **arguments);
void options_free(struct options *options);

/* Finds what may take seconds to find: for --hf with no TARGET, the installed code of the model. */
int options_locate(struct options *options, const char *usual_python);

/* What the options ask to have selected. It borrows from them. */
struct plan_request options_plan_request(const struct options *options);

#endif
