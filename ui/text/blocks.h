/* Finds which block of a model each layer is in, from the module paths alone. */
#ifndef UI_BLOCKS_H
#define UI_BLOCKS_H

#include "core/selection/layers.h"

/*
 * For each layer, how many bytes of its path name its block, or 0 if it is in none.
 * The layers of one site must stand together. The caller frees the array.
 */
NEVER_NULL size_t *find_blocks(const layer_list *layers);

/* Whether the part of a path that begins at `part` is the number of an expert. */
bool numbers_an_expert(const char *path, const char *part);

/* The start of the part after this one, or the path's end. */
static inline const char *next_part(const char *part)
{
    part += strcspn(part, ".");
    return part + (*part == '.');
}

static inline bool is_number_part(const char *part)
{
    size_t length = strspn(part, "0123456789");

    return length && length == strcspn(part, ".");
}

#endif
