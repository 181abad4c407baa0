#include "rewrite.h"

#include "base/error.h"
#include "base/text.h"
#include "edit/styles.h"

const char *const style_names[STYLE_OVERLAY] = {"fp8swap", "mpemu"};

int module_analyse(struct module **out, const struct buffer *source)
{
    struct module *module = allocate(1, sizeof *module);

    if (tree_parse(&module->tree, source) < 0) {
        module_free(module);
        return -1;
    }

    module->facts = allocate(module->tree.nodes.count, sizeof *module->facts);
    resolve_names(module);
    infer_meanings(module);
    mark_contexts(module);
    find_shapes(module);
    summarise(module);

    *out = module;
    return 0;
}

void module_free(struct module *module)
{
    if (!module)
        return;

    tree_free(&module->tree);
    table_free(&module->names);
    table_free(&module->symbol_keys);
    scan_free(&module->scan);
    free(module->facts);
    free(module->symbols.items);
    free(module->scopes.items);
    free(module->shapes.items);
    free(module);
}

const struct scan *module_scan(const struct module *module)
{
    return &module->scan;
}

int scan_source(struct scan *out, const struct buffer *source)
{
    struct module *module = NULL;

    if (module_analyse(&module, source) < 0)
        return -1;

    *out = module->scan;
    module->scan = (struct scan){0};
    module_free(module);
    return 0;
}

/* Returns whether there was anything to edit. */
static bool edit(struct buffer *out, const struct module *module, const struct choice *choice,
                 const struct node *range, bool whole)
{
    struct splices splices = {.tree = &module->tree};

    if (module->shapes.count)
        plan_swaps(&splices, module, choice, whole);
    if (module->shapes.count && choice->style == STYLE_MPEMU)
        plan_wrappers(&splices, module, choice, whole);

    splices_sort(&splices);
    splices_apply(out, &splices, range->start, range->end, SIZE_MAX);

    bool edited = splices.list.count > 0;
    splices_free(&splices);
    return edited;
}

void module_preview(struct buffer *out, const struct module *module, const struct choice *choice,
                    uint32_t start, uint32_t end)
{
    edit(out, module, choice, &(struct node){.start = start, .end = end}, false);
}

/* The line of the first site that does not read back as chosen, or 0. */
static uint32_t find_misreading(const struct scan *before, const struct scan *after,
                                const struct choice *choice)
{
    size_t next = 0;

    for (size_t i = 0; i < before->sites.count; i++) {
        const struct site *old = &before->sites.items[i];
        const char *recipe = chosen_recipe(choice, i);

        if (choice->style == STYLE_MPEMU && recipe && !old->mpemu_obstacle)
            continue;

        /* A swap written by hand, around a callee that we do not know, leaves no site behind. */
        const struct site *new = next < after->sites.count ? &after->sites.items[next] : NULL;
        bool is_gone =
            !new || !same_text(scan_string(after, new->text), scan_string(before, old->text));
        if (old->recipe && !recipe && is_gone &&
            after->sites.count - next < before->sites.count - i)
            continue;

        next++;
        if (!new || new->kind != old->kind ||
            (choice->style == STYLE_FP8SWAP &&
             !same_text(scan_string(after, new->recipe), recipe ? recipe : "")))
            return old->line;
    }
    return next < after->sites.count && after->sites.items ? after->sites.items[next].line : 0;
}

static int check_result(const struct buffer *result, const struct module *module,
                        const struct choice *choice)
{
    struct module *again = NULL;

    if (module_analyse(&again, result) < 0)
        return -1;

    uint32_t line = again->tree.error_count > module->tree.error_count
                        ? again->scan.error_line
                        : find_misreading(&module->scan, &again->scan, choice);
    module_free(again);

    if (line)
        return fail("the edit near line %u would not read back as it was meant; leave the "
                    "sites there as they are",
                    line);
    return 0;
}

int module_rewrite(struct buffer *out, const struct module *module, const struct choice *choice)
{
    struct buffer result = {0};
    bool edited = edit(&result, module, choice, &(struct node){.end = module->tree.length}, true);

    /* Python itself compiles an overlay at once, and nobody keeps it. */
    int status =
        edited && choice->style != STYLE_OVERLAY ? check_result(&result, module, choice) : 0;

    if (status == 0)
        buffer_add(out, buffer_text(&result), result.length);
    buffer_free(&result);
    return status;
}

static char *import_path(const struct tree *tree, node_id item)
{
    node_id path = type_of(tree, item) == NODE_ALIASED_IMPORT ? first_child(tree, item) : item;

    return copy_bytes(tree->source + node_at(tree, path)->start,
                      node_at(tree, path)->end - node_at(tree, path)->start);
}

void module_imports(text_list *out, const struct module *module)
{
    const struct tree *tree = &module->tree;

    for (node_id id = ROOT; id < tree->nodes.count; id++) {
        if (type_of(tree, id) != NODE_IMPORT && type_of(tree, id) != NODE_IMPORT_FROM)
            continue;

        const char *source = NULL;
        each_child (item, tree, id) {
            char *path = import_path(tree, item);

            if (source)
                replace_text(
                    &path, format_text("%s%s%s", source, ends_with(source, ".") ? "" : ".", path));
            else if (type_of(tree, id) == NODE_IMPORT_FROM)
                source = path;
            list_push(out, path);
        }
    }
}
