/* Turns shapes into the sites that callers see: position, scope, text, status and reason. */
#include "summary.h"

#include "analysis/constants.h"
#include "analysis/expressions.h"
#include "analysis/wrappers.h"
#include "base/text.h"
#include "edit/styles.h"

enum {
    DEEPEST_SITE = 100, /* Python's parser allows 200 brackets, and operands bring their own */
    HEADER_BYTES = 2048,
};

/* A place in the source that moves a little from one site to the next. */
struct position {
    uint32_t offset;
    uint32_t line;
    uint32_t column;
};

struct numbered_scope {
    uint32_t name; /* an offset into the scan's strings */
    uint32_t counts[KIND_COUNT];
};

struct summary {
    struct module *module;
    struct position position;
    struct placement placement;
    struct splices plain; /* the edits that would take every swap out */
    struct table scope_names;
    LIST(struct numbered_scope) scopes;
    uint32_t *rule_offsets; /* for each constant */
    bool is_utf8;
};

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static void move_to(struct summary *summary, uint32_t offset)
{
    const char *source = buffer_text(&summary->module->file);
    struct position *at = &summary->position;

    if (offset < at->offset) {
        for (; at->offset > offset; at->offset--)
            at->line -= ends_line(source + at->offset - 1);
        while (at->offset > 0 && !ends_line(source + at->offset - 1))
            at->offset--;
        at->column = 1;
    }
    if (at->offset == 0)
        at->offset = (uint32_t)mark_length(source);

    for (; at->offset < offset; at->offset++) {
        at->column += !summary->is_utf8 || !utf8_continues(source[at->offset]);
        if (ends_line(source + at->offset)) {
            at->line++;
            at->column = 1;
        }
    }
}

static uint32_t add_string(struct scan *scan, const char *bytes, size_t length)
{
    uint32_t offset = (uint32_t)scan->strings.length;

    utf8_add_repaired(&scan->strings, bytes, length);
    buffer_add_byte(&scan->strings, '\0');
    return offset;
}

/* Scopes of one name, such as a property's getter and setter, are numbered together. */
static struct numbered_scope *find_scope(struct summary *summary, uint32_t scope)
{
    struct module *module = summary->module;
    char *path = copy_text("");

    for (; scope; scope = module->scopes.items[scope].parent) {
        const struct scope *around = &module->scopes.items[scope];

        if (around->type == SCOPE_CLASS || around->type == SCOPE_FUNCTION)
            replace_text(&path, format_text("%s%s%s", name_of(module, around->node + 1),
                                            *path ? "." : "", path));
    }

    uint32_t number = table_add(&summary->scope_names, path, strlen(path));
    if (number == summary->scopes.count)
        list_push(&summary->scopes,
                  (struct numbered_scope){.name = add_string(&module->scan, path, strlen(path))});
    free(path);
    return &summary->scopes.items[number];
}

static uint32_t add_cut_text(struct summary *summary, struct buffer *text)
{
    if (text->length > SITE_TEXT_LIMIT) {
        size_t cut = SITE_TEXT_LIMIT - strlen("...");

        while (cut > 0 && utf8_continues(text->data[cut]))
            cut--;
        buffer_truncate(text, cut);
        buffer_add_text(text, "...");
    }

    uint32_t offset = add_string(&summary->module->scan, buffer_text(text), text->length);
    buffer_free(text);
    return offset;
}

static uint32_t add_site_text(struct summary *summary, const struct node *node)
{
    struct buffer text = {0};

    splices_apply(&text, &summary->plain, node->start, node->end, SITE_TEXT_LIMIT + 1);
    return add_cut_text(summary, &text);
}

/* It runs from its statement to its last member, and its text is its members'. */
static void describe_fusion(struct site *site, struct summary *summary, const struct fusion *fusion)
{
    struct module *module = summary->module;
    struct buffer members = {0};
    struct buffer text = {0};

    for (size_t i = 0; i < fusion->member_count; i++) {
        const struct node *node = node_at(&module->tree, fusion->members[i].node);
        struct buffer member = {0};

        splices_apply(&member, &summary->plain, node->start, node->end, SITE_TEXT_LIMIT);
        buffer_add_text(&members, i ? "\n" : "");
        add_on_one_line(&members, buffer_text(&member));
        buffer_format(&text, "%s%s", i ? "; " : "", buffer_text(&member));
        site->end = offset_in_file(module, node->end, true);
        buffer_free(&member);
    }

    site->pattern = (uint8_t)fusion->pattern;
    site->text = add_cut_text(summary, &text);
    site->members = add_string(&module->scan, members.data, members.length);
    if (fusion->written)
        site->recipe = add_string(&module->scan, fusion->written, strlen(fusion->written));
    buffer_free(&members);
}

static bool can_be_arguments(const struct tree *tree, const struct shape *shape)
{
    enum node_type right = type_of(tree, shape->right);

    return type_of(tree, shape->left) == NODE_IDENTIFIER && right >= NODE_IDENTIFIER &&
           right != NODE_BARE_TUPLE && right != NODE_YIELD;
}

static enum obstacle find_obstacle(const struct module *module, const struct shape *shape)
{
    const struct fact *fact = &module->facts[shape->node];
    unsigned both_quotes = IN_DOUBLE_QUOTES | IN_SINGLE_QUOTES;

    if (fact->context & IN_ERROR)
        return OBSTACLE_SYNTAX;

    /* A swap that is there already can always be taken out. */
    if (shape->swap)
        return OBSTACLE_NONE;

    if (fact->context & IN_COMPILED)
        return OBSTACLE_COMPILED;
    if (fact->context & IN_ANNOTATION)
        return OBSTACLE_ANNOTATION;
    if (fact->context & IN_ECHO)
        return OBSTACLE_ECHOED;
    if ((fact->context & both_quotes) == both_quotes)
        return OBSTACLE_QUOTES;
    if (fact->depth >= DEEPEST_SITE)
        return OBSTACLE_DEPTH;
    if (shape->form == FORM_AUGMENTED && !can_be_arguments(&module->tree, shape))
        return OBSTACLE_STATEMENT;
    return OBSTACLE_NONE;
}

/* The sites of one constant share one copy of its rules. */
static uint32_t add_rules(struct summary *summary, const struct constant *constant)
{
    if (!constant)
        return 0;

    uint32_t *offset = &summary->rule_offsets[constant - summary->module->constants.items];
    if (!*offset)
        *offset = scan_add_rules(&summary->module->scan, &constant->rules);
    return *offset;
}

/* A base class is listed under the class that it is the base of. */
static uint32_t scope_of(const struct module *module, const struct shape *shape)
{
    const struct tree *tree = &module->tree;
    node_id id =
        shape->form == FORM_BASE ? last_child(tree, user_of(tree, shape->node)) : shape->node;

    return module->facts[id].scope;
}

static bool is_eager(const struct module *module, const struct shape *shape)
{
    uint32_t scope = module->facts[shape->node].scope;

    while (scope && module->scopes.items[scope].type != SCOPE_FUNCTION)
        scope = module->scopes.items[scope].parent;
    return !scope && shape->form != FORM_BASE;
}

static void add_site(struct summary *summary, const struct shape *shape)
{
    struct module *module = summary->module;
    const struct node *node = node_at(&module->tree, shape->node);
    struct numbered_scope *scope = find_scope(summary, scope_of(module, shape));
    enum obstacle obstacle = find_obstacle(module, shape);
    bool is_fusion = shape->form == FORM_FUSION;

    move_to(summary, offset_in_file(module, node->start, !is_fusion));
    struct site site = {
        .start = summary->position.offset,
        .end = offset_in_file(module, node->end, false),
        .line = summary->position.line,
        .column = summary->position.column,
        .ordinal = shape->is_newer ? 0 : scope->counts[shape->kind]++,
        .scope = scope->name,
        .text = is_fusion ? 0 : add_site_text(summary, node),
        .kind = (uint8_t)shape->kind,
        .status = shape->is_likely ? STATUS_LIKELY : STATUS_UNLIKELY,
        .obstacle = (uint8_t)obstacle,
        .mpemu_obstacle = (uint8_t)place_wrapper(&summary->placement, module, shape),
        .precise = (uint8_t)shape->precise,
        .is_layer = shape->is_layer,
        .is_eager = is_eager(module, shape),
    };

    if (is_fusion)
        describe_fusion(&site, summary, &module->fusions.items[shape->fusion]);
    if (obstacle)
        site.status = STATUS_BLOCKED;
    if (shape->swap) {
        char *recipe = read_recipe(module, swap_recipe(&module->tree, shape->swap));

        site.recipe = recipe ? add_string(&module->scan, recipe, strlen(recipe)) : 0;
        free(recipe);
    }
    site.rules = add_rules(summary, constant_of_site(module, shape));
    list_push(&module->scan.sites, site);
}

static void number_newer_sites(struct summary *summary)
{
    struct module *module = summary->module;

    for (size_t i = 0; i < module->shapes.count; i++) {
        const struct shape *shape = &module->shapes.items[i];

        if (shape->is_newer)
            module->scan.sites.items[i].ordinal =
                find_scope(summary, scope_of(module, shape))->counts[shape->kind]++;
    }
}

static void add_installed(struct scan *scan, const struct constant *install)
{
    struct written_installed entry = {.rules = scan_add_rules(scan, &install->rules)};

    entry.recipe = add_string(scan, install->recipe, strlen(install->recipe));
    each_item (site, &install->sites) {
        entry.id = add_string(scan, site->id, strlen(site->id));
        entry.text = add_string(scan, site->text, strlen(site->text));
        entry.repeat = site->repeat;
        list_push(&scan->installed, entry);
    }
}

static bool says_generated(const struct tree *tree)
{
    static const char *const phrases[] = {"automatically generated", "auto-generated",
                                          "autogenerated", "@generated", "do not edit"};
    node_id first = first_child(tree, ROOT);
    uint32_t end = first ? node_at(tree, first)->start : tree->length;
    char *header = copy_bytes(tree->source, MIN(end, HEADER_BYTES));
    bool found = false;

    for (size_t i = 0; i < COUNT(phrases); i++)
        found |= strcasestr(header, phrases[i]) != NULL;
    free(header);
    return found;
}

void summarise(struct module *module)
{
    const struct tree *tree = &module->tree;
    struct summary summary = {.module = module,
                              .position = {0, 1, 1},
                              .plain = {.tree = tree},
                              .is_utf8 = utf8_is_valid(tree->source, tree->length)};

    summary.rule_offsets = allocate(module->constants.count, sizeof *summary.rule_offsets);
    add_string(&module->scan, "", 0);
    each_item (shape, &module->shapes)
        if (shape->swap)
            plan_revert(&summary.plain, module, shape);
    splices_sort(&summary.plain);

    each_item (shape, &module->shapes)
        add_site(&summary, shape);
    number_newer_sites(&summary);
    each_item (install, &module->installs)
        add_installed(&module->scan, install);

    if (tree->error_count) {
        move_to(&summary, offset_in_file(module, tree->first_error, true));
        module->scan.error_line = summary.position.line;
    }
    module->scan.generated = says_generated(tree);
    module->scan.applies_plan = applies_plan(module);
    module->scan.wrapper_count = count_wrappers(module);

    splices_free(&summary.plain);
    table_free(&summary.scope_names);
    free(summary.scopes.items);
    free(summary.placement.hosts.items);
    free(summary.rule_offsets);
}
