/* The diff: moving through the patch, searching it, and pointing at its sites. */
#include "diff.h"

#include <strings.h>

enum {
    SHIFT_STEP = 16
};

/* The line that stands where `old` stood in the patch before. */
static size_t find_again(const diff_line_list *lines, const struct diff_line *old)
{
    const struct source_file *file = old->change->file;

    for (size_t i = 0; i < lines->count; i++) {
        const struct diff_line *line = &lines->items[i];

        if (strcmp(line->change->file->path, file->path) > 0 ||
            (line->change->file == file && line->old_line >= old->old_line &&
             (line->type >= LINE_CONTEXT || line->type == old->type)))
            return i;
    }
    return lines->count;
}

static const struct diff_line *current_line(const struct diff_state *diff)
{
    return diff->cursor.at < diff->lines.count ? &diff->lines.items[diff->cursor.at] : NULL;
}

static void take_new_patch(struct diff_state *diff, const struct patch *patch)
{
    bool had_lines = current_line(diff);
    struct diff_line old = had_lines ? *current_line(diff) : (struct diff_line){0};

    diff_lines_build(&diff->lines, patch);
    diff->cursor.at =
        had_lines ? MIN(find_again(&diff->lines, &old), MAX(diff->lines.count, 1) - 1) : 0;
}

static void hear(const struct pane *pane, enum news news)
{
    struct diff_state *diff = pane->state;

    if (news == NEWS_PATCH)
        take_new_patch(diff, &pane->session->diff.patch);
    if (news == NEWS_CLOSING) {
        free(diff->lines.items);
        *diff = (struct diff_state){.search = diff->search};
    }
}

static struct effect update(const struct pane *pane)
{
    const struct shown_patch *shown = &pane->session->diff;
    bool is_current = shown->is_built && shown->generation == pane->session->plan->generation;

    return (struct effect){.kind = is_current ? EFFECT_NONE : EFFECT_PATCH};
}

const char *diff_find(const struct diff_state *diff, const struct diff_line *line, size_t from)
{
    size_t length = diff->search ? strlen(diff->search) : 0;

    for (size_t at = from; length && at + length <= line->length; at++)
        if (strncasecmp(line->text + at, diff->search, length) == 0)
            return line->text + at;
    return NULL;
}

static struct effect find_match(struct diff_state *diff, int direction)
{
    size_t count = diff->lines.count;

    for (size_t step = 1; step <= count; step++) {
        size_t at = (diff->cursor.at + (direction > 0 ? step : count - step)) % count;
        const struct diff_line *line = &diff->lines.items[at];
        const char *match = diff_find(diff, line, 0);

        if (match) {
            int column = text_width(line->text, (size_t)(match - line->text));

            diff->cursor.at = at;
            diff->shift =
                column + SHIFT_STEP * 2 > diff->cursor.area.width ? MAX(0, column - SHIFT_STEP) : 0;
            return no_effect();
        }
    }
    return diff->search ? saying(ROLE_WARNING, "The patch has no '%s'.", diff->search)
                        : no_effect();
}

static void jump(struct diff_state *diff, enum diff_line_type type, int direction)
{
    for (size_t at = diff->cursor.at + (size_t)direction; at < diff->lines.count;
         at += (size_t)direction) {
        if (diff->lines.items[at].type == type) {
            diff->cursor.at = diff->cursor.top = at;
            return;
        }
    }
}

/* The last old line that a line of the diff stands for: its own, or its hunk's or its file's. */
static uint32_t last_line_meant(const struct diff_state *diff, const struct diff_line *line)
{
    const struct diff_line *end = diff->lines.items + diff->lines.count;
    uint32_t last = line->old_line;

    for (const struct diff_line *next = line + 1;
         line->type < LINE_CONTEXT && next < end && next->type > line->type; next++)
        last = MAX(last, next->old_line);
    return last;
}

/* The sites of the changes there; or on a line without changes, those that begin on it. */
static void point(const struct pane *pane, struct target *out)
{
    const struct diff_line *line = current_line(pane->state);

    if (!line)
        return;

    const struct source_file *file = line->change->file;
    const struct document *before = document_of_bytes(
        pane->session->documents, &line->change->before, line->change->before_hash);
    bool is_new_line = line->type == LINE_ADDED && !line->partner;
    uint32_t last = last_line_meant(pane->state, line);

    out->file = file;
    out->line = MAX(line->old_line, 1);
    out->is_changes = line->type != LINE_CONTEXT;

    for (size_t i = 0; !is_new_line && i < file->scan.sites.count; i++) {
        struct site_ref ref = {file, &file->scan.sites.items[i]};
        uint32_t site = (uint32_t)(file->first_site + i);
        bool is_offered =
            site_status(ref) == STATUS_LIKELY || plan_is_on(pane->session->plan, site);

        if (ref.site->line <= last && ref.site->end > line_start(before, line->old_line) &&
            (out->is_changes || (ref.site->line == line->old_line && is_offered)))
            list_push(&out->sites, site);
    }
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct diff_state *diff = pane->state;

    switch (current_line(diff) ? action : ACTION_NONE) {
    case ACTION_LEFT:
    case ACTION_RIGHT:
        diff->shift = MAX(0, diff->shift + (action == ACTION_LEFT ? -SHIFT_STEP : SHIFT_STEP));
        return no_effect();
    case ACTION_NEXT:
    case ACTION_PREVIOUS:
        jump(diff, LINE_HUNK, action == ACTION_NEXT ? 1 : -1);
        return no_effect();
    case ACTION_NEXT_FILE:
    case ACTION_PREVIOUS_FILE:
        jump(diff, LINE_FILE, action == ACTION_NEXT_FILE ? 1 : -1);
        return no_effect();
    case ACTION_SEARCH:
        replace_text(&diff->search, *argument ? copy_text(argument) : NULL);
        return find_match(diff, 1);
    case ACTION_NEXT_MATCH:
    case ACTION_PREVIOUS_MATCH:
        return find_match(diff, action == ACTION_NEXT_MATCH ? 1 : -1);
    default:
        return handled_if(cursor_move(&diff->cursor, action, diff->lines.count));
    }
}

static struct effect click(const struct pane *pane, int y, int x)
{
    struct diff_state *diff = pane->state;

    return handled_if(cursor_click(&diff->cursor, y, x, diff->lines.count));
}

static void release(const struct pane *pane)
{
    struct diff_state *diff = pane->state;

    free(diff->lines.items);
    free(diff->search);
}

const struct view diff_view = {
    .title = "Code",
    .is_overlay = true,
    .state_size = sizeof(struct diff_state),
    .needs_code = true,
    .offers = {.groups = GROUPS_OF_WORK,
               .bar = {{ACTION_TOGGLE, "toggle"},
                       {ACTION_RUN, "run"},
                       {ACTION_SAVE, "save patch"},
                       {ACTION_NEXT, "hunk"},
                       {ACTION_NEXT_FILE, "file"},
                       {ACTION_SEARCH, "search"},
                       {ACTION_BACK, "back"}},
               .others = {ACTION_LEFT, ACTION_RIGHT, ACTION_PREVIOUS, ACTION_PREVIOUS_FILE,
                          ACTION_NEXT_MATCH, ACTION_PREVIOUS_MATCH, ACTION_EDIT}},
    .draw = draw_diff,
    .act = act,
    .click = click,
    .point = point,
    .update = update,
    .hear = hear,
    .release = release,
};
