/* Code: moving through the list, folding it, and pointing at sites. */
#include "sites.h"

static const struct row *current_row(const struct sites_state *sites)
{
    return sites->cursor.at < sites->rows.list.count ? &sites->rows.list.items[sites->cursor.at]
                                                     : NULL;
}

static void remember_place(struct sites_state *sites)
{
    if (current_row(sites) && sites->is_built) {
        sites->place = rows_place(&sites->rows, sites->cursor.at);
        sites->has_moved = true;
    }
}

/* The first site, unless that is folded away. */
static size_t first_stop(const struct rows *rows)
{
    size_t index = 0;

    while (index + 1 < rows->list.count && rows->list.items[index].type != ROW_SITE &&
           !rows->list.items[index].is_folded)
        index++;
    return index;
}

static struct effect update(const struct pane *pane)
{
    struct sites_state *sites = pane->state;
    size_t count = sites->rows.list.count;

    if (sites->is_built)
        return no_effect();

    sites->rows.shown.count = 0;
    list_shown_sites(&sites->rows.shown, pane->session);
    rows_build(&sites->rows, pane->session);

    sites->cursor.at =
        sites->has_moved ? rows_find(&sites->rows, sites->place) : first_stop(&sites->rows);
    sites->has_range &= sites->rows.list.count == count;
    sites->is_reviewing &= current_row(sites) && current_row(sites)->type == ROW_SITE;
    sites->is_built = true;
    return no_effect();
}

static void release(const struct pane *pane)
{
    struct sites_state *sites = pane->state;

    rows_free(&sites->rows);
    *sites = (struct sites_state){0};
}

static void hear(const struct pane *pane, enum news news)
{
    struct sites_state *sites = pane->state;

    if (news == NEWS_OTHER_CODE)
        release(pane);
    if (news == NEWS_CLOSING) {
        sites->rows.list.count = sites->rows.shown.count = 0;
        sites->previewed = NULL;
    }
    if (news == NEWS_FILTER && pane->session->filter_text)
        sites->has_moved = false;

    if (news == NEWS_ESTIMATES && !sites->is_reviewing) {
        sites->rows.order = ORDER_HARM;
        sites->rows.is_flat = true;
        sites->has_moved = sites->has_range = sites->is_built = false;
    }

    if (news == NEWS_CHOICE)
        remember_place(sites);
    if (news == NEWS_CLOSING || news == NEWS_CHOICE)
        sites->has_range = false;
    if (news == NEWS_CLOSING || news == NEWS_SITES || news == NEWS_FILTER)
        sites->is_built = false;
}

/* The cursor goes as near to the target's site as the filter allows. */
static void enter(const struct pane *pane, const struct target *target)
{
    struct sites_state *sites = pane->state;
    size_t site = 0;

    if (!target || !target_site(&site, target))
        return;

    rows_fold_all(&sites->rows, FOLD_NOTHING);
    sites->place = (struct row_place){.site = (uint32_t)site, .is_site = true};
    sites->has_moved = true;
    sites->hides_preview = sites->is_built = false;
}

static void point(const struct pane *pane, struct target *out)
{
    const struct sites_state *sites = pane->state;

    if (!current_row(sites))
        return;

    size_t other = sites->has_range ? sites->range_anchor : sites->cursor.at;
    const struct row *top = &sites->rows.list.items[MIN(other, sites->cursor.at)];
    const struct row *bottom = &sites->rows.list.items[MAX(other, sites->cursor.at)];
    bool ends_on_heading = top != bottom && bottom->type != ROW_SITE && !bottom->is_folded;

    for (uint32_t i = top->first; i < (ends_on_heading ? bottom->first : bottom->end); i++)
        list_push(&out->sites, sites->rows.shown.items[i]);
    out->is_group = top != bottom || top->type != ROW_SITE;
    out->is_range = sites->has_range;
}

static void fold(const struct pane *pane, const struct row *row, bool folded)
{
    struct sites_state *sites = pane->state;

    rows_fold(&sites->rows, pane->session->workspace, row, folded);
    remember_place(sites);
    sites->is_built = false;
}

static void fold_or_rise(const struct pane *pane, const struct row *row)
{
    struct sites_state *sites = pane->state;

    if (row->type != ROW_SITE && !row->is_folded)
        fold(pane, row, true);
    else
        while (row->depth && current_row(sites)->depth >= row->depth)
            sites->cursor.at--;
}

static void fold_all(struct sites_state *sites)
{
    bool has_folds = false;

    each_item (row, &sites->rows.list)
        has_folds |= row->is_folded;
    rows_fold_all(&sites->rows, has_folds ? FOLD_NOTHING : FOLD_FILES);
    sites->is_built = false;
}

static bool step_to_site(struct sites_state *sites, int direction)
{
    for (size_t at = sites->cursor.at + (size_t)direction; at < sites->rows.list.count;
         at += (size_t)direction) {
        if (sites->rows.list.items[at].type == ROW_SITE) {
            sites->cursor.at = at;
            return true;
        }
    }
    return false;
}

static void begin_review(struct sites_state *sites)
{
    remember_place(sites);
    rows_fold_all(&sites->rows, FOLD_NOTHING);
    sites->place.is_site = true;
    sites->is_reviewing = true;
    sites->has_range = false;
    sites->is_built = false;
}

static struct effect review(struct sites_state *sites, enum action action, const struct row *row)
{
    bool decides = action == ACTION_ACCEPT || action == ACTION_REJECT;
    struct effect effect = no_effect();

    if (action == ACTION_UP)
        step_to_site(sites, -1);
    else if (action == ACTION_BACK || action == ACTION_QUIT || !step_to_site(sites, 1))
        sites->is_reviewing = false;

    if (!sites->is_reviewing)
        effect = saying(ROLE_TEXT, "The review is over.");
    if (decides) {
        effect.kind = EFFECT_SWITCH;
        effect.site = sites->rows.shown.items[row->first];
        effect.is_on = action == ACTION_ACCEPT;
    }
    return effect;
}

static struct effect act_on_row(const struct pane *pane, enum action action, const struct row *row)
{
    struct sites_state *sites = pane->state;

    switch (action) {
    case ACTION_RANGE:
        sites->has_range = !sites->has_range;
        sites->range_anchor = sites->cursor.at;
        return no_effect();
    case ACTION_REVIEW:
        begin_review(sites);
        return no_effect();
    case ACTION_LEFT:
        fold_or_rise(pane, row);
        return no_effect();
    case ACTION_RIGHT:
    case ACTION_ENTER:
        if (row->type == ROW_SITE)
            return action == ACTION_ENTER ? performing(ACTION_TOGGLE, NULL) : no_effect();
        if (row->is_folded || action == ACTION_ENTER)
            fold(pane, row, !row->is_folded);
        else
            sites->cursor.at++;
        return no_effect();
    default:
        return handled_if(cursor_move(&sites->cursor, action, sites->rows.list.count));
    }
}

static bool act_on_list(struct sites_state *sites, enum action action)
{
    struct rows *rows = &sites->rows;

    if (action == ACTION_BACK && sites->has_range) {
        sites->has_range = false;
    } else if (action == ACTION_FOLD_ALL) {
        fold_all(sites);
    } else if (action == ACTION_PREVIEW) {
        sites->hides_preview = !sites->hides_preview;
    } else if (action == ACTION_LAYOUT) {
        rows->is_flat = !rows->is_flat;
        sites->is_built = false;
    } else if (action == ACTION_SORT) {
        rows->order = (rows->order + 1) % ORDER_COUNT;
        rows->is_flat = true;
        sites->has_moved = sites->is_built = false;
    } else {
        return false;
    }
    return true;
}

static struct effect act(const struct pane *pane, enum action action, const char *argument)
{
    struct sites_state *sites = pane->state;
    const struct row *row = current_row(sites);
    struct effect effect;

    (void)argument;
    if (row && sites->is_reviewing)
        effect = review(sites, action, row);
    else if (act_on_list(sites, action))
        effect = no_effect();
    else if (action == ACTION_BACK && pane->session->filter_text)
        effect = performing(ACTION_FILTER, "");
    else
        effect = row ? act_on_row(pane, action, row) : handled_if(false);

    if (effect.kind != EFFECT_DECLINED)
        remember_place(sites);
    return effect;
}

/* A click on a row's box toggles it, and one on a group's arrow folds it. */
static struct effect click(const struct pane *pane, int y, int x)
{
    struct sites_state *sites = pane->state;

    if (sites->is_reviewing || !cursor_click(&sites->cursor, y, x, sites->rows.list.count))
        return no_effect();

    const struct row *row = current_row(sites);
    int column = x - sites->cursor.area.x - box_column(row);

    remember_place(sites);
    if (column >= 0 && column < (int)strlen("[x]"))
        return performing(ACTION_TOGGLE, NULL);
    return column < 0 && row->type != ROW_SITE ? performing(ACTION_ENTER, NULL) : no_effect();
}

static void adjust_offers(const struct pane *pane, struct offers *offers)
{
    static const struct offers in_review = {.bar = {{ACTION_ACCEPT, "swap it"},
                                                    {ACTION_REJECT, "leave it"},
                                                    {ACTION_UNDO, "undo"},
                                                    {ACTION_UP, "previous"},
                                                    {ACTION_DOWN, "skip"},
                                                    {ACTION_BACK, "back"}},
                                            .others = {ACTION_REDO, ACTION_EDIT},
                                            .is_modal = true};
    const struct sites_state *sites = pane->state;

    if (sites->is_reviewing)
        *offers = in_review;
}

const struct view sites_view = {
    .title = "Code",
    .legend = "[x] [-] [ ] on, partly on, off; [!] blocked; add? unlikely to see floating tensors; "
              "idle: did not run; precise: a group's toggle leaves it off; unservable: no engine "
              "could run it",
    .state_size = sizeof(struct sites_state),
    .needs_code = true,
    .offers = {.groups = GROUPS_OF_WORK,
               .bar = {{ACTION_TOGGLE, "toggle"},
                       {ACTION_TOGGLE_SHOWN, "all"},
                       {ACTION_FILTER, "filter"},
                       {ACTION_DIFF, "diff"},
                       {ACTION_RUN, "run"},
                       {ACTION_SAVE, "save patch"},
                       {ACTION_FORMAT, "format"},
                       {ACTION_HARM, "harm"},
                       {ACTION_TUNE, "tune"},
                       {ACTION_SHIP, "ship"},
                       {ACTION_INSPECT, "layer"},
                       {ACTION_UNDO, "undo"},
                       {ACTION_EDIT, "edit"}},
               .others = {ACTION_RANGE, ACTION_TOGGLE_ALIKE, ACTION_REVIEW, ACTION_ROW_RECIPE,
                          ACTION_LEFT, ACTION_RIGHT, ACTION_ENTER, ACTION_FOLD_ALL, ACTION_LAYOUT,
                          ACTION_SORT, ACTION_PREVIEW}},
    .draw = draw_sites,
    .act = act,
    .adjust_offers = adjust_offers,
    .click = click,
    .point = point,
    .enter = enter,
    .update = update,
    .hear = hear,
    .release = release,
};
