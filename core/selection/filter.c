/* Reads a filter into terms, and holds sites against them. */
#include "filter_keys.h"

#include "base/text.h"

#include <ctype.h>

struct filter {
    LIST(struct term) terms;
};

static int add_value(struct term *term, const char *value)
{
    const struct filter_key *key = term->key;

    if (key->takes_bounds && !isdigit(value[strspn(value, "<>=.")]))
        return fail("%s: takes a bound, as in %s:>5; not '%s'.", key->name, key->name, value);

    if (!key->choices) {
        size_t skipped = starts_with(value, "./") ? 2 : 0;
        table_add(&term->values, value + skipped,
                  strlen(value + skipped) - ends_with(value + skipped, "/"));
        return 0;
    }

    int choice = find_name(value, key->choices, key->choice_count);
    if (choice >= 0 || same_text(value, "any") || same_text(value, "all")) {
        term->chosen |= choice < 0 ? ~0U : 1U << choice;
        return 0;
    }

    set_error("%s: takes any", key->name);
    for (size_t i = 0; i < key->choice_count; i++)
        set_error("%s, %s", last_error(), key->choices[i]);
    return fail("%s; not '%s'.", last_error(), value);
}

/* Reads up to one of `ends` outside quotes, and drops the quotes. */
static char *read_piece(const char **text, const char *ends)
{
    struct buffer piece = {0};
    char quote = '\0';

    for (; **text && (quote || !strchr(ends, **text)); (*text)++) {
        if (**text == quote)
            quote = '\0';
        else if (!quote && !piece.length && (**text == '"' || **text == '\''))
            quote = **text;
        else
            buffer_add_byte(&piece, **text);
    }
    return buffer_take(&piece);
}

#define SPACES " \t\r\n"

static int read_values(struct term *term, const char **text)
{
    int status = 0;

    do {
        (*text)++;
        char *value = read_piece(text, "," SPACES);

        if (*value)
            status = add_value(term, value);
        free(value);
    } while (status == 0 && **text == ',');

    if (status == 0 && !term->chosen && !term->values.keys.count)
        return fail("%s: needs a value, as in kind:matmul or path:*.py.", term->key->name);
    return status;
}

static const struct filter_key *find_key(const char *text, size_t length)
{
    for (const struct filter_key *key = filter_keys; key->name; key++)
        if (strlen(key->name) == length && starts_with(text, key->name))
            return key;

    set_error("There is no filter '%.*s:'. Put the word in quotes, or use", (int)length, text);
    for (const struct filter_key *key = filter_keys; key->name; key++)
        add_to_error(key->name, !key[1].name);
    return NULL;
}

static int read_term(struct term *term, const char **text)
{
    term->is_negated = **text == '-' && !strchr(SPACES, (*text)[1]);
    *text += term->is_negated;

    size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyz");
    if (length > 1 && (*text)[length] == ':') {
        if (!(term->key = find_key(*text, length)))
            return -1;
        *text += length;
        return read_values(term, text);
    }

    char *word = read_piece(text, SPACES);
    bool is_none = length && same_text(word, "none");

    term->key = is_none || (length && same_text(word, "all")) ? &all_key : &word_key;
    term->is_negated ^= is_none;
    table_add(&term->values, word, strlen(word));
    free(word);
    return 0;
}

int filter_parse(struct filter **out, const char *text)
{
    struct filter *filter = allocate(1, sizeof *filter);

    for (text += strspn(text, SPACES); *text; text += strspn(text, SPACES)) {
        list_push(&filter->terms, (struct term){0});
        if (read_term(list_last(&filter->terms), &text) < 0) {
            filter_free(filter);
            return -1;
        }
    }

    *out = filter;
    return 0;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;

    each_item (term, &filter->terms)
        table_free(&term->values);
    free(filter->terms.items);
    free(filter);
}

bool filter_needs_trace(const struct filter *filter)
{
    each_item (term, &filter->terms)
        if (term->key->needs_trace)
            return true;
    return false;
}

/* `held` has what each term says of the whole file. */
static bool matches(const struct filter *filter, const bool *held,
                    const struct candidate *candidate)
{
    for (size_t i = 0; i < filter->terms.count; i++) {
        const struct term *term = &filter->terms.items[i];
        bool holds = held[i] || (term->key->site_holds && term->key->site_holds(term, candidate));

        if (holds == term->is_negated)
            return false;
    }
    return true;
}

void filter_apply(site_list *out, const struct filter *filter, const struct plan *plan,
                  const struct trace *trace)
{
    bool *held = allocate(filter->terms.count, sizeof *held);
    bool reveals = false;
    bool names_fusions = false;

    each_item (term, &filter->terms) {
        bool is_kind = term->key->choices == kind_names && is_chosen(term, KIND_FUSION);

        reveals |= term->key->reveals && (term->key->choices || !term->is_negated);
        names_fusions |= !term->is_negated && (is_kind || term->key->names_fusions);
    }

    each_item (file, &plan->workspace->files) {
        for (size_t i = 0; i < filter->terms.count; i++) {
            const struct term *term = &filter->terms.items[i];
            held[i] = term->key->file_holds && term->key->file_holds(term, file);
        }

        for (size_t i = 0; i < file->scan.sites.count; i++) {
            struct candidate candidate = {
                {file, &file->scan.sites.items[i]}, file->first_site + i, plan, trace};
            bool is_joined = !file->is_package || trace_calls(trace, candidate.number);
            bool is_usual = is_joined && (reveals || site_status(candidate.ref) == STATUS_LIKELY);
            bool is_shown =
                (is_usual && (names_fusions || candidate.ref.site->kind != KIND_FUSION)) ||
                candidate.ref.site->recipe || plan_is_on(plan, candidate.number);

            if (is_shown && matches(filter, held, &candidate))
                list_push(out, (uint32_t)candidate.number);
        }
    }
    free(held);
}
