#include "match.h"

#include "base/table.h"

#include <ctype.h>

enum part {
    PART_PATH,
    PART_SCOPE,
    PART_KIND,
    PART_ORDINAL,
    PART_TEXT,
};

#define BY(part) (1U << PART_##part)

/* From the surest match to the boldest. */
static const struct round {
    unsigned parts;
    bool must_be_unique;
} rounds[] = {
    {BY(PATH) | BY(SCOPE) | BY(KIND) | BY(ORDINAL) | BY(TEXT), false},
    {BY(PATH) | BY(SCOPE) | BY(KIND) | BY(ORDINAL), false}, /* for an entry without text */
    {BY(PATH) | BY(SCOPE) | BY(KIND) | BY(TEXT), false},    /* sites were added before it */
    {BY(PATH) | BY(KIND) | BY(TEXT), true},                 /* its function was renamed */
    {BY(SCOPE) | BY(KIND) | BY(TEXT), true},                /* its file was moved */
};

#define NOBODY SIZE_MAX

/* All the sought that share a key, and the sites that have it. */
struct bucket {
    size_t first_sought;
    size_t site_count;
    size_t last_site;
};

struct matcher {
    struct sought *sought;
    size_t count;
    const struct workspace *workspace;
    bool *is_taken; /* for each site */
};

/* Spaces are left out of the text, so that a formatter loses no site. */
static void build_key(struct buffer *key, const char *id, const char *text, unsigned parts)
{
    const char *end = id + strlen(id);

    buffer_truncate(key, 0);
    for (int part = PART_ORDINAL; part >= PART_PATH; part--) {
        const char *colon = part == PART_PATH ? NULL : memrchr(id, ':', (size_t)(end - id));
        const char *start = colon ? colon + 1 : id;

        if (parts & 1U << part)
            buffer_add(key, start, (size_t)(end - start));
        buffer_add_byte(key, '\0');
        end = colon ? colon : id;
    }

    for (; parts & BY(TEXT) && *text; text++)
        if (!isspace((unsigned char)*text) && *text != ',')
            buffer_add_byte(key, *text);
}

static void take(struct matcher *matcher, size_t sought, size_t site)
{
    matcher->sought[sought].site = site;
    matcher->sought[sought].is_found = true;
    matcher->is_taken[site] = true;
}

static void run_round(struct matcher *matcher, const struct round *round)
{
    struct bucket *buckets = allocate(matcher->count, sizeof *buckets);
    size_t *next = allocate(matcher->count, sizeof *next);
    struct table keys = {0};
    struct buffer key = {0};

    for (size_t i = matcher->count; i-- > 0;) {
        const struct sought *sought = &matcher->sought[i];
        if (sought->is_found || !sought->text != !(round->parts & BY(TEXT)))
            continue;

        build_key(&key, sought->id, sought->text, round->parts);
        size_t known = keys.keys.count;
        uint32_t number = table_add(&keys, key.data, key.length);

        next[i] = number < known ? buckets[number].first_sought : NOBODY;
        buckets[number].first_sought = i;
    }

    for (size_t site = 0; keys.keys.count && site < matcher->workspace->site_count; site++) {
        if (matcher->is_taken[site])
            continue;

        struct site_ref ref = workspace_site(matcher->workspace, site);
        char *id = site_id(ref);
        build_key(&key, id, site_text(ref), round->parts);
        free(id);

        uint32_t number = table_find(&keys, key.data, key.length);
        if (number == TABLE_ABSENT)
            continue;

        struct bucket *bucket = &buckets[number];
        bucket->site_count++;
        bucket->last_site = site;
        if (!round->must_be_unique && bucket->first_sought != NOBODY) {
            take(matcher, bucket->first_sought, site);
            bucket->first_sought = next[bucket->first_sought];
        }
    }

    for (const struct bucket *bucket = buckets; bucket < buckets + keys.keys.count; bucket++)
        if (round->must_be_unique && bucket->site_count == 1 &&
            next[bucket->first_sought] == NOBODY)
            take(matcher, bucket->first_sought, bucket->last_site);

    table_free(&keys);
    buffer_free(&key);
    free(buckets);
    free(next);
}

void match_sites(struct sought *sought, size_t count, const struct workspace *workspace)
{
    struct matcher matcher = {sought, count, workspace,
                              allocate(workspace->site_count, sizeof(bool))};

    for (size_t i = 0; i < COUNT(rounds); i++)
        run_round(&matcher, &rounds[i]);
    free(matcher.is_taken);
}
