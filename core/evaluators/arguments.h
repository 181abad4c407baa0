/* Guesses, as Python source, at what a model's constructor and its forward() take. */
#ifndef CORE_EVALUATORS_ARGUMENTS_H
#define CORE_EVALUATORS_ARGUMENTS_H

#include "classes.h"

bool takes_configuration(const struct model_class *class);

/* Appends what goes between the brackets of a call that builds it. */
void add_constructor_arguments(struct buffer *out, const struct model_class *class);

/* Appends the lines that set `inputs` to a list. They may use `model`. NULL is any class. */
void add_inputs(struct buffer *out, const struct model_class *class);

#endif
