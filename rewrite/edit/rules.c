/*
 * Writes the constants that hold a patch's rules. Users hold patches in this spelling.
 *
 *     FP8_RULES = fp8swap.Rules(
 *         "e4m3",
 *         fp8swap.Rule("lm_head", "none", ignore_case=True),
 *         calibration="plan.safetensors",
 *     )
 *
 * They are numbered in the order of their first sites. Those that a file has in that order already
 * keep their bytes, and so do any that the user's own code mentions.
 *
 * A call of fp8swap.swap_installed takes the same arguments, and a fp8swap.Site for each site.
 */
#include "calls.h"
#include "header.h"
#include "styles.h"

#include "base/text.h"
#include "rewrite/analysis/constants.h"

static void add_call(struct call_text *call, const struct choice *choice, size_t site)
{
    open_rules_call(call, "Rules", chosen_recipe(choice, site));
    close_rules_call(call, chosen_rules(choice, site));
}

static bool holds_choice(const struct constant *constant, const struct choice *choice, size_t site)
{
    return same_text(constant->recipe, chosen_recipe(choice, site)) &&
           same_layer_rules(&constant->rules, chosen_rules(choice, site));
}

/* The name of the file's next constant, if it can stay as it is and serve this site; else NULL. */
static const char *keep_next(struct swap_plan *plan, size_t site)
{
    const struct module *module = plan->module;

    for (size_t i = plan->kept_count; i < module->constants.count && !plan->new_names.count; i++) {
        const struct constant *constant = &module->constants.items[i];

        if (!constant->is_ours)
            continue;
        if (!holds_choice(constant, plan->choice, site) ||
            constant->statement > module->shapes.items[0].node)
            break;

        plan->kept_count = i + 1;
        return name_of(module, constant_variable(constant));
    }
    return NULL;
}

static bool is_taken_out(const struct swap_plan *plan, const char *name)
{
    const struct module *module = plan->module;
    uint32_t number = module->symbols.items[look_up(module, 0, name)].constant;

    return number > plan->kept_count && constant_numbered(module, number)->is_ours;
}

static const char *add_name(struct swap_plan *plan, size_t site, const char *stem, size_t number)
{
    char *name = format_text(number > 1 ? "%s_%zu" : "%s", stem, number);

    if (!is_taken_out(plan, name))
        replace_text(&name, unused_name(plan->module, name));
    list_push(&plan->new_names, name);
    list_push(&plan->new_constants, site);
    return name;
}

void name_constants(struct swap_plan *plan)
{
    const struct module *module = plan->module;
    const struct choice *choice = plan->choice;
    LIST(const char *) names = {0}; /* for each distinct call */
    struct table calls = {0};
    struct call_text call = {.package = "", .line_end = ""};

    /* `from other import *` would replace a public name with the other file's. */
    const char *stem = has_wildcard_import(&module->tree) ? "_FP8_RULES" : "FP8_RULES";

    for (size_t site = 0; site < module->shapes.count; site++) {
        const struct shape *shape = &module->shapes.items[site];
        const struct constant *written = constant_of_site(module, shape);

        if (written && !written->is_ours && holds_choice(written, choice, site)) {
            plan->constants[site] = name_of(module, constant_variable(written));
        } else if (needs_constant(chosen_rules(choice, site)) && takes_swap(choice, shape)) {
            buffer_truncate(&call.text, 0);
            add_call(&call, choice, site);

            uint32_t number = table_add(&calls, call.text.data, call.text.length);
            if (number >= names.count) {
                const char *kept = keep_next(plan, site);

                list_push(&names, kept ? kept : add_name(plan, site, stem, number + 1));
            }
            plan->constants[site] = names.items[number];
        }
    }

    buffer_free(&call.text);
    table_free(&calls);
    free(names.items);
}

static struct call_text begin_statement(const struct swap_plan *plan, uint32_t at)
{
    return (struct call_text){.package = plan->package,
                              .line_end = line_end_at(&plan->module->tree, at),
                              .line_limit = plan->choice->layout.line_limit};
}

static void end_statement(const struct swap_plan *plan, uint32_t at, struct call_text *call)
{
    add_blank_lines(plan->splices, at, MAX(1, plan->choice->layout.lines_after_imports));
    add_statement(plan->splices, at, buffer_text(&call->text));
    buffer_free(&call->text);
}

static bool share_call(const struct installed_swap *a, const struct installed_swap *b)
{
    return same_text(a->recipe, b->recipe) && same_layer_rules(&a->rules, &b->rules);
}

static void plan_installs(const struct swap_plan *plan, uint32_t at)
{
    const installed_list *swaps = plan->choice->installed;

    each_item (swap, swaps) {
        const struct installed_swap *first = swaps->items;

        while (!share_call(first, swap))
            first++;
        if (first != swap)
            continue;

        struct call_text call = begin_statement(plan, at);
        open_rules_call(&call, "swap_installed", swap->recipe);
        each_item (other, swaps)
            if (share_call(other, swap))
                add_site_argument(&call, other);
        close_rules_call(&call, &swap->rules);
        end_statement(plan, at, &call);
    }

    each_item (install, &plan->module->installs)
        remove_paragraph(plan->splices, install->statement);
}

void plan_constants(const struct swap_plan *plan)
{
    const struct module *module = plan->module;
    const struct constant *kept = constant_numbered(module, (uint32_t)plan->kept_count);
    uint32_t at =
        MAX(plan->after_imports, kept ? offset_after_statement(&module->tree, kept->statement) : 0);

    for (size_t i = 0; i < plan->new_names.count; i++) {
        struct call_text call = begin_statement(plan, at);

        buffer_format(&call.text, "%s = ", plan->new_names.items[i]);
        add_call(&call, plan->choice, plan->new_constants.items[i]);
        end_statement(plan, at, &call);
    }

    for (size_t i = plan->kept_count; i < module->constants.count; i++)
        if (module->constants.items[i].is_ours)
            remove_paragraph(plan->splices, module->constants.items[i].statement);
    if (plan->choice->installed)
        plan_installs(plan, at);
}

void add_recipe_argument(struct buffer *out, const struct swap_plan *plan, size_t site)
{
    const struct module *module = plan->module;
    const char *recipe = chosen_recipe(plan->choice, site);
    bool is_in_quotes = module->facts[module->shapes.items[site].node].context & IN_DOUBLE_QUOTES;

    if (plan->constants[site] || plan->choice->style == STYLE_OVERLAY)
        buffer_add_text(out, plan->constants[site] ? plan->constants[site] : recipe);
    else
        buffer_format(out, is_in_quotes ? "'%s'" : "\"%s\"", recipe);
}
