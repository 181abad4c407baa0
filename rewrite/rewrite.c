/* Brings a file, or a part of it, to the state that a choice asks for. */
#include "rewrite.h"

#include "analysis/constants.h"
#include "base/text.h"
#include "check.h"
#include "edit/header.h"
#include "edit/styles.h"

enum {
    MOST_WRAPS = 6 /* of one line */
};

/* So that an overlay's lines keep their numbers, each line that was cut out comes back empty. */
static void restore_lines(struct splices *splices, const struct module *module)
{
    each_item (cut, &module->cuts) {
        const char *text = module->file.data + cut->start;
        const char *last = memrchr(text, '\n', cut->end - cut->start);
        uint32_t at = offset_in_source(module, cut->start);

        if (!last || !begins_line(&module->tree, at))
            continue;
        for (; text < last; text++)
            if (*text == '\n')
                splice_open(splices, 0, at, "\n");
        splice_open(splices, 0, at, "%.*s", (int)(module->file.data + cut->end - last), last);
    }
}

/* Edits a part, or for NULL the whole file. Returns whether there was anything to edit. */
static bool edit(struct buffer *out, const struct module *module, const struct choice *choice,
                 const struct node *range)
{
    struct splices splices = {.tree = &module->tree};
    bool whole = !range;

    if (module->shapes.count || choice->installed)
        plan_swaps(&splices, module, choice, whole);
    if (module->shapes.count && choice->style == STYLE_MPEMU)
        plan_wrappers(&splices, module, choice, whole);
    if (whole)
        plan_apply_lines(&splices, module, choice);
    if (choice->style == STYLE_OVERLAY)
        restore_lines(&splices, module);

    splices_sort(&splices);
    splices_apply(out, &splices, whole ? 0 : range->start, whole ? module->tree.length : range->end,
                  SIZE_MAX);

    bool edited = splices.list.count > 0 || module->cuts.count > 0;
    splices_free(&splices);
    return edited;
}

/* Writes a part anew, with the recipes and rules that the file has. */
static void edit_as_written(struct buffer *out, const struct module *module,
                            const struct node *range)
{
    const char **recipes = allocate(module->shapes.count, sizeof *recipes);
    layer_rule_list *rules = allocate(module->shapes.count, sizeof *rules);

    for (size_t i = 0; i < module->shapes.count; i++) {
        const struct constant *constant = constant_of_site(module, &module->shapes.items[i]);
        uint32_t recipe = module->scan.sites.items[i].recipe;

        recipes[i] = recipe ? scan_string(&module->scan, recipe) : NULL;
        rules[i] = constant ? constant->rules : (layer_rule_list){0};
    }

    edit(out, module, &(struct choice){.recipes = recipes, .rules = rules}, range);
    free(recipes);
    free(rules);
}

void module_preview(struct buffer *out, const struct module *module, const struct choice *choice,
                    uint32_t start, uint32_t end)
{
    struct node range = {.start = offset_in_source(module, start),
                         .end = offset_in_source(module, end)};
    struct buffer now = {0};
    size_t length = out->length;

    edit(out, module, choice, &range);
    if (!module->cuts.count)
        return;

    /* A fusion is written as a whole, so a part that stays the same might not look it. */
    edit_as_written(&now, module, &range);
    if (same_text(buffer_text(&now), buffer_text(out) + length)) {
        buffer_truncate(out, length);
        buffer_add(out, module->file.data + start, end - start);
    }
    buffer_free(&now);
}

bool module_can_apply_at(const struct module *module, struct build_line line)
{
    return can_apply_at(module, line);
}

static bool reverts_alike(const struct buffer *text, const struct module *other)
{
    const struct choice all_off = {0};
    struct module *module = NULL;
    struct buffer plain[2] = {{0}};
    bool is_alike =
        module_analyse(&module, text) == 0 && module->tree.error_count == other->tree.error_count;

    if (is_alike) {
        edit(&plain[0], module, &all_off, NULL);
        edit(&plain[1], other, &all_off, NULL);
        is_alike = buffer_equals(&plain[0], &plain[1]);
    }

    buffer_free(&plain[0]);
    buffer_free(&plain[1]);
    module_free(module);
    return is_alike;
}

/* Returns whether it changed the text. A file with fusions is analysed without them, so it stays.
 */
static bool wrap_once(struct buffer *text, int limit)
{
    struct module *module = NULL;
    struct buffer wrapped = {0};

    if (module_analyse(&module, text) < 0)
        return false;

    struct splices splices = {.tree = &module->tree};
    if (!module->cuts.count)
        plan_wraps(&splices, module, limit);
    splices_sort(&splices);
    splices_apply(&wrapped, &splices, 0, module->tree.length, SIZE_MAX);

    bool is_wrapped = splices.list.count && reverts_alike(&wrapped, module);
    splices_free(&splices);
    module_free(module);

    if (is_wrapped) {
        buffer_truncate(text, 0);
        buffer_add(text, wrapped.data, wrapped.length);
    }
    buffer_free(&wrapped);
    return is_wrapped;
}

int module_rewrite(struct buffer *out, const struct module *module, const struct choice *choice)
{
    struct buffer result = {0};
    bool edited = edit(&result, module, choice, NULL);

    for (int i = 0; i < MOST_WRAPS && edited && choice->layout.line_limit; i++)
        if (!wrap_once(&result, choice->layout.line_limit))
            break;

    /* Python itself compiles an overlay at once, and nobody keeps it. */
    int status =
        edited && choice->style != STYLE_OVERLAY ? check_result(&result, module, choice) : 0;

    if (status == 0)
        buffer_add(out, buffer_text(&result), result.length);
    buffer_free(&result);
    return status;
}
