#include "undo.h"

#include "match.h"

void start_revision(struct plan *plan)
{
    plan->pending =
        (struct revision){.recipe = plan->recipe, .scheme = plan->scheme, .style = plan->style};
    rules_add_all(&plan->pending.rules, &plan->rules);
}

static void revision_free(struct revision *revision)
{
    free(revision->decisions.items);
    rules_free(&revision->rules);
}

static void revisions_free(revision_list *revisions)
{
    each_item (revision, revisions)
        revision_free(revision);
    free(revisions->items);
    *revisions = (revision_list){0};
}

void forget_revisions(struct plan *plan)
{
    revision_free(&plan->pending);
    revisions_free(&plan->undo);
    revisions_free(&plan->redo);
}

static bool has_changed(const struct plan *plan)
{
    const struct revision *before = &plan->pending;

    return before->decisions.count || before->recipe != plan->recipe ||
           before->scheme != plan->scheme || before->style != plan->style ||
           !same_rules(&before->rules, &plan->rules);
}

void plan_settle(struct plan *plan)
{
    plan->generation += has_changed(plan);
    revision_free(&plan->pending);
    start_revision(plan);
}

bool plan_commit(struct plan *plan)
{
    if (!has_changed(plan))
        return false;

    list_push(&plan->undo, plan->pending);
    revisions_free(&plan->redo);
    start_revision(plan);
    plan->generation++;
    return true;
}

/* Applies the last revision of one list, and adds the one that takes it back to the other. */
static bool step(struct plan *plan, revision_list *from, revision_list *to)
{
    plan_commit(plan);
    if (!from->count)
        return false;

    struct revision revision = from->items[--from->count];
    struct revision reverse = plan->pending;

    for (size_t i = revision.decisions.count; i-- > 0;) {
        const struct decision *decision = &revision.decisions.items[i];

        list_push(&reverse.decisions,
                  (struct decision){decision->site, plan->choices.items[decision->site]});
        plan->choices.items[decision->site] = decision->choice;
    }
    free(revision.decisions.items);
    list_push(to, reverse);

    rules_free(&plan->rules);
    plan->rules = revision.rules;
    plan->recipe = revision.recipe;
    plan->scheme = revision.scheme;
    plan->style = revision.style;
    plan->generation++;
    start_revision(plan);
    return true;
}

bool plan_undo(struct plan *plan)
{
    return step(plan, &plan->undo, &plan->redo);
}

bool plan_redo(struct plan *plan)
{
    return step(plan, &plan->redo, &plan->undo);
}

static const char *carry_choice(struct plan *plan, size_t site, const char *choice)
{
    if (choice == SITE_AS_WRITTEN)
        return plan->written.items[site] ? choice : SITE_OFF;
    return choice == SITE_ON ? choice : plan_keep_text(plan, choice);
}

/* `moved` has an entry for each of the earlier sites. What concerns a lost one is left out. */
static void carry_list(revision_list *out, struct plan *plan, const revision_list *revisions,
                       const struct sought *moved)
{
    each_item (old, revisions) {
        struct revision revision = {.recipe = plan_keep_text(plan, old->recipe),
                                    .scheme = plan_keep_text(plan, old->scheme),
                                    .style = old->style};

        each_item (decision, &old->decisions) {
            size_t site = moved[decision->site].site;

            if (moved[decision->site].is_found)
                list_push(&revision.decisions,
                          (struct decision){site, carry_choice(plan, site, decision->choice)});
        }
        each_item (rule, &old->rules) {
            struct rule copy = *rule;

            copy.site = rule->site == ALL_SITES ? ALL_SITES : moved[rule->site].site;
            if (rule->site == ALL_SITES || moved[rule->site].is_found)
                rules_add(&revision.rules, &copy);
        }
        list_push(out, revision);
    }
}

void carry_revisions(struct plan *plan, const struct plan *earlier)
{
    size_t count = earlier->undo.count + earlier->redo.count ? earlier->choices.count : 0;
    struct sought *moved = allocate(count, sizeof *moved);
    text_list ids = {0};

    for (size_t site = 0; site < count; site++) {
        struct site_ref ref = workspace_site(earlier->workspace, site);

        list_push(&ids, site_id(ref));
        moved[site] = (struct sought){.id = *list_last(&ids), .text = site_text(ref)};
    }
    match_sites(moved, count, plan->workspace);
    carry_list(&plan->undo, plan, &earlier->undo, moved);
    carry_list(&plan->redo, plan, &earlier->redo, moved);

    text_list_free(&ids);
    free(moved);
}
