/*
 * A tree of Python files and their sites. Opening it reads, and never runs or writes.
 *
 * workspace_open may run in a job while the owner's thread shows the files that are finished.
 * A finished file never changes; to see changes on disk, open the workspace anew.
 */
#ifndef CORE_WORKSPACE_H
#define CORE_WORKSPACE_H

#include "core/job.h"
#include "core/system/files.h"
#include "eval_settings.h"
#include "rewrite/rewrite.h"

#include <stdatomic.h>

struct source_file {
    char *path;     /* relative to the root; in an installed package, as an import finds it */
    char *location; /* absolute */
    struct stamp stamp;
    uint64_t hash;
    struct scan scan;
    char *problem;     /* why it was skipped, or NULL */
    size_t first_site; /* sites are numbered across the workspace */
    bool is_evaluator;
    bool is_package;                /* see packages.h */
    const struct source_file *host; /* of such a file: the one that takes its swaps, or NULL */
    atomic_bool is_scanned;
};

/* What to open. */
struct open_request {
    text_list targets;                    /* several only if all are local; none for the demo */
    char *evaluator;                      /* an absolute path, or NULL */
    const struct eval_settings *settings; /* in its place, or NULL; borrowed */
    bool update;                          /* fetch again what was fetched before */
    bool follow_imports;
};

struct workspace {
    struct open_request request;
    struct eval_settings *settings; /* its own copy, which the request points to */

    /* Fixed once `is_listed` is set. */
    char *root;
    char *name;
    char *branch;                       /* or NULL */
    char *patch_prefix;                 /* the root's place in its repository, or "" */
    bool is_ignored;                    /* the repository around it ignores the root */
    char *identity;                     /* the same whenever the same files are opened */
    text_list notices;                  /* of what opening it repaired */
    LIST(struct source_file) all_files; /* its own by path, and then those of packages */
    size_t own_count;
    atomic_bool is_listed;

    /* The owner's view, which workspace_catch_up extends while a job may be saving the plan. */
    struct {
        struct source_file *items;
        atomic_size_t count;
    } files;
    size_t site_count;
};

/* A site with its file. */
struct site_ref {
    const struct source_file *file;
    const struct site *site;
};

static inline bool has_evaluator(const struct open_request *request)
{
    return request->evaluator || request->settings;
}

void open_request_free(struct open_request *request);

NEVER_NULL struct workspace *workspace_new(const struct open_request *request);
void workspace_free(struct workspace *workspace);

/* A job's work: fetches, lists and scans. */
int workspace_open(void *workspace, struct job *job);

/* Takes in the files that have been finished since. Returns whether there were any. */
bool workspace_catch_up(struct workspace *workspace);

const struct source_file *workspace_find(const struct workspace *workspace, const char *path);

/* One of its own files, by its absolute path; or NULL. */
const struct source_file *workspace_find_own(const struct workspace *workspace,
                                             const char *location);

struct site_ref workspace_site(const struct workspace *workspace, size_t number);

/* True if any file has changed on disk since it was scanned. */
bool workspace_is_stale(const struct workspace *workspace);

/* Its notices, and one message for each file that was skipped or has a syntax error. */
void workspace_problems(text_list *out, const struct workspace *workspace);

/* Appends a file's bytes, unless they are no longer those that were scanned. */
int workspace_read(struct buffer *out, const struct source_file *file);

/* "model.py:Attention.forward:matmul:0". It survives edits elsewhere in the file. */
NEVER_NULL char *site_id(struct site_ref ref);

enum site_status site_status(struct site_ref ref);

/* What stands in the way of swapping it in a style. */
enum obstacle site_obstacle(struct site_ref ref, enum style style);

/* Why it is blocked, or else why it is a fusion; or NULL. */
static inline const char *site_reason(struct site_ref ref, enum style style)
{
    bool is_offer = ref.site->kind == KIND_FUSION && !site_obstacle(ref, style);

    return is_offer ? pattern_reasons[ref.site->pattern]
                    : obstacle_reasons[site_obstacle(ref, style)];
}

/* That obstacle, as a message. */
NEVER_NULL char *site_refusal(struct site_ref ref, enum style style);

static inline const char *site_text(struct site_ref ref)
{
    return scan_string(&ref.file->scan, ref.site->text);
}

static inline const char *site_scope(struct site_ref ref)
{
    return scan_string(&ref.file->scan, ref.site->scope);
}

/* The recipe with which the file on disk swaps it, or NULL. */
static inline const char *site_written_recipe(struct site_ref ref)
{
    return ref.site->recipe ? scan_string(&ref.file->scan, ref.site->recipe) : NULL;
}

#endif
