/* A selection turned into changed files, and the ways to keep them. */
#ifndef CORE_PATCH_H
#define CORE_PATCH_H

#include "core/plan/plan.h"

#define TREE_CALIBRATION "fp8swap.calibration.safetensors"
#define TREE_PLAN "fp8swap.plan.json"
#define TORCHAO_FILE "fp8_torchao.py"

struct change {
    const struct source_file *file; /* for TREE_PLAN, a stand-in that has no sites */
    char *path;                     /* from patch_folder */
    char *location;
    bool is_new;
    bool is_deleted;
    struct buffer before;
    struct buffer after;
    struct buffer diff;
    uint64_t before_hash;
    uint64_t after_hash;
    uint64_t signature; /* of the choice that it was made from */
};

struct patch {
    const struct workspace *workspace;
    LIST(struct change) changes;
    size_t site_count;    /* of those that it switches on or off, or gives another recipe */
    struct buffer values; /* for calibration_in_tree, which a write or a commit takes along */
};

/*
 * Fails as a whole if any file has changed since it was scanned. Free the patch either way.
 * `earlier`, a patch of the same plan or NULL, saves the work for files that it has the same.
 */
int patch_build(struct patch *out, const struct selection *selection, const struct patch *earlier,
                struct job *job);

/* A configuration for torchao as a patch that adds its file, to be shown. */
int patch_of_configuration(struct patch *out, const struct workspace *workspace,
                           const struct buffer *source);

void patch_free(struct patch *patch);

/* Whether a site is swapped by the plan of the apply style, and not in the source. */
static inline bool goes_in_plan(const struct selection *selection, size_t site)
{
    return selection->style == STYLE_APPLY && selection->recipes[site] &&
           !site_written_recipe(workspace_site(selection->workspace, site));
}

/* choosing.c. What a selection asks of one file. `choice` borrows from the rest. */
struct file_choice {
    struct choice choice;
    size_t difference_count; /* sites that it has otherwise than the file does */
    LIST(struct swap) swaps;
    LIST(const char *) recipes;
    LIST(layer_rule_list) rules;
    installed_list installed; /* of the packages that it is the host of */
    bool changes_installed;
    text_list texts;
};

void choose_for_file(struct file_choice *out, const struct selection *selection,
                     const struct source_file *file);
void file_choice_free(struct file_choice *choice);

/* The file of calibrated values, as the file `from` names it, so that the tree can move. */
NEVER_NULL char *name_calibration(const struct selection *selection, const char *from);

/* Appends the unified diff. */
void patch_text(struct buffer *out, const struct patch *patch);

/* The folder in which `git apply` takes the diff. */
NEVER_NULL char *patch_folder(const struct workspace *workspace);

/* Where a patch that is written into the files has its calibrated values. */
NEVER_NULL char *calibration_in_tree(const struct workspace *workspace);

/* Whether it changes a file in site-packages, which the user should confirm. */
bool patch_touches_installed(const struct patch *patch);

/* Whether it changes a file that says it is generated, where the change may not last. */
bool patch_touches_generated(const struct patch *patch);

/* The change to TREE_PLAN, or NULL. */
const struct change *patch_plan(const struct patch *patch);

int patch_save(const struct patch *patch, const char *path);

/* Replaces each file atomically, keeping its mode: all of them, or none. */
int patch_write(const struct patch *patch);

/* What patch_commit checks before it looks at a patch. */
int check_can_commit(const struct workspace *workspace, const char *branch);

/* Commits on top of HEAD to a new branch. HEAD, the index and the work tree stay as they are. */
int patch_commit(const struct patch *patch, const char *branch, const char *details);

#endif
