/* Results: runs, searches and exports, the newest first, beside a page of the one under the cursor.
 */
#include "pages.h"

#include "base/text.h"
#include "ui/text/describe.h"

enum {
    MOST_PAGES = 4,
    SIDE_BY_SIDE_WIDTH = 150,
    LIST_WIDTH = 64,
};

/* With neither, it is the ranking that is under way. */
struct entry {
    const struct run_record *run;
    const struct kept_search *search;
};

struct results_state {
    LIST(struct entry) entries;
    struct cursor cursor;
    bool is_built;
    enum news goes_to; /* NEWS_RUNS or NEWS_RANKING: the cursor goes to the newest such entry */

    const struct view *pages[MOST_PAGES + 1];
    size_t page;
    struct pane shown; /* that page; its view is NULL while there is none */
    bool is_inside;    /* the keys go to the page */
    size_t marked;     /* the place of the run to compare with, plus 1; or 0 */
};

static const struct entry *current_entry(const struct results_state *state)
{
    return state->cursor.at < state->entries.count ? &state->entries.items[state->cursor.at] : NULL;
}

/* A tuning that is complete is listed as its run. */
static bool is_listed(const struct kept_search *search)
{
    return search->state == SEARCH_CUT_SHORT ||
           (search->state == SEARCH_COMPLETE && search->ranking);
}

static void list_entries(struct results_state *state, const struct session *session)
{
    const search_list *searches = &session->model.searches;
    size_t run = session->runs.count;
    size_t search = searches->count;

    state->entries.count = 0;
    if (session->model.ranking && !session->model.shown_search)
        list_push(&state->entries, (struct entry){0});

    while (run || search) {
        bool takes_run = !search || (run && strcmp(session->runs.items[run - 1].kept.time,
                                                   searches->items[search - 1].time) >= 0);

        if (takes_run)
            list_push(&state->entries, (struct entry){.run = &session->runs.items[--run]});
        else if (is_listed(&searches->items[--search]))
            list_push(&state->entries, (struct entry){.search = &searches->items[search]});
    }
}

static void list_pages(struct results_state *state, const struct session *session)
{
    const struct run_record *run = current_entry(state)->run;
    size_t count = 0;

    if (run && session->model.tuned_run == (size_t)(run - session->runs.items) + 1)
        state->pages[count++] = &frontier_page;
    if (run && run->kept.result && run->kept.result->training)
        state->pages[count++] = &curves_page;
    state->pages[count++] = run ? &metrics_page : &ranking_page;
    if (run && run->kept.result && run->kept.result->texts.count)
        state->pages[count++] = &texts_page;
    if (run && run->kept.result && json_array_size(run->kept.result->tokens))
        state->pages[count++] = &tokens_page;
    state->pages[count] = NULL;
}

static void show_page(const struct pane *pane, size_t page)
{
    struct results_state *state = pane->state;

    free(state->shown.state);
    state->shown = (struct pane){0};
    if (!current_entry(state))
        return;

    list_pages(state, pane->session);
    state->page = state->pages[page] ? page : 0;

    const struct view *view = state->pages[state->page];
    state->shown = (struct pane){view, pane->session, allocate(1, view->state_size),
                                 current_entry(state)->run};
    if (view->enter)
        view->enter(&state->shown, NULL);
}

static void follow_news(struct results_state *state, const struct session *session)
{
    for (size_t i = state->entries.count; i-- > 0;) {
        const struct entry *entry = &state->entries.items[i];
        long number = entry->search ? entry->search->number : 0;

        if (state->goes_to == NEWS_RUNS ? entry->run != NULL
                                        : !entry->run && number == session->model.shown_search)
            state->cursor.at = i;
    }

    /* A training run that has just failed opens on its curves, where Enter offers the cure. */
    const struct run_record *run = current_entry(state) ? current_entry(state)->run : NULL;
    state->is_inside =
        state->goes_to == NEWS_RANKING ||
        (run && run->is_recent && run->kept.result && blame_run(run->kept.result, NULL).fault);
}

static struct effect update(const struct pane *pane)
{
    const struct session *session = pane->session;
    struct results_state *state = pane->state;

    if (!state->is_built) {
        list_entries(state, session);
        follow_news(state, session);
        state->cursor.at = MIN(state->cursor.at, MAX(state->entries.count, 1) - 1);
        show_page(pane, 0);
        state->is_built = true;
    }

    /* A ranking that is under way cannot make way for a kept one. */
    const struct kept_search *search = current_entry(state) ? current_entry(state)->search : NULL;
    if (search && search->number != session->model.shown_search &&
        (session->model.shown_search || !session->is_busy[TASK_MODEL] || !session->model.ranking))
        return (struct effect){.kind = EFFECT_SEARCH, .number = search->number};
    return no_effect();
}

static void hear(const struct pane *pane, enum news news)
{
    struct results_state *state = pane->state;

    if (news != NEWS_RUNS && news != NEWS_RANKING && news != NEWS_CLOSING)
        return;

    free(state->shown.state);
    state->shown = (struct pane){0};
    state->entries.count = 0;
    state->is_built = false;
    state->goes_to = news == NEWS_RANKING ? news : NEWS_RUNS;
    state->marked = state->marked <= pane->session->runs.count ? state->marked : 0;
}

static void release(const struct pane *pane)
{
    struct results_state *state = pane->state;

    free(state->shown.state);
    free(state->entries.items);
}

static const char *title_of(const struct entry *entry)
{
    const struct run_record *run = entry->run;

    if (entry->search)
        return frame_text("Search %ld: %s", entry->search->number, entry->search->title);
    if (!run || run->title)
        return run ? run->title : "Ranking";
    return run->kept.result ? frame_text("Run %ld, %.10s", run->kept.number, run->kept.time)
                            : "A run that failed";
}

static void describe_entry(struct buffer *out, const struct entry *entry, int recipe_width)
{
    const struct run_record *run = entry->run;

    if (entry->search) {
        buffer_format(out, "     %s, %zu trial%s%s", entry->search->title,
                      entry->search->trial_count, plural(entry->search->trial_count),
                      entry->search->state == SEARCH_CUT_SHORT ? ", cut short" : "");
    } else if (!run || run->title) {
        buffer_format(out, "     %s", run ? run->title : "ranking");
    } else if (run->kept.result) {
        describe_briefly(out, &run->kept, recipe_width);
    } else {
        buffer_format(out, "     failed: %.*s", (int)strcspn(run->error, "\n"), run->error);
    }
}

static void draw_list(const struct pane *pane, struct area area)
{
    const struct session *session = pane->session;
    struct results_state *state = pane->state;
    struct cursor *cursor = &state->cursor;
    struct pen pen = pen_at(take_top(&area, 1), 0);
    struct buffer text = {0};
    int recipe_width = 0;

    each_item (run, &session->runs)
        if (run->kept.result)
            recipe_width = MAX(recipe_width, (int)strlen(brief_recipe(run->kept.result)));
    recipe_width = MIN(recipe_width, area.width / 4);
    describe_run_heading(&text, recipe_width);
    pen_format(&pen, ROLE_DIM, "  %s", buffer_text(&text));

    size_t end = cursor_show(cursor, area, state->entries.count);
    for (size_t i = cursor->top; i < end; i++) {
        const struct run_record *run = state->entries.items[i].run;
        bool is_marked = run && (size_t)(run - session->runs.items) + 1 == state->marked;

        buffer_truncate(&text, 0);
        describe_entry(&text, &state->entries.items[i], recipe_width);
        pen = pen_at(area, (int)(i - cursor->top));
        pen.under = i == cursor->at && !state->is_inside ? ROLE_CURSOR : ROLE_TEXT;
        pen_format(&pen, run && run->error && !run->kept.result ? ROLE_ERROR : ROLE_TEXT, "%c%c%s",
                   i == cursor->at ? '>' : ' ', is_marked ? '*' : ' ', buffer_text(&text));
        pen_finish(&pen);
    }
    buffer_free(&text);
}

static void draw_page(const struct pane *pane, struct area area)
{
    const struct session *session = pane->session;
    struct results_state *state = pane->state;
    const struct kept_search *search = current_entry(state)->search;
    struct buffer pages = {0};

    for (size_t i = 0; state->pages[1] && state->pages[i]; i++)
        buffer_format(&pages, i == state->page ? "%s[%s]" : "%s%s", i ? " " : "",
                      state->pages[i]->title);
    draw_rule(take_top(&area, 1), title_of(current_entry(state)), buffer_text(&pages));

    if (state->shown.view == &metrics_page)
        ((struct metrics_state *)state->shown.state)->marked =
            state->marked ? &session->runs.items[state->marked - 1].kept : NULL;
    if (search && search->number != session->model.shown_search)
        draw_advice(area, NULL, "It will be shown once the ranking that is under way has ended.");
    else
        state->shown.view->draw(&state->shown, area);
    buffer_free(&pages);
}

static void draw(const struct pane *pane, struct area area)
{
    struct results_state *state = pane->state;

    if (pane->session->model.live_curves) {
        draw_rule(take_top(&area, 1), "Training", "under way");
        draw_curves(area, pane->session->model.live_curves, 0);
        return;
    }
    if (!state->shown.view) {
        draw_advice(area, "Results",
                    "Nothing has been run yet. Switch some sites on, and press %s to measure what "
                    "FP8 there costs in accuracy.",
                    key_of(pane->session, ACTION_RUN));
        return;
    }

    if (area.width >= SIDE_BY_SIDE_WIDTH) {
        draw_list(pane, take_left(&area, LIST_WIDTH));
        draw_border(take_left(&area, 1));
    } else {
        size_t most = (size_t)MAX(area.height / (state->is_inside ? 8 : 4), 1);

        draw_list(pane, take_top(&area, 1 + (int)MIN(state->entries.count, most)));
    }
    draw_page(pane, area);
}

static void point(const struct pane *pane, struct target *out)
{
    const struct results_state *state = pane->state;

    if (state->shown.run && state->shown.run->kept.result)
        out->run = state->shown.run;
    if (state->is_inside && state->shown.view && state->shown.view->point)
        state->shown.view->point(&state->shown, out);
}

static struct effect mark(const struct pane *pane)
{
    struct results_state *state = pane->state;
    const struct run_record *run = state->shown.run;

    if (!run || !run->kept.result)
        return saying(ROLE_WARNING, "Move to a finished run first.");

    size_t place = (size_t)(run - pane->session->runs.items) + 1;
    state->marked = state->marked == place ? 0 : place;
    return state->marked ? saying(ROLE_TEXT, "Now move to another run.") : no_effect();
}

static void turn_page(const struct pane *pane, bool goes_on)
{
    struct results_state *state = pane->state;
    size_t count = 1;

    while (state->pages[count])
        count++;
    show_page(pane, (state->page + (goes_on ? 1 : count - 1)) % count);
    state->is_inside = count > 1 || state->is_inside;
}

/* Up and down are the list's until the page is entered. All other keys are always the page's. */
static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct results_state *state = pane->state;
    bool is_paging = action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN;
    bool was_inside = state->is_inside;

    if (!state->shown.view)
        return handled_if(false);
    if (action == ACTION_COMPARE)
        return mark(pane);

    if (action == ACTION_NEXT || action == ACTION_PREVIOUS) {
        turn_page(pane, action == ACTION_NEXT);
        return no_effect();
    }
    if (action == ACTION_BACK || (action == ACTION_ENTER && !was_inside)) {
        state->is_inside = action == ACTION_ENTER;
        return handled_if(state->is_inside != was_inside);
    }
    if (!was_inside && !is_paging && cursor_move(&state->cursor, action, state->entries.count)) {
        show_page(pane, 0);
        return no_effect();
    }

    state->is_inside |= !is_paging;
    return state->shown.view->act(&state->shown, action, argument);
}

static struct effect click(const struct pane *pane, int y, int x)
{
    struct results_state *state = pane->state;

    state->is_inside = !cursor_click(&state->cursor, y, x, state->entries.count);
    if (!state->is_inside)
        show_page(pane, 0);
    return state->is_inside && state->shown.view && state->shown.view->click
               ? state->shown.view->click(&state->shown, y, x)
               : no_effect();
}

enum {
    PAGE_OFFERS = 3 /* the first of the bar, which are the page's own while it is entered */
};

static void adjust_offers(const struct pane *pane, struct offers *offers)
{
    const struct results_state *state = pane->state;

    if (state->is_inside && state->shown.view)
        memcpy(offers->bar, state->shown.view->offers.bar, PAGE_OFFERS * sizeof *offers->bar);
    if (!state->is_inside)
        withdraw_offer(offers, ACTION_BACK);
    if (!state->shown.view || !state->pages[1])
        withdraw_offer(offers, ACTION_NEXT);
}

const struct view results_view = {
    .title = "Results",
    .state_size = sizeof(struct results_state),
    .needs_code = true,
    .offers = {.groups = GROUPS_OF_WORK,
               .bar = {{ACTION_ENTER, "open"},
                       {ACTION_TOGGLE, "adopt"},
                       {ACTION_COMPARE, "compare"},
                       {ACTION_SHIP, "ship"},
                       {ACTION_NEXT, "page"},
                       {ACTION_RUN, "run"},
                       {ACTION_BACK, "list"},
                       {ACTION_TUNE, "tune"},
                       {ACTION_HARM, "harm"},
                       {ACTION_FORMAT, "format"}},
               .others = {ACTION_ENTER, ACTION_TOGGLE, ACTION_LEFT, ACTION_RIGHT, ACTION_PREVIOUS,
                          ACTION_NEXT_MATCH, ACTION_PREVIOUS_MATCH, ACTION_INSPECT, ACTION_EDIT,
                          ACTION_FIX}},
    .draw = draw,
    .act = act,
    .adjust_offers = adjust_offers,
    .click = click,
    .point = point,
    .update = update,
    .hear = hear,
    .release = release,
};
