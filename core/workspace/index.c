#include "index.h"

#include "base/table.h"
#include "core/system/files.h"
#include "core/system/paths.h"

#include <time.h>

/* A file's clock may tick only this often, so a newer file could change and keep its stamp. */
#define SETTLING_NANOSECONDS 2000000000U

struct header {
    struct stamp program;
    uint64_t checksum; /* of all that follows */
};

/* Followed by the path, the sites and the strings. */
struct record {
    struct stamp stamp;
    uint64_t hash;
    uint32_t path_length;
    uint32_t site_count;
    uint32_t string_length;
    uint32_t error_line;
    uint32_t wrapper_count;
    uint32_t generated;
};

struct index {
    char *path;
    uint64_t opened; /* in nanoseconds */
    struct buffer bytes;
    struct table paths;
    LIST(size_t) offsets; /* of each path's record */
};

static struct header header_for(const struct buffer *bytes)
{
    return (struct header){
        stamp_of("/proc/self/exe"),
        hash_bytes(bytes->data + sizeof(struct header), bytes->length - sizeof(struct header))};
}

static bool is_sound(const struct buffer *bytes)
{
    if (bytes->length < sizeof(struct header))
        return false;

    struct header wanted = header_for(bytes);
    return memcmp(&wanted, bytes->data, sizeof wanted) == 0;
}

struct index *index_load(const struct workspace *workspace)
{
    struct index *index = allocate(1, sizeof *index);
    struct record record;

    index->opened = (uint64_t)time(NULL) * 1000000000U;
    index->path = user_path_for(PLACE_CACHE, "index", workspace->name, workspace->identity, "");
    if (read_file(&index->bytes, index->path, INT32_MAX) < 0 || !is_sound(&index->bytes))
        return index;

    for (size_t at = sizeof(struct header); at + sizeof record <= index->bytes.length;) {
        memcpy(&record, index->bytes.data + at, sizeof record);
        table_add(&index->paths, index->bytes.data + at + sizeof record, record.path_length);
        list_push(&index->offsets, at);
        at += sizeof record + record.path_length + record.site_count * sizeof(struct site) +
              record.string_length;
    }
    return index;
}

void index_free(struct index *index)
{
    buffer_free(&index->bytes);
    table_free(&index->paths);
    free(index->offsets.items);
    free(index->path);
    free(index);
}

bool index_restore(const struct index *index, struct source_file *file)
{
    uint32_t number = table_find(&index->paths, file->path, strlen(file->path));
    struct record record;

    if (number == TABLE_ABSENT)
        return false;

    const char *at = index->bytes.data + index->offsets.items[number];
    memcpy(&record, at, sizeof record);
    if (!same_stamp(record.stamp, file->stamp))
        return false;

    const char *sites = at + sizeof record + record.path_length;
    size_t site_bytes = record.site_count * sizeof(struct site);

    file->hash = record.hash;
    file->scan = (struct scan){
        .sites = {allocate(record.site_count, sizeof(struct site)), record.site_count,
                  record.site_count},
        .error_line = record.error_line,
        .wrapper_count = record.wrapper_count,
        .generated = record.generated,
    };
    memcpy(file->scan.sites.items, sites, site_bytes);
    buffer_add(&file->scan.strings, sites + site_bytes, record.string_length);
    return true;
}

static void add_record(struct buffer *bytes, const struct source_file *file)
{
    const struct scan *scan = &file->scan;
    struct record record = {file->stamp,
                            file->hash,
                            (uint32_t)strlen(file->path),
                            (uint32_t)scan->sites.count,
                            (uint32_t)scan->strings.length,
                            scan->error_line,
                            scan->wrapper_count,
                            scan->generated};

    buffer_add(bytes, &record, sizeof record);
    buffer_add(bytes, file->path, record.path_length);
    buffer_add(bytes, scan->sites.items, scan->sites.count * sizeof(struct site));
    buffer_add(bytes, scan->strings.data, scan->strings.length);
}

void index_save(const struct index *index, const struct workspace *workspace)
{
    struct header header = {0};
    struct buffer bytes = {0};

    buffer_add(&bytes, &header, sizeof header);
    each_item (file, &workspace->all_files) {
        /* A stamp with a fraction of a second comes from a fine clock, which needs no such wait. */
        bool is_fine = file->stamp.changed % 1000000000U != 0;

        bool fits_record =
            !file->is_package && !file->scan.installed.count && !file->scan.applies_plan;

        if (!file->problem && fits_record &&
            (is_fine || file->stamp.changed + SETTLING_NANOSECONDS < index->opened))
            add_record(&bytes, file);
    }

    header = header_for(&bytes);
    memcpy(bytes.data, &header, sizeof header);
    store_file(index->path, &bytes);
    buffer_free(&bytes);
}
