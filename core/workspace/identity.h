/* Keys under which what was planned or measured is stored. The code's is workspace->identity. */
#ifndef CORE_IDENTITY_H
#define CORE_IDENTITY_H

#include "core/system/paths.h"
#include "workspace.h"

/*
 * Which model is evaluated: "hf:MODEL", "file:PATH" or "command:WORDS", or "" with no evaluator.
 * It does not depend on the data, the settings or the current folder.
 */
NEVER_NULL char *model_identity(const struct open_request *request);

/*
 * That, with all settings, and the size and time of the evaluator file, of the data and of a local
 * model's files. Measurements can be reused while it stays the same.
 */
NEVER_NULL char *evaluation_identity(const struct open_request *request);

/* A file of fp8swap's own for this code and this model. */
NEVER_NULL char *path_for_model(enum place place, const char *folder,
                                const struct workspace *workspace, const char *suffix);

/* A model's folder as an absolute path, or else its name. */
NEVER_NULL char *model_location(const char *model);

/* Of the model's name and the text of all its code, but not of its weights or data. */
uint64_t code_hash(const struct workspace *workspace);

#endif
