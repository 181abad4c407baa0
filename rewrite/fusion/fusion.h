/*
 * Fusions: operations that can be one kernel. They are found in two passes, siblings first and then
 * scalars, so that a scalar is never spread over an add that could have joined others.
 *
 * A file is analysed with its written fusions taken out (unfuse.c), and every rewrite writes the
 * chosen ones anew (write.c). So no other pass has to look through them.
 */
#ifndef REWRITE_FUSION_H
#define REWRITE_FUSION_H

#include "rewrite/analysis/module.h"
#include "rewrite/edit/splice.h"

/* fp8swap's function for each pattern. */
extern const char *const fusion_functions[PATTERN_COUNT];

/* Each adds to the module's fusions. They need its other shapes. */
void find_siblings(struct module *module);
void find_scales(struct module *module);

/* pieces.c: whether two expressions are neighbouring pieces of one tensor, at a statement. */
bool are_neighbours(const struct module *module, node_id first, node_id second, node_id statement);

/* write.c: one call before the other swaps are planned, and one after, so that these go around
 * them. */
void open_fusion(struct splices *splices, const struct module *module, size_t site,
                 const struct choice *choice, const char *package);
void close_fusion(struct splices *splices, const struct module *module, size_t site);

/* unfuse.c: a fusion in a file, and where its first member starts once all are taken out. */
struct written_fusion {
    node_id statement;
    enum pattern pattern;
    size_t member_count;
    uint32_t first_member;
    char *recipe;
};

typedef LIST(struct written_fusion) written_list;

void find_written_fusions(written_list *out, const struct module *module);

/* Takes those out of `module`'s file, into the source and the cuts of `base`. */
void unfuse(struct module *base, const struct module *module, written_list *written);

/* From the analysed source to the file, on either side of a cut at that very place; and back. */
uint32_t offset_in_file(const struct module *module, uint32_t offset, bool is_after_cut);
uint32_t offset_in_source(const struct module *module, uint32_t offset);

#endif
