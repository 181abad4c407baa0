#include "choice.h"

const char *const style_names[STYLE_OVERLAY] = {"fp8swap", "apply", "mpemu"};

const layer_rule_list *chosen_rules(const struct choice *choice, size_t site)
{
    static const layer_rule_list none;

    return choice->rules && chosen_recipe(choice, site) ? &choice->rules[site] : &none;
}
