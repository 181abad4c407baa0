/* Writes a selection as a compressed-tensors checkpoint. check.h says beforehand if it cannot. */
#ifndef CORE_EXPORT_H
#define CORE_EXPORT_H

#include "core/results/history.h"
#include "core/worker/runner.h"

/* Inside a checkpoint, where no loader takes its files for weights. */
#define CHECKPOINT_PLAN "fp8swap/plan.json"

struct checkpoint {
    char *folder;        /* NULL until it has appeared */
    struct kept_run run; /* the plan, as measured just before it was written; or with no metrics */
    char *contents;      /* "210 layers in fp8-dynamic" */
    uint64_t bytes;      /* of its tensors */
    uint64_t bf16_bytes; /* of the same model in bf16 */
    size_t shards;
    bool rounds_more;   /* than transformers does */
    json_t *licence;    /* the entries of the original's model card that go on to ours */
    metric_list loaded; /* what it gave in transformers, if it was verified */
    text_list notes;
};

enum export_check {
    EXPORT_MEASURED,
    EXPORT_VERIFIED, /* and then loaded by transformers, and measured again */
    EXPORT_UNMEASURED,
};

struct export_request {
    const char *folder;
    json_t *plan; /* of plan_to_json, for the same selection; borrowed */
    enum export_check check;
    void (*write_card)(struct buffer *out, const struct checkpoint *checkpoint, const char *folder);
};

/*
 * A job's work: measures the selection, keeps the run, and writes the folder, whole or not at all.
 * If only verifying fails, the folder is still there. Free `out` either way.
 */
int export_checkpoint(struct checkpoint *out, struct runner *runner,
                      const struct selection *selection, const struct export_request *request,
                      struct job *job);
void checkpoint_free(struct checkpoint *checkpoint);

#endif
