/* A selection as a configuration for torchao, which quantises a model after it has been loaded. */
#ifndef CORE_EXPORT_TORCHAO_H
#define CORE_EXPORT_TORCHAO_H

#include "core/results/trace.h"

/* Appends Python source. Where torchao will differ from the plan, `notes` says so. */
int write_torchao(struct buffer *out, text_list *notes, const struct selection *selection,
                  const struct trace *baseline);

/* float8_training.c: what that does where the command trains. */
int write_float8_training(struct buffer *out, text_list *notes, const struct selection *selection,
                          const struct trace *baseline);

#endif
