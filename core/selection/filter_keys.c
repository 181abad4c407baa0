#include "filter_keys.h"

#include "base/glob.h"
#include "base/text.h"
#include "core/results/precise.h"

#include <ctype.h>
#include <strings.h>

static const char *const answers[] = {"no", "yes"};

static bool any_value_fits(const struct term *term, const char *text)
{
    for (uint32_t i = 0; i < term->values.keys.count; i++)
        if (same_text(table_key(&term->values, i), text) ||
            glob_matches(table_key(&term->values, i), text, false))
            return true;
    return false;
}

/* The name, or what comes before any separator in it. */
static bool any_prefix_fits(const struct term *term, const char *name, char separator)
{
    char *prefix = copy_text(name);
    bool fits = any_value_fits(term, prefix);

    for (char *end; !fits && (end = strrchr(prefix, separator));) {
        *end = '\0';
        fits = any_value_fits(term, prefix);
    }
    free(prefix);
    return fits;
}

/* A glob may fit the path or a folder in it, starting from any folder. */
static bool path_holds(const struct term *term, const struct source_file *file)
{
    for (const char *rest = file->path;; rest = strchr(rest, '/') + 1) {
        if (any_prefix_fits(term, rest, '/'))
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
static bool scope_holds(const struct term *term, const struct candidate *candidate)
{
    return any_prefix_fits(term, site_scope(candidate->ref), '.');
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

static bool precise_holds(const struct term *term, const struct candidate *candidate)
{
    return is_chosen(term, site_precise(candidate->plan->workspace, candidate->trace,
                                        candidate->number) != PRECISE_NO);
}

/* A glob that fits a module takes in the modules inside it, as a rule's does. */
static bool module_holds(const struct term *term, const struct candidate *candidate)
{
    if (!candidate->trace)
        return false;

    each_item (layer, &candidate->trace->sites[candidate->number].layers)
        if (any_prefix_fits(term, layer->path, '.'))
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

const struct filter_key filter_keys[] = {
    {"kind", kind_names, KIND_COUNT, .site_holds = kind_holds},
    {"status", status_names, STATUS_COUNT, .site_holds = status_holds, .reveals = true},
    {"path", .file_holds = path_holds},
    {"scope", .site_holds = scope_holds},
    {"id", .site_holds = id_holds, .reveals = true, .names_fusions = true},
    {"on", answers, 2, .site_holds = on_holds},
    {"generated", answers, 2, .file_holds = generated_holds},
    {"precise", answers, 2, .site_holds = precise_holds},
    {"ran", answers, 2, .site_holds = ran_holds, .needs_trace = true},
    {"module", .site_holds = module_holds, .needs_trace = true},
    {"dtype", .site_holds = operands_hold, .needs_trace = true},
    {"shape", .site_holds = operands_hold, .needs_trace = true},
    {"flops", .site_holds = flops_hold, .needs_trace = true, .takes_bounds = true},
    {"calls", .site_holds = calls_hold, .needs_trace = true, .takes_bounds = true},
    {0},
};

const struct filter_key word_key = {"", .file_holds = word_is_in_path,
                                    .site_holds = word_is_in_site};
const struct filter_key all_key = {"all", .file_holds = always_holds};
