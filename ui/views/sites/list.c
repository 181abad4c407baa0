/* Code's layout and its list. */
#include "sites.h"

#include "base/text.h"
#include "core/results/precise.h"
#include "ui/text/describe.h"

#include <math.h>

enum {
    SIDE_BY_SIDE_WIDTH = 110,
    STACKED_WIDTH = 50,
    STACKED_HEIGHT = 14,
    WIDEST_LIST = 76,
    SHARE_WIDTH = 6,
    HARM_WIDTH = 6,
};

struct tally {
    size_t on;
    size_t count;
    uint64_t calls;
    double share;
    double harm; /* their share of it, or NaN */
};

static struct tally count_sites(const struct pane *pane, const struct row *row)
{
    const struct sites_state *sites = pane->state;
    struct tally tally = {.harm = NAN};

    for (uint32_t i = row->first; i < row->end; i++) {
        uint32_t site = sites->rows.shown.items[i];

        tally.on += plan_is_on(pane->session->plan, site);
        tally.calls += trace_calls(pane->session->model.trace, site);
        tally.share += trace_share(pane->session->model.trace, site);
        tally.harm = add_shares(tally.harm, site_harm_share(&pane->session->harm, site));
    }
    tally.count = row->end - row->first;
    return tally;
}

/* After the cursor's mark, the indentation and a group's arrow. */
int box_column(const struct row *row)
{
    return row->type == ROW_SITE && row->depth == 0 ? 1 : 1 + row->depth + 2;
}

/* A group counts as on without its precise sites, as a toggle would then switch it off. */
static const char *group_box(const struct pane *pane, const struct row *row, struct tally tally)
{
    const struct sites_state *sites = pane->state;
    site_list members = {.items = sites->rows.shown.items + row->first, .count = tally.count};

    if (!tally.on)
        return "[ ] ";
    return tally.on == tally.count ||
                   plan_group_is_on(pane->session->plan, pane->session->model.trace, &members)
               ? "[x] "
               : "[-] ";
}

static void draw_group(struct pen *pen, const struct pane *pane, const struct row *row,
                       struct site_ref first, struct tally tally)
{
    const char *count = frame_text(" %zu/%zu", tally.on, tally.count);
    struct pen after = *pen;

    pen->end = MAX(pen->x, pen->end - (int)strlen(count));
    pen_format(pen, ROLE_DIM, "%s ", glyph(row->is_folded ? GLYPH_FOLDED : GLYPH_OPEN));
    pen_text(pen, tally.on ? ROLE_ON : ROLE_TEXT, group_box(pane, row, tally));
    pen_bytes(pen, row->type == ROW_SCOPE ? ROLE_TEXT : ROLE_FILE,
              row_label_source(row, first) + row->label_start, row->label_end - row->label_start);
    if (row->type == ROW_FILE && first.file->scan.generated)
        pen_text(pen, ROLE_DIM, " (generated)");
    pen_finish(pen);

    after.x = pen->end;
    pen_text(&after, ROLE_DIM, count);
}

/* Linear layers are all built alike, so only their name tells them apart: "down_proj". */
static const char *module_name(const struct session *session, size_t site)
{
    const char *shared = NULL;

    if (!session->model.trace)
        return NULL;

    each_item (layer, &session->model.trace->sites[site].layers) {
        const char *dot = strrchr(layer->path, '.');
        const char *name = dot ? dot + 1 : layer->path;

        if (!*name || (shared && !same_text(shared, name)))
            return NULL;
        shared = name;
    }
    return shared;
}

static void draw_site(struct pen *pen, const struct pane *pane, const struct row *row,
                      struct site_ref ref, bool is_on)
{
    const struct sites_state *sites = pane->state;
    size_t site = sites->rows.shown.items[row->first];
    const char *name = ref.site->kind == KIND_LINEAR ? module_name(pane->session, site) : NULL;
    bool is_blocked = site_obstacle(ref, pane->session->plan->style);
    bool is_faint = is_blocked || site_status(ref) == STATUS_UNLIKELY;
    struct buffer text = {0};

    pen_fill(pen, ROLE_TEXT, " ", pen->start + box_column(row));
    if (is_blocked)
        pen_text(pen, ROLE_WARNING, "[!] ");
    else
        pen_text(pen, is_on ? ROLE_ON : ROLE_TEXT, is_on ? "[x] " : "[ ] ");

    if (sites->rows.is_flat) {
        const char *place = frame_text("%s:%u", ref.file->path, ref.site->line);
        int width = (pen->end - pen->x) / 3;
        int end = pen->x + width + 1;

        pen_tail(pen, ROLE_DIM, place, width);
        pen_fill(pen, ROLE_TEXT, " ", end);
    } else {
        pen_format(pen, ROLE_DIM, "%3u ", ref.site->line);
    }

    add_on_one_line(&text, site_text(ref));
    pen_format(pen, is_faint ? ROLE_DIM : ROLE_TYPE, "%-6s%s", kind_names[ref.site->kind],
               site_status(ref) == STATUS_UNLIKELY ? "? " : " ");
    if (name)
        pen_format(pen, ROLE_FILE, "%s ", name);
    if (site_precise(pane->session->workspace, pane->session->model.trace, site))
        pen_text(pen, ROLE_WARNING, "precise ");
    if (objection_to(pane->session, site, NULL))
        pen_text(pen, ROLE_ERROR, "unservable ");
    pen_text(pen, is_faint ? ROLE_DIM : ROLE_TEXT, buffer_text(&text));
    pen_finish(pen);
    buffer_free(&text);
}

static void draw_share(struct pen *pen, struct tally tally)
{
    if (tally.share >= 0.005)
        pen_format(pen, ROLE_TEXT, "%4.0f%%", 100 * tally.share);
    else
        pen_format(pen, ROLE_DIM, "%5s", tally.share > 0 ? "<1%" : tally.calls ? "0%" : "idle");
    if (tally.harm >= 0.005)
        pen_format(pen, tally.harm > 2 * tally.share ? ROLE_WARNING : ROLE_TEXT, " %s%3.0f%%",
                   glyph_filled(tally.harm), 100 * tally.harm);
    else if (!isnan(tally.harm))
        pen_format(pen, ROLE_DIM, "%6s", tally.harm > 0 ? "<1%" : "0%");
    pen_finish(pen);
}

static void draw_row(const struct pane *pane, struct area area, size_t index)
{
    const struct sites_state *sites = pane->state;
    const struct row *row = &sites->rows.list.items[index];
    struct site_ref first = row_site(&sites->rows, pane->session->workspace, row);
    struct tally tally = count_sites(pane, row);
    struct pen pen = pen_at(area, (int)(index - sites->cursor.top));
    bool is_current = index == sites->cursor.at;
    bool is_in_range = sites->has_range && index >= MIN(sites->range_anchor, sites->cursor.at) &&
                       index <= MAX(sites->range_anchor, sites->cursor.at);

    pen.under = is_current ? ROLE_CURSOR : is_in_range ? ROLE_RANGE : ROLE_TEXT;
    struct pen share = pen;
    pen.end -= pane->session->model.trace
                   ? SHARE_WIDTH + (pane->session->harm.estimates ? HARM_WIDTH : 0)
                   : 1;
    share.x = pen.end;

    pen_text(&pen, ROLE_TEXT, is_current ? ">" : is_in_range ? "|" : " ");
    pen_fill(&pen, ROLE_TEXT, " ", pen.x + row->depth);
    if (row->type == ROW_SITE)
        draw_site(&pen, pane, row, first, tally.on);
    else
        draw_group(&pen, pane, row, first, tally);

    if (pane->session->model.trace)
        draw_share(&share, tally);
    else
        pen_finish(&share);
}

static void draw_heading(const struct pane *pane, struct area line)
{
    const struct sites_state *sites = pane->state;
    struct tally shown = count_sites(pane, &(struct row){.end = (uint32_t)sites->rows.shown.count});
    size_t hidden = plan_count(pane->session->plan) - shown.on;
    struct buffer title = {0};

    if (sites->is_reviewing)
        buffer_format(&title,
                      "Review %u of %zu: ", sites->rows.list.items[sites->cursor.at].first + 1,
                      shown.count);
    if (pane->session->filter_text)
        buffer_format(&title, "/%s: ", pane->session->filter_text);

    buffer_format(&title, "%zu of %zu on", shown.on, shown.count);
    if (hidden)
        buffer_format(&title, ", and %zu hidden", hidden);
    if (sites->rows.is_flat)
        buffer_format(&title, ", by %s", order_names[sites->rows.order]);

    draw_rule(line, buffer_text(&title),
              !pane->session->model.trace     ? ""
              : pane->session->harm.estimates ? "FLOPs  harm"
                                              : "FLOPs");
    buffer_free(&title);
}

static const char *explain_emptiness(const struct pane *pane)
{
    const struct workspace *workspace = pane->session->workspace;
    const char *open = key_of(pane->session, ACTION_START);
    const char *back = key_of(pane->session, ACTION_BACK);

    if (pane->session->is_busy[TASK_OPEN])
        return "Scanning...";
    if (!workspace->files.count)
        return frame_text("There are no Python files here. Press %s to open other code.", open);
    if (!workspace->site_count)
        return frame_text(
            "This code has no products, adds, linear layers or attention. Press %s to "
            "open other code.",
            open);
    if (!pane->session->filter_text)
        return "No site here is likely to see floating tensors. The filter status:any "
               "shows the others.";
    if (!filter_needs_trace(pane->session->filter) || pane->session->model.trace)
        return frame_text("No site matches the filter. Press %s to drop it.", back);
    if (pane->session->is_busy[TASK_MODEL])
        return "The sites that the model runs will be listed once it has run.";
    return frame_text("Nothing has run yet. Press %s first, or %s to drop the filter.",
                      key_of(pane->session, ACTION_RUN), back);
}

static void draw_list(const struct pane *pane, struct area area)
{
    struct sites_state *sites = pane->state;
    size_t count = sites->rows.list.count;

    draw_heading(pane, take_top(&area, 1));
    size_t end = cursor_show(&sites->cursor, area, count);
    for (size_t i = sites->cursor.top; i < end; i++)
        draw_row(pane, area, i);
    if (!count)
        draw_advice(area, NULL, "%s", explain_emptiness(pane));
}

void draw_sites(const struct pane *pane, struct area area)
{
    const struct sites_state *sites = pane->state;
    bool wants_preview = !sites->hides_preview && sites->rows.list.count;
    struct area list = area;

    if (wants_preview && area.width >= SIDE_BY_SIDE_WIDTH) {
        list = take_left(&area, MIN(area.width * 9 / 20, WIDEST_LIST));
        draw_border(take_left(&area, 1));
    } else if (wants_preview && area.width >= STACKED_WIDTH && area.height >= STACKED_HEIGHT) {
        list = take_top(&area, area.height * 11 / 20);
    } else {
        wants_preview = false;
    }

    draw_list(pane, list);
    if (wants_preview)
        draw_preview(pane, area, &sites->rows.list.items[sites->cursor.at]);
}
