/* Rules give recipes to layers by their module paths. The last rule that matches wins. */
#ifndef CORE_RULES_H
#define CORE_RULES_H

#include "core/system/json.h"
#include "schemes.h"

#define ALL_SITES SIZE_MAX
#define ALL_PATHS "*"

struct rule {
    char *glob;   /* with * ? and []. It takes in the modules inside what it matches. */
    char *recipe; /* canonical; NO_RECIPE switches layers off; NULL is the site's own recipe */
    size_t site;  /* or ALL_SITES */
    bool ignore_case;
    const struct scheme *scheme; /* of its recipe, or NULL. rules_add fills it in. */
};

/* It owns its rules' strings. Zeroed, it is empty. */
typedef LIST(struct rule) rule_list;

/* Appends a copy. An earlier rule with the same glob and site could never win again, and goes. */
void rules_add(rule_list *rules, const struct rule *rule);
void rules_add_all(rule_list *rules, const rule_list *more);
void rules_remove(rule_list *rules, size_t index);
void rules_remove_of_site(rule_list *rules, size_t site);
bool same_rules(const rule_list *a, const rule_list *b);
void rules_free(rule_list *rules);

/*
 * Appends the rule GLOB=RECIPE or GLOB=SCHEME, for all sites. The text is split at its first =.
 * A scheme's name stands in the place of the recipe until plan_add_rule, which knows the plan's.
 */
int rules_parse(rule_list *rules, const char *text);

/* Appends what --skip means: for each glob between |, a rule that switches layers off. */
int rules_parse_skip(rule_list *rules, const char *globs);

/* The canonical text of a recipe for a rule, which holds no skip= or only=. */
int rule_recipe(char **out, const char *recipe);

/* Appends a recipe's skip= and only= as rules with the same meaning, and returns the rest of it. */
NEVER_NULL char *rules_take_from_recipe(rule_list *rules, const char *recipe, size_t site);

bool rule_matches(const struct rule *rule, const char *path);

/* The rule that wins for a site in one layer, or NULL. */
const struct rule *rules_find(const rule_list *rules, size_t site, const char *path);

/* What that makes of the site's own recipe. NULL where the site or the layer is off. */
const char *recipe_under_rule(const struct rule *rule, const char *own);

/* The glob that matches a module path, whatever characters it has. */
NEVER_NULL char *glob_for_path(const char *path);

/* Without its site, which plans, results and the worker each name in their own way. */
json_t *rule_to_json(const struct rule *rule);
int rules_add_from_json(rule_list *rules, const json_t *object, size_t site);

#endif
