/* Checkpoints in words: why one is refused, what was written, and its model card. */
#ifndef UI_EXPORTS_H
#define UI_EXPORTS_H

#include "core/export/check.h"
#include "core/export/export.h"

/* Each reason, with the layers that it holds for below it. */
void describe_objections(struct buffer *out, const objection_list *objections);

/* What select_nearest_exportable gave, as a sentence. Returns whether it quantises anything. */
bool describe_nearest(struct buffer *out, const struct selection *nearest,
                      const struct trace *baseline);

/* "163 MB in 1 shard, 61% of its size in bf16" */
void describe_size(struct buffer *out, const struct checkpoint *checkpoint);

/* For one that has appeared: its size, its metrics, and how to serve it. */
void describe_checkpoint(struct buffer *out, const struct checkpoint *checkpoint, bool is_brief);

/* report.c: an export_request's write_card. */
void write_model_card(struct buffer *out, const struct checkpoint *checkpoint, const char *folder);

#endif
