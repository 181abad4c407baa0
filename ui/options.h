/* The command line. */
#ifndef UI_OPTIONS_H
#define UI_OPTIONS_H

#include "core/run/runner.h"

enum exit_code {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
};

enum command_name {
    COMMAND_WORKBENCH,
    COMMAND_SCAN,
    COMMAND_PATCH,
    COMMAND_RUN,
    COMMAND_DOCTOR,
    COMMAND_COUNT,
};

/* Texts are NULL where the option was not given. */
struct options {
    enum command_name command;
    struct open_request request;
    struct run_options run;
    text_list selects;
    const char *evaluator;
    const char *ref;
    const char *plan;
    const char *save_plan;
    const char *recipe;
    const char *style;
    const char *output;
    const char *branch;
    const char *timeout;
    const char *theme;
    bool demo;
    bool json;
    bool write;
    bool revert;
    bool yes;
    bool verify;
    bool no_mouse;
    bool help;
    bool version;
};

/* Checks all that can be checked without opening anything. Free the options either way. */
int options_parse(struct options *out, int count, char **arguments);
void options_free(struct options *options);

void print_usage(void);

/* Whether a --select asks which sites ran. */
bool options_need_trace(const struct options *options);

#endif
