/* The diff's lines, in syntax colours and with the changed words marked. */
#include "diff.h"

#include "rewrite/diff.h"
#include "ui/text/describe.h"
#include "ui/views/code.h"

enum {
    GUTTER_WIDTH = 9
};

static const uint8_t *find_tokens(const struct pane *pane, const struct diff_line *line)
{
    const struct change *change = line->change;
    bool is_new = line->type == LINE_ADDED;
    const struct document *document =
        is_new ? document_of_bytes(pane->session->documents, &change->after, change->after_hash)
               : document_of_bytes(pane->session->documents, &change->before, change->before_hash);
    uint32_t start = line_start(document, is_new ? line->new_line : line->old_line);

    return document->tokens && start + line->length <= document->source.length
               ? document->tokens + start
               : NULL;
}

static uint8_t *find_marks(const struct diff_state *diff, const struct diff_line *line)
{
    uint8_t *marks = allocate(line->length, 1);
    const struct diff_line *partner = line + line->partner;

    if (line->partner)
        diff_words(marks, line->type == LINE_ADDED ? ROLE_ADDED_WORD : ROLE_REMOVED_WORD,
                   line->text, line->length, partner->text, partner->length);

    for (const char *match = diff_find(diff, line, 0); match;
         match = diff_find(diff, line, (size_t)(match - line->text) + 1))
        memset(marks + (match - line->text), ROLE_MATCH, strlen(diff->search));
    return marks;
}

static void draw_line(const struct pane *pane, struct area area, size_t index)
{
    static const enum role roles[] = {[LINE_FILE] = ROLE_FILE,
                                      [LINE_HUNK] = ROLE_HUNK,
                                      [LINE_CONTEXT] = ROLE_TEXT,
                                      [LINE_REMOVED] = ROLE_REMOVED,
                                      [LINE_ADDED] = ROLE_ADDED};
    const struct diff_state *diff = pane->state;
    const struct diff_line *line = &diff->lines.items[index];
    bool is_code = line->type >= LINE_CONTEXT;
    bool is_current = index == diff->cursor.at;
    int row = (int)(index - diff->cursor.top);
    struct pen gutter = pen_at(take_left(&area, is_code ? GUTTER_WIDTH : 2), row);
    struct pen pen = pen_at(area, row);

    gutter.under = is_current ? ROLE_CURSOR : ROLE_TEXT;
    pen_text(&gutter, ROLE_TEXT, is_current ? ">" : " ");
    if (is_code) {
        /* The numbers are those of the file as it is, like the sites', so new lines have none. */
        pen_format(&gutter, ROLE_DIM, "%5.0u ", line->type == LINE_ADDED ? 0 : line->old_line);
        gutter.under = roles[line->type];
        pen_text(&gutter, ROLE_TEXT,
                 line->type == LINE_ADDED     ? "+"
                 : line->type == LINE_REMOVED ? "-"
                                              : " ");
    }
    pen_finish(&gutter);

    uint8_t *marks = find_marks(diff, line);
    pen.under = roles[line->type];
    pen.skipped = is_code ? diff->shift : 0;
    draw_code(&pen, (struct code){line->text, line->length,
                                  is_code ? find_tokens(pane, line) : NULL, marks});
    pen_finish(&pen);
    free(marks);
}

static void draw_emptiness(const struct session *session, struct area area)
{
    if (session->diff.error) {
        take_top(&area, 1);
        take_left(&area, 2);
        draw_wrapped(area, ROLE_ERROR, session->diff.error, 0);
    } else if (session->is_busy[TASK_DIFF] || !session->diff.is_built) {
        draw_advice(area, NULL, "Making the patch...");
    } else if (plan_count(session->plan)) {
        draw_advice(
            area, NULL,
            "The patch is empty: the sites that are on are swapped in the files already, or "
            "this style cannot swap them.");
    } else {
        draw_advice(area, NULL,
                    "The patch is empty. Go back to the sites with %s, and switch some on with %s.",
                    key_of(session, ACTION_BACK), key_of(session, ACTION_TOGGLE));
    }
}

static void draw_styles(const struct session *session, struct area *area)
{
    static const char *const helps[] = {
        [STYLE_FP8SWAP] = "swaps each site in the source",
        [STYLE_APPLY] = "a few lines and a plan; off unless FP8SWAP_PLAN is set",
        [STYLE_MPEMU] = "as Neural Coder wrote it, for Intel's mpemu",
        [TORCHAO_STYLE] = "a configuration for torchao, in place of a patch",
    };

    draw_rule(take_top(area, 1), "Style", "up and down choose");
    for (int i = 0; i < session->styles.count; i++) {
        struct pen pen = pen_at(take_top(area, 1), 0);
        bool is_chosen = i == session->styles.chosen;

        pen.under = is_chosen ? ROLE_CURSOR : ROLE_TEXT;
        pen_format(&pen, ROLE_KEY, "%c%-9s", is_chosen ? '>' : ' ',
                   i == TORCHAO_STYLE ? "torchao" : style_names[i]);
        pen_text(&pen, ROLE_TEXT, helps[i]);
        pen_finish(&pen);
    }
}

void draw_diff(const struct pane *pane, struct area area)
{
    if (pane->session->styles.count)
        draw_styles(pane->session, &area);

    struct diff_state *diff = pane->state;
    struct area heading = take_top(&area, 1);
    struct buffer summary = {0};

    cursor_show(&diff->cursor, area, diff->lines.count);
    if (!diff->lines.count) {
        draw_rule(heading, "Patch", "");
        draw_emptiness(pane->session, area);
        return;
    }

    describe_patch(&summary, &pane->session->diff.patch);
    if (diff->shift)
        buffer_format(&summary, ", from column %d", diff->shift + 1);
    draw_rule(heading, diff->lines.items[diff->cursor.at].change->file->path,
              buffer_text(&summary));
    buffer_free(&summary);

    for (size_t i = diff->cursor.top;
         i < MIN(diff->lines.count, diff->cursor.top + (size_t)area.height); i++)
        draw_line(pane, area, i);
}
