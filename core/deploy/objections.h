/* Why a serving engine could not run a selection as it is. */
#ifndef CORE_OBJECTIONS_H
#define CORE_OBJECTIONS_H

#include "roles.h"
#include "scheme.h"

struct objection {
    size_t site;
    const char *path; /* borrowed from the baseline */
    char *reason;     /* a clause: "its 576 inputs are not a multiple of 128" */
};

/* In the order of their sites. */
typedef LIST(struct objection) objection_list;

/* At most one for each layer. It judges any selection; show them where the plan has a scheme. */
void list_objections(objection_list *out, const struct selection *selection,
                     const struct trace *baseline);
void objections_free(objection_list *objections);

/* The reason against one layer, or for a NULL path, the first against any of a site's; or NULL. */
const char *find_objection(const objection_list *objections, size_t site, const char *path);

/* Whether a scheme's kernels can take the shapes of all these layers. */
bool scheme_takes(const struct scheme *scheme, const member_list *members, bool is_fused);

/* Under a scheme, one note for each reason. Else, for --hf, the scheme that comes nearest. */
void list_deployment_notes(text_list *out, const struct selection *selection,
                           const struct trace *baseline);

#endif
