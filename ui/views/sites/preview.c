/* The source around the current site, with its exact span marked and its swap beneath it. */
#include "sites.h"

#include "base/text.h"
#include "core/results/precise.h"
#include "rewrite/diff.h"
#include "rewrite/highlight.h"
#include "ui/text/gain.h"
#include "ui/views/code.h"

enum {
    GUTTER_WIDTH = 7,
    MOST_WRAPS = 3,
    ROOM_FOR_GAIN = 12,
    LONGEST_SWAP = 1 << 14, /* bytes */
};

struct preview {
    const struct document *document;
    const struct site *site;
    uint32_t first_line;
    uint32_t last_line;
    uint32_t indent;    /* bytes of shared indentation that are left out, to save width */
    struct buffer swap; /* what those lines become, if they change */
};

/* The site's own lines wrap, and others are cut. Returns the rows used. */
static int draw_line(struct area area, int row, const char *gutter, enum role role,
                     struct code code, bool wraps)
{
    struct area margin = take_left(&area, GUTTER_WIDTH);
    int width = MAX(area.width, 1);
    int rows = wraps ? MIN(MOST_WRAPS,
                           (text_width(code.text, MIN(code.length, LONGEST_SWAP)) - 1) / width + 1)
                     : 1;
    struct pen pen = pen_at(margin, row);

    pen_text(&pen, role == ROLE_TEXT ? ROLE_DIM : role, gutter);
    for (int i = 0; i < rows; i++) {
        pen = pen_at(area, row + i);
        pen.skipped = i * width;
        draw_code(&pen, code);
        pen.overflowed &= i == rows - 1;
        pen_finish(&pen);
    }
    return rows;
}

static size_t shared_indent(const struct preview *preview, const char *text)
{
    return MIN(strspn(text, " "), preview->indent);
}

static int draw_source_line(const struct preview *preview, struct area area, int row, uint32_t line)
{
    const struct document *document = preview->document;
    const char *source = buffer_text(&document->source);
    uint32_t start = line_start(document, line);
    bool is_sites = line >= preview->first_line && line <= preview->last_line;
    bool is_replaced = is_sites && preview->swap.length;

    start += (uint32_t)shared_indent(preview, source + start);
    struct code code = {source + start, line_end(document, line) - start,
                        document->tokens ? document->tokens + start : NULL, NULL};
    uint8_t *marks = is_sites ? allocate(code.length, 1) : NULL;

    for (size_t i = strspn(code.text, " \t"); marks && i < code.length; i++)
        marks[i] = start + i >= preview->site->start && start + i < preview->site->end ? ROLE_SITE
                                                                                       : ROLE_TEXT;
    code.marks = marks;

    enum role role = is_replaced ? ROLE_REMOVED : is_sites ? ROLE_TITLE : ROLE_TEXT;
    const char *gutter = frame_text("%c%5u", is_replaced ? '-' : is_sites ? '>' : ' ', line);
    int rows = draw_line(area, row, gutter, role, code, is_sites);

    free(marks);
    return rows;
}

static int draw_swap(const struct preview *preview, struct area area, int first_row)
{
    const struct document *document = preview->document;
    const char *text = buffer_text(&preview->swap);
    uint32_t start = line_start(document, preview->first_line);
    uint8_t *tokens = highlight(&preview->swap);
    uint8_t *marks = allocate(preview->swap.length, 1);
    int row = first_row;

    diff_words(marks, ROLE_ADDED, text, preview->swap.length, document->source.data + start,
               line_end(document, preview->last_line) - start);

    for (size_t at = 0; at < preview->swap.length && row < area.height;) {
        at += shared_indent(preview, text + at);
        size_t length = strcspn(text + at, "\r\n");

        row += draw_line(area, row, "+", ROLE_ADDED,
                         (struct code){text + at, length, tokens + at, marks + at}, true);
        at += length + (starts_with(text + at + length, "\r\n") ? 2 : 1);
    }

    free(marks);
    free(tokens);
    return row - first_row;
}

static void find_swap(struct preview *preview, const struct selection *selection,
                      const struct source_file *file)
{
    const struct document *document = preview->document;
    uint32_t start = line_start(document, preview->first_line);
    uint32_t end = line_end(document, preview->last_line);

    if (!document->module || end - start > LONGEST_SWAP)
        return;

    struct file_choice wanted;

    choose_for_file(&wanted, selection, file);
    module_preview(&preview->swap, document->module, &wanted.choice, start, end);
    if (preview->swap.length == end - start &&
        memcmp(preview->swap.data, document->source.data + start, end - start) == 0)
        buffer_free(&preview->swap);
    file_choice_free(&wanted);
}

/* Stays put while the site is well in view, so that a move repaints little. */
static uint32_t choose_top(struct sites_state *sites, const struct source_file *file,
                           const struct preview *preview, int height)
{
    uint32_t span = preview->last_line - preview->first_line + 1;
    uint32_t needed = preview->swap.length ? 2 * span + 2 : span + 1;
    uint32_t spare = (uint32_t)height - MIN((uint32_t)height, needed);
    uint32_t top = sites->preview_top;
    bool has_grown = height > 3 * sites->preview_height / 2;

    if (sites->previewed != file || has_grown ||
        preview->first_line < top + (spare > 1 && top > 1) || preview->first_line > top + spare)
        top = preview->first_line - MIN(preview->first_line - 1, (spare + 2) / 3);

    sites->previewed = file;
    sites->preview_top = top;
    sites->preview_height = height;
    return top;
}

static uint32_t least_indent(const struct document *document, uint32_t top, int height)
{
    uint32_t least = UINT32_MAX;

    for (uint32_t line = top; line < top + (uint32_t)height && line <= document_lines(document);
         line++) {
        uint32_t start = line_start(document, line);
        uint32_t indent = (uint32_t)strspn(document->source.data + start, " ");

        least = start + indent < line_end(document, line) ? MIN(least, indent) : least;
    }
    return least;
}

static void draw_source(const struct pane *pane, struct area area, struct site_ref ref)
{
    struct preview preview = {.document = document_of_file(pane->session->documents, ref.file),
                              .site = ref.site};

    if (!preview.document) {
        const char *advice =
            frame_text(" Press %s for that.", key_of(pane->session, ACTION_RESCAN));

        take_left(&area, 1);
        draw_wrapped(
            area, ROLE_WARNING,
            frame_text("%s%s", last_error(), last_error_kind() == ERROR_STALE ? advice : ""), 0);
        return;
    }

    preview.first_line = ref.site->line;
    preview.last_line = line_holding(preview.document, ref.site->end - 1);
    find_swap(&preview, &pane->session->selection, ref.file);

    uint32_t line = choose_top(pane->state, ref.file, &preview, area.height);
    preview.indent = least_indent(preview.document, line, area.height);

    for (int row = 0; row < area.height && line <= document_lines(preview.document); line++) {
        row += draw_source_line(&preview, area, row, line);
        if (line == preview.last_line && preview.swap.length)
            row += draw_swap(&preview, area, row);
    }
    buffer_free(&preview.swap);
}

static bool has_rules(const struct session *session, size_t site)
{
    const struct plan *plan = session->plan;
    bool has_some = false;

    if (session->model.trace)
        each_item (layer, &session->model.trace->sites[site].layers)
            has_some |=
                !same_text(plan_layer_recipe(plan, site, layer->path), plan_recipe_of(plan, site));
    each_item (rule, &plan->rules)
        has_some |= rule->site == site;
    return has_some;
}

static void describe_site(struct buffer *out, const struct session *session, size_t site)
{
    struct site_ref ref = workspace_site(session->workspace, site);
    enum obstacle obstacle = site_obstacle(ref, session->plan->style);
    const char *recipe = plan_recipe_of(session->plan, site);
    uint64_t calls = trace_calls(session->model.trace, site);

    if (obstacle) {
        buffer_format(out, "Blocked: %s.", obstacle_reasons[obstacle]);
        return;
    }

    buffer_format(out, recipe ? "On, in %s" : "Off", recipe);
    if (recipe && has_rules(session, site))
        buffer_add_text(out, ", with rules");
    buffer_add_text(out, site_written_recipe(ref) ? "; the file has a swap here." : ".");

    enum precise precise = site_precise(session->workspace, session->model.trace, site);
    if (objection_to(session, site, NULL))
        buffer_format(out, " An engine could not run it: %s.", objection_to(session, site, NULL));
    else if (precise)
        buffer_format(out, " Keep it precise: %s.", precise_reasons[precise]);
    else if (ref.site->kind == KIND_FUSION)
        buffer_format(out, " Here %s.", site_reason(ref, session->plan->style));
    else if (calls)
        buffer_format(out, " %llu call%s on %s", (unsigned long long)calls, plural(calls),
                      session->model.trace->sites[site].operands);
    else if (site_status(ref) == STATUS_UNLIKELY)
        buffer_add_text(out, " Unlikely: the source shows numbers, text or lists.");
    else if (session->model.trace)
        buffer_add_text(out, " Idle: it never ran on floating tensors.");
}

/* Set into the pane's bottom rule where they fit, and under it where they do not. */
static void draw_details(struct area *area, const char *text)
{
    bool fits = width_of(text) + 4 <= area->width;
    struct area details = take_bottom(area, fits ? 1 : 3);
    struct pen pen = pen_at(take_top(&details, 1), 0);

    pen_text(&pen, ROLE_BORDER, glyph(GLYPH_ACROSS));
    if (fits)
        pen_format(&pen, ROLE_TEXT, " %s ", text);
    pen_fill(&pen, ROLE_BORDER, glyph(GLYPH_ACROSS), pen.end);

    take_left(&details, 1);
    draw_wrapped(details, ROLE_TEXT, text, 0);
}

/* What a site alone is predicted to gain. Takes its rows from the bottom of the area. */
static void draw_gain(const struct session *session, struct area *area, size_t site)
{
    struct buffer text = {0};

    if (trace_share(session->model.trace, site) == 0 || area->height < ROOM_FOR_GAIN)
        return;

    describe_site_gain(&text, session->plan, session->model.trace, site, chosen_gpu(session));
    struct area rows = take_bottom(area, !text.length ? 0 : (int)text.length < area->width ? 1 : 2);
    take_left(&rows, 1);
    draw_wrapped(rows, ROLE_DIM, buffer_text(&text), 0);
    buffer_free(&text);
}

void draw_preview(const struct pane *pane, struct area area, const struct row *row)
{
    const struct sites_state *sites = pane->state;
    size_t site = sites->rows.shown.items[row->first];
    struct site_ref ref = row_site(&sites->rows, pane->session->workspace, row);
    struct buffer text = {0};

    draw_rule(take_top(&area, 1), frame_text("%s:%u", ref.file->path, ref.site->line),
              site_scope(ref));
    if (row->type == ROW_SITE) {
        describe_site(&text, pane->session, site);
        draw_gain(pane->session, &area, site);
    } else {
        buffer_format(&text, "A group of %u site%s; the first is shown. Enter %s it.",
                      row->end - row->first, plural(row->end - row->first),
                      row->is_folded ? "unfolds" : "folds");
    }
    draw_details(&area, buffer_text(&text));
    draw_source(pane, area, ref);
    buffer_free(&text);
}
