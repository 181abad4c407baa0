/* All that the views show. They only read it; the workbench changes it. */
#ifndef UI_SESSION_H
#define UI_SESSION_H

#include "core/deploy/cost.h"
#include "core/deploy/objections.h"
#include "core/lab/findings.h"
#include "core/lab/gpus.h"
#include "core/patch/patch.h"
#include "core/results/blame.h"
#include "core/results/history.h"
#include "core/search/fixes.h"
#include "core/search/frontier.h"
#include "core/search/rank.h"
#include "core/search/record.h"
#include "core/selection/filter.h"
#include "documents.h"
#include "harm.h"
#include "keymap.h"
#include "ui/terminal/theme.h"

/* One job of each kind runs at a time. They are listed by their claim to the progress bar. */
enum task_kind {
    TASK_OPEN,
    TASK_KEEP,
    TASK_MODEL,
    TASK_LAB,
    TASK_DIFF,
    TASK_COLOUR,
    TASK_COUNT,
};

/* A run, or whatever else the model was asked to do. */
struct run_record {
    struct kept_run kept; /* with only a time if it has no result */
    char *error;          /* of the job, or of verifying its result */
    char *title;          /* these two are of an export or a timing; else NULL */
    char *outcome;
    const struct plan *plan; /* that it may still speak for, or NULL */
    bool is_recent; /* it was made since the code was opened, and is not from the history */
};

struct message {
    char *text;
    enum role role;
};

/* What is known about the model. It refers to the workspace, and goes with it. */
struct model_facts {
    struct trace *trace;
    const struct result_site **measured; /* by site, from the last run with it on; or NULL */
    struct estimates *estimates;
    struct frontier frontier;    /* of the last tuning */
    size_t tuned_run;            /* the place of its run, plus 1 */
    struct selection tuned_from; /* what that chose among */
    struct ranking *ranking;
    search_list searches; /* the kept ones */
    long shown_search;    /* the number of the one that `ranking` is from, or 0 */
    char *device_name;
    char *first_metric;
    char *computed; /* the digest of the weights and inputs that runs and estimates are from */
    bool is_warm;
    json_t *live_curves; /* of a training run that is under way, or NULL */
    long step;           /* under the cursor of the curves */
};

/* The patch that the diff shows. */
struct shown_patch {
    struct patch patch;
    char *error;
    bool is_built;
    unsigned long generation; /* of the plan that it was built from */
};

/* What the Lab's last experiment found. */
struct shown_findings {
    int experiment;
    struct findings findings;
    char *error;
};

enum {
    TORCHAO_STYLE = STYLE_OVERLAY /* it is offered after the styles of patch */
};

/* What saving offers while its prompt is open. The diff shows the chosen one. */
struct style_offer {
    int count; /* 0 at other times */
    int chosen;
};

struct session {
    const struct workspace *workspace; /* NULL while no code is open, like the plan */
    const struct plan *plan;
    struct selection selection; /* of the plan as it is */
    objection_list objections;  /* to that selection, while the plan has a scheme */
    struct harm harm;           /* these two are of that selection too, once the model has run */
    struct gain gain;
    char *open_error; /* of the last attempt to open something */

    struct filter *filter;
    char *filter_text; /* NULL while it is empty */

    struct model_facts model;
    LIST(struct run_record) runs; /* of this code and model, the oldest first */
    size_t current_run; /* the place of the last that measured the plan as it is, plus 1; or 0 */
    text_list budgets;  /* of the last tuning */
    struct shown_patch diff;
    struct style_offer styles;
    struct shown_findings lab;
    struct documents *documents; /* a cache, which drawing fills */

    bool is_busy[TASK_COUNT];
    LIST(struct message) messages;
    const struct keymap *keymap;
    const char *legend;    /* of the view on screen, or NULL */
    const struct gpu *gpu; /* for predictions of speed; NULL goes by the device */
};

/* The key of an action, for a hint. Valid until the next call for that action. */
const char *key_of(const struct session *session, enum action action);

/* Appends the sites that the filter shows. */
void list_shown_sites(site_list *out, const struct session *session);

/* What the last run with this layer counted, if that had the recipe that the layer has now. */
const struct layer *measured_layer(const struct session *session, size_t site, const char *path);

/* The explanation of the most harmful of these layers, those that are on first; or NULL. */
const struct estimate *worst_explained(const struct session *session, const layer_list *layers);

/* The gravest of what the training runs found in these layers, under their present recipes. */
struct blame blame_layers(const struct session *session, const layer_list *layers);

static inline bool is_training(const struct session *session)
{
    return session->model.trace && session->model.trace->trains;
}

static inline struct patient patient_of(const struct session *session,
                                        const struct estimate *estimate)
{
    return (struct patient){&session->selection,
                            session->model.trace,
                            {estimate->site, estimate->path},
                            estimate->recipe};
}

/* The last run that gave metrics, unless it is only history; or NULL. */
const struct run_record *last_result(const struct session *session);

static inline const struct run_record *current_run(const struct session *session)
{
    return session->current_run ? &session->runs.items[session->current_run - 1] : NULL;
}

/* Whether what is open is a Hugging Face model, and not the user's code. */
static inline bool is_of_model(const struct workspace *workspace)
{
    return workspace->request.settings && workspace->request.settings->model;
}

/* Why an engine could not run a layer, or for a NULL path some layer of a site; or NULL. */
static inline const char *objection_to(const struct session *session, size_t site, const char *path)
{
    return find_objection(&session->objections, site, path);
}

static inline const struct gpu *chosen_gpu(const struct session *session)
{
    return session->gpu ? session->gpu : guess_gpu(session->model.device_name);
}

#endif
