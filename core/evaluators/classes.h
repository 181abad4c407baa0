/* The model classes of a workspace, as far as their text shows. It is a guess, for a template. */
#ifndef CORE_EVALUATORS_CLASSES_H
#define CORE_EVALUATORS_CLASSES_H

#include "core/workspace/workspace.h"

enum model_input {
    INPUT_VECTORS,
    INPUT_TOKENS,
    INPUT_IMAGES,
};

struct parameter {
    char *name;
    char *value; /* its default as the source has it, or NULL */
};

/* Without self, *args and **kwargs. */
typedef LIST(struct parameter) parameter_list;

struct model_class {
    const struct source_file *file;
    char *module; /* as an import names it */
    char *name;
    uint32_t constructor_line; /* or 0 */
    parameter_list constructor;
    parameter_list forward;
    char *configuration;    /* the class beside it that looks like its configuration, or NULL */
    enum model_input input; /* as the layers in its file suggest */
    int part_count;         /* of the classes in its file that it builds */
    bool is_part;           /* of another of them */
    size_t site_count;      /* in its file */
};

typedef LIST(struct model_class) model_class_list;

/* Those that look most like a whole model come first. */
void find_model_classes(model_class_list *out, const struct workspace *workspace);
void model_classes_free(model_class_list *list);

#endif
