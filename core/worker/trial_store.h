/* Keeps each trial of a search as it finishes, so that none is ever measured twice. */
#ifndef CORE_TRIAL_STORE_H
#define CORE_TRIAL_STORE_H

#include "core/results/result.h"

struct trial_store;

/*
 * `conditions` is text for all that a trial depends on, besides the code and the selection.
 * Lines that are damaged, as after a crash, or that are newer than the program, are passed over.
 */
NEVER_NULL struct trial_store *trial_store_open(const struct workspace *workspace,
                                                const char *conditions);
void trial_store_free(struct trial_store *store);

/* Selections that need calibration are stored under this digest of all that it sees. */
bool trial_store_knows_calibration(const struct trial_store *store);
void trial_store_set_calibration(struct trial_store *store, const char *digest);

/* Whether that digest is needed for a selection, or for any of the `others`, which may be NULL. */
bool trial_needs_calibration(const struct selection *selection, const text_list *others);

/* NULL if the selection has not been measured. The result has no layers or statistics. */
struct result *trial_store_find(const struct trial_store *store, const struct selection *selection);

int trial_store_add(struct trial_store *store, const struct selection *selection,
                    const struct result *result);

/* The same for the worker's answer to an estimate, which the store keeps a reference to. */
json_t *trial_store_find_estimates(const struct trial_store *store,
                                   const struct selection *selection, const text_list *others);
int trial_store_add_estimates(struct trial_store *store, const struct selection *selection,
                              const text_list *others, json_t *reply);

/* The file that it reads and adds to. */
const char *trial_store_path(const struct trial_store *store);

#endif
