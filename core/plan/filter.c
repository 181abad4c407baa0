#include "filter.h"

#include "core/system/paths.h"
#include "rewrite/base/table.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

struct candidate {
    struct site_ref ref;
    size_t number;
    const struct plan *plan;
    const struct trace *trace;
};

struct term;

struct key {
    const char *name;
    const char *const *choices; /* NULL where any text is allowed */
    size_t choice_count;
    bool (*file_holds)(const struct term *term, const struct source_file *file);
    bool (*site_holds)(const struct term *term, const struct candidate *candidate);
    bool reveals; /* sites that are not likely may match */
    bool needs_trace;
    bool takes_bounds;
};

struct term {
    const struct key *key;
    bool is_negated;
    unsigned chosen;     /* a bit for each choice */
    struct table values; /* where there are no choices */
};

struct filter {
    LIST(struct term) terms;
};

static const char *const answers[] = {"no", "yes"};

static bool is_chosen(const struct term *term, unsigned choice)
{
    return term->chosen & 1U << choice;
}

static bool any_value_fits(const struct term *term, const char *text, int flags)
{
    for (uint32_t i = 0; i < term->values.keys.count; i++)
        if (same_text(table_key(&term->values, i), text) ||
            fnmatch(table_key(&term->values, i), text, flags) == 0)
            return true;
    return false;
}

/* A glob may fit the path or a folder in it, starting from any folder. */
static bool path_holds(const struct term *term, const struct source_file *file)
{
    for (const char *rest = file->path;; rest = strchr(rest, '/') + 1) {
        if (any_value_fits(term, rest, FNM_LEADING_DIR))
            return true;
        if (!strchr(rest, '/'))
            return false;
    }
}

static bool generated_holds(const struct term *term, const struct source_file *file)
{
    return is_chosen(term, file->scan.generated);
}

static bool always_holds(const struct term *term, const struct source_file *file)
{
    (void)term;
    (void)file;
    return true;
}

/* strcasestr, without its set-up at every call: this runs for each site at each key. */
static bool contains(const char *text, const char *word)
{
    /* This bit is all that tells the cases of a letter apart, so it makes a quick first test. */
    int first = word[0] | 0x20;
    int second = word[0] ? word[1] : 0;

    for (const char *at = text; *at; at++)
        if ((at[0] | 0x20) == first && (!second || (at[1] | 0x20) == (second | 0x20)) &&
            strncasecmp(at, word, strlen(word)) == 0)
            return true;
    return !*word;
}

static bool word_is_in_path(const struct term *term, const struct source_file *file)
{
    return contains(file->path, table_key(&term->values, 0));
}

static bool word_is_in_site(const struct term *term, const struct candidate *candidate)
{
    const char *word = table_key(&term->values, 0);

    return contains(site_text(candidate->ref), word) || contains(site_scope(candidate->ref), word);
}

static bool kind_holds(const struct term *term, const struct candidate *candidate)
{
    return is_chosen(term, candidate->ref.site->kind);
}

static bool status_holds(const struct term *term, const struct candidate *candidate)
{
    return is_chosen(term, site_status(candidate->ref));
}

/* Whether a value fits the dotted name, or any part of it that ends before a dot. */
static bool any_prefix_fits(const struct term *term, const char *name)
{
    char *scope = copy_text(name);
    bool fits = any_value_fits(term, scope, 0);

    for (char *dot; !fits && (dot = strrchr(scope, '.'));) {
        *dot = '\0';
        fits = any_value_fits(term, scope, 0);
    }
    free(scope);
    return fits;
}

static bool scope_holds(const struct term *term, const struct candidate *candidate)
{
    return any_prefix_fits(term, site_scope(candidate->ref));
}

static bool id_holds(const struct term *term, const struct candidate *candidate)
{
    char *id = site_id(candidate->ref);
    bool is_named = table_find(&term->values, id, strlen(id)) != TABLE_ABSENT;

    free(id);
    return is_named;
}

static bool on_holds(const struct term *term, const struct candidate *candidate)
{
    return is_chosen(term, plan_is_on(candidate->plan, candidate->number));
}

static bool ran_holds(const struct term *term, const struct candidate *candidate)
{
    return is_chosen(term, trace_calls(candidate->trace, candidate->number) > 0);
}

/* A glob that fits a module takes in the modules inside it, as in a recipe's skip=. */
static bool module_holds(const struct term *term, const struct candidate *candidate)
{
    if (!candidate->trace)
        return false;

    each_item (layer, &candidate->trace->sites[candidate->number].layers)
        if (any_prefix_fits(term, layer->path))
            return true;
    return false;
}

static bool operands_hold(const struct term *term, const struct candidate *candidate)
{
    const char *operands =
        candidate->trace ? candidate->trace->sites[candidate->number].operands : NULL;

    for (uint32_t i = 0; operands && i < term->values.keys.count; i++) {
        const char *word = table_key(&term->values, i);

        for (const char *at = operands; (at = strstr(at, word)); at++)
            if ((at == operands || !isalnum(at[-1])) && !isalnum(at[strlen(word)]))
                return true;
    }
    return false;
}

/* Values such as >5 or <0.5%. One with no sign is a least amount. */
static bool any_bound_holds(const struct term *term, double amount)
{
    for (uint32_t i = 0; i < term->values.keys.count; i++) {
        const char *text = table_key(&term->values, i);
        double bound = strtod(text + strspn(text, "<>="), NULL);
        bool allows_equal = !strchr("<>", *text) || text[1] == '=';

        if ((allows_equal && amount == bound) || (*text == '<' ? amount < bound : amount > bound))
            return true;
    }
    return false;
}

static bool flops_hold(const struct term *term, const struct candidate *candidate)
{
    return any_bound_holds(term, 100 * trace_share(candidate->trace, candidate->number));
}

static bool calls_hold(const struct term *term, const struct candidate *candidate)
{
    return any_bound_holds(term, (double)trace_calls(candidate->trace, candidate->number));
}

static const struct key keys[] = {
    {"kind", kind_names, KIND_COUNT, .site_holds = kind_holds},
    {"status", status_names, STATUS_COUNT, .site_holds = status_holds, .reveals = true},
    {"path", .file_holds = path_holds},
    {"scope", .site_holds = scope_holds},
    {"id", .site_holds = id_holds, .reveals = true},
    {"on", answers, 2, .site_holds = on_holds},
    {"generated", answers, 2, .file_holds = generated_holds},
    {"ran", answers, 2, .site_holds = ran_holds, .needs_trace = true},
    {"module", .site_holds = module_holds, .needs_trace = true},
    {"dtype", .site_holds = operands_hold, .needs_trace = true},
    {"shape", .site_holds = operands_hold, .needs_trace = true},
    {"flops", .site_holds = flops_hold, .needs_trace = true, .takes_bounds = true},
    {"calls", .site_holds = calls_hold, .needs_trace = true, .takes_bounds = true},
};

static const struct key word_key = {"", .file_holds = word_is_in_path,
                                    .site_holds = word_is_in_site};
static const struct key all_key = {"all", .file_holds = always_holds};

static int add_value(struct term *term, const char *value)
{
    const struct key *key = term->key;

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

static int read_term(struct term *term, const char **text)
{
    term->is_negated = **text == '-' && !strchr(SPACES, (*text)[1]);
    *text += term->is_negated;

    size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyz");
    if (length > 1 && (*text)[length] == ':') {
        for (size_t i = 0; i < COUNT(keys); i++)
            if (strlen(keys[i].name) == length && starts_with(*text, keys[i].name))
                term->key = &keys[i];
        if (!term->key)
            return fail(
                "There is no filter '%.*s:'. Use kind, status, path, scope, id, on, generated, "
                "ran, module, dtype, shape, flops or calls; or put the word in quotes.",
                (int)length, *text);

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
        bool is_kind = term->key->site_holds == kind_holds && is_chosen(term, KIND_FUSION);

        reveals |= term->key->reveals && (term->key->choices || !term->is_negated);
        names_fusions |= !term->is_negated && (is_kind || term->key->site_holds == id_holds);
    }

    each_item (file, &plan->workspace->files) {
        for (size_t i = 0; i < filter->terms.count; i++) {
            const struct term *term = &filter->terms.items[i];
            held[i] = term->key->file_holds && term->key->file_holds(term, file);
        }

        for (size_t i = 0; i < file->scan.sites.count; i++) {
            struct candidate candidate = {
                {file, &file->scan.sites.items[i]}, file->first_site + i, plan, trace};
            bool is_usual = reveals || site_status(candidate.ref) == STATUS_LIKELY;
            bool is_shown =
                (is_usual && (names_fusions || candidate.ref.site->kind != KIND_FUSION)) ||
                candidate.ref.site->recipe || plan_is_on(plan, candidate.number);

            if (is_shown && matches(filter, held, &candidate))
                list_push(out, (uint32_t)candidate.number);
        }
    }
    free(held);
}
