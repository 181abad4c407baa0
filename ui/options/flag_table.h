/* The commands and flags. Reading, --help, the manual page and the completions all follow them. */
#ifndef UI_FLAG_TABLE_H
#define UI_FLAG_TABLE_H

#include "options.h"

struct command_usage {
    const char *name; /* NULL for the workbench */
    const char *arguments;
    const char *help;
};

/* Where a flag's value goes. */
enum storing {
    AS_MEMBER,  /* a text, or for a switch, a bool */
    AS_ITEM,    /* of a text_list, so it may be repeated */
    AS_KEY,     /* of a JSON object, under the flag's own name */
    AS_SETTING, /* of the evaluator, whose settings check it */
    AS_RULE,    /* of a rule_list */
    AS_SKIP,    /* likewise, as rules that switch layers off */
};

/* A row with no name begins a section of the help, and one with no help is left out of it. */
struct flag {
    const char *name;
    const char *value; /* NULL for a switch */
    size_t member;     /* an offset in struct options */
    enum storing storing;
    unsigned commands; /* a bit for each enum command_name that takes it */
    const char *help;
};

extern const struct command_usage usages[COMMAND_COUNT];
extern const struct flag flags[];
extern const size_t flag_count;

/* Each experiment of the Lab has parameters of its own, and checks their names itself. */
extern const struct flag lab_parameter;

/* Whether a command opens code, and so takes an evaluator. */
bool opens_code(enum command_name command);

/* flags.c: reads a command line by the table, and fills in the options as they were typed. */
int read_arguments(struct options *options, int count, char **arguments);

#endif
