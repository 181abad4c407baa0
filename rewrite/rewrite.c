#include "rewrite.h"

#include "base/error.h"
#include "base/text.h"
#include "edit/header.h"
#include "edit/styles.h"
#include "fusion/fusion.h"

const char *const style_names[STYLE_OVERLAY] = {"fp8swap", "mpemu"};

/* Everything but the summary. It frees the module if it fails. */
static int analyse(struct module *module, const struct buffer *source)
{
    if (tree_parse(&module->tree, source) < 0) {
        module_free(module);
        return -1;
    }

    module->facts = allocate(module->tree.nodes.count, sizeof *module->facts);
    resolve_names(module);
    infer_meanings(module);
    mark_contexts(module);
    find_shapes(module);
    return 0;
}

static struct fusion *find_again(const struct module *base, const struct written_fusion *written)
{
    each_item (fusion, &base->fusions) {
        const struct member *members = fusion->members;
        uint32_t start = node_at(&base->tree, members[0].node)->start;

        if (fusion->pattern == PATTERN_SCALE)
            start = MIN(node_at(&base->tree, members[0].operands[0])->start,
                        node_at(&base->tree, members[1].operands[0])->start);
        if (fusion->pattern == written->pattern && fusion->member_count == written->member_count &&
            start == written->first_member)
            return fusion;
    }
    return NULL;
}

/*
 * The module of the file without its fusions, or NULL. One that has been edited so that it is not
 * found again is no longer ours: it is dropped from the list, and left in the file as it is.
 */
static struct module *analyse_unfused(const struct module *module, written_list *written)
{
    while (written->count) {
        struct module *base = allocate(1, sizeof *base);
        size_t kept = 0;

        unfuse(base, module, written);
        if (analyse(base, &base->unfused) < 0)
            return NULL;

        each_item (fusion, written) {
            struct fusion *found = find_again(base, fusion);

            if (found) {
                replace_text(&found->written, copy_text(fusion->recipe));
                written->items[kept++] = *fusion;
            } else {
                free(fusion->recipe);
            }
        }
        if (kept == written->count)
            return base;

        written->count = kept;
        module_free(base);
    }
    return NULL;
}

int module_analyse(struct module **out, const struct buffer *source)
{
    struct module *module = allocate(1, sizeof *module);
    written_list written = {0};

    if (analyse(module, source) < 0)
        return -1;

    find_written_fusions(&written, module);
    struct module *base = analyse_unfused(module, &written);
    if (base) {
        module_free(module);
        module = base;
    }

    each_item (fusion, &written)
        free(fusion->recipe);
    free(written.items);

    module->file = *source;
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
    each_item (fusion, &module->fusions)
        free(fusion->written);
    free(module->fusions.items);
    free(module->cuts.items);
    buffer_free(&module->unfused);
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

/* Returns whether there was anything to edit. */
static bool edit(struct buffer *out, const struct module *module, const struct choice *choice,
                 const struct node *range, bool whole)
{
    struct splices splices = {.tree = &module->tree};

    if (module->shapes.count)
        plan_swaps(&splices, module, choice, whole);
    if (module->shapes.count && choice->style == STYLE_MPEMU)
        plan_wrappers(&splices, module, choice, whole);

    if (choice->style == STYLE_OVERLAY)
        restore_lines(&splices, module);

    splices_sort(&splices);
    splices_apply(out, &splices, range->start, range->end, SIZE_MAX);

    bool edited = splices.list.count > 0 || module->cuts.count > 0;
    splices_free(&splices);
    return edited;
}

void module_preview(struct buffer *out, const struct module *module, const struct choice *choice,
                    uint32_t start, uint32_t end)
{
    struct node range = {.start = offset_in_source(module, start),
                         .end = offset_in_source(module, end)};
    struct buffer now = {0};
    size_t length = out->length;

    edit(out, module, choice, &range, false);
    if (!module->cuts.count)
        return;

    /* A fusion is written as a whole, so a part of the file that stays the same might not look it.
     */
    const char **written = allocate(module->shapes.count, sizeof *written);
    for (size_t i = 0; i < module->shapes.count; i++)
        written[i] = module->scan.sites.items[i].recipe
                         ? scan_string(&module->scan, module->scan.sites.items[i].recipe)
                         : NULL;

    edit(&now, module, &(struct choice){STYLE_FP8SWAP, written, 0}, &range, false);
    if (same_text(buffer_text(&now), buffer_text(out) + length)) {
        buffer_truncate(out, length);
        buffer_add(out, module->file.data + start, end - start);
    }
    buffer_free(&now);
    free(written);
}

/* A fusion that is off is only an offer, which an edit beside it may take away or bring. */
static size_t next_that_counts(const struct scan *scan, size_t index)
{
    while (index < scan->sites.count && scan->sites.items[index].kind == KIND_FUSION &&
           !scan->sites.items[index].recipe)
        index++;
    return index;
}

/* The line of the first site that does not read back as chosen, or 0. */
static uint32_t find_misreading(const struct scan *before, const struct scan *after,
                                const struct choice *choice)
{
    size_t next = next_that_counts(after, 0);

    for (size_t i = 0; i < before->sites.count; i++) {
        const struct site *old = &before->sites.items[i];
        const char *recipe = chosen_recipe(choice, i);

        if ((choice->style == STYLE_MPEMU && recipe && !old->mpemu_obstacle) ||
            (old->kind == KIND_FUSION && !recipe))
            continue;

        /* A swap written by hand, around a callee that we do not know, leaves no site behind. */
        const struct site *new = next < after->sites.count ? &after->sites.items[next] : NULL;
        bool is_gone =
            !new || !same_text(scan_string(after, new->text), scan_string(before, old->text));
        if (old->recipe && !recipe && is_gone &&
            after->sites.count - next < before->sites.count - i)
            continue;

        next = next_that_counts(after, next + 1);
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
