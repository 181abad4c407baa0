/* What a layer is to a serving engine, and which layers an engine runs as one. */
#ifndef CORE_ROLES_H
#define CORE_ROLES_H

#include "core/results/trace.h"

enum layer_role {
    LAYER_PROJECTION,
    LAYER_UNUSUAL_PROJECTION, /* it has a weight, but is no nn.Linear: GPT-2's Conv1D */
    LAYER_HEAD,
    LAYER_KEPT, /* its structure says why */
    LAYER_PRECISE,
    LAYER_CONVOLUTION,
    LAYER_ATTENTION,
    LAYER_WEIGHTLESS,
};

/* `layer` is one of the baseline's. */
enum layer_role layer_role(struct site_ref ref, const struct layer *layer);

/* The layers that a scheme selects. */
static inline bool is_projection(enum layer_role role)
{
    return role == LAYER_PROJECTION || role == LAYER_UNUSUAL_PROJECTION;
}

struct group_member {
    size_t site;
    const struct layer *layer;
};

typedef LIST(struct group_member) member_list;

/* Layers that must have one recipe: a fused group, or all of a block's experts. */
struct layer_group {
    char *name;          /* "model.layers.0.self_attn.qkv_proj"; a layer alone has its own path */
    member_list members; /* the parts of a fused layer are in the engine's order */
    bool is_fused;       /* its members' weights are joined into one, and they share their input */
};

typedef LIST(struct layer_group) group_list;

/* Puts each layer of the baseline in one group. The members borrow from the baseline. */
void list_groups(group_list *out, const struct workspace *workspace, const struct trace *baseline);
void groups_free(group_list *groups);

/* Whether keys and values are made from a latent, which is what engines then cache. */
bool has_latent_attention(const struct trace *baseline);

#endif
