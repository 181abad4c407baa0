/* Changing bytes at random rarely leaves valid JSON, so JSON inputs change by the value. */
#include "core/system/json.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);

static const char *const odd_values[] = {
    "null",  "true",    "0",        "1",          "-1",          "2",
    "65536", "1e308",   "-1e308",   "4294967296", "0.5",         "9223372036854775807",
    "\"\"",  "\"nan\"", "\"-inf\"", "\"e5m2\"",   "\"\\u001b\"", "[]",
    "{}",    "[[]]",    "[0, 0]",   "[-1]",       "[{}]",        "{\"999\": 1, \"-999\": 2}",
};

typedef LIST(json_t *) value_list;

static void gather(value_list *values, json_t *root)
{
    const char *key = NULL;
    json_t *member = NULL;

    list_push(values, root);
    for (size_t next = 0; next < values->count; next++) {
        json_t *value = values->items[next];

        for (size_t i = 0; i < json_array_size(value); i++)
            list_push(values, json_array_get(value, i));
        json_object_foreach (value, key, member)
            list_push(values, member);
    }
}

static size_t below(size_t limit, unsigned *seed)
{
    return (size_t)rand_r(seed) % MAX(limit, 1);
}

static void place(json_t *holder, json_t *value, unsigned *seed)
{
    if (json_is_array(holder)) {
        size_t at = below(json_array_size(holder) + 1, seed);

        if (below(2, seed))
            json_array_remove(holder, at);
        json_array_insert_new(holder, MIN(at, json_array_size(holder)), value);
        return;
    }

    void *member = json_object_iter(holder);

    for (size_t steps = below(json_object_size(holder) + 1, seed); steps && member; steps--)
        member = json_object_iter_next(holder, member);
    json_object_iter_set_new(holder, member, value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    json_t *root = below(3, &seed) ? json_loadb((char *)data, size, 0, NULL) : NULL;
    value_list values = {0};

    if (!root)
        return LLVMFuzzerMutate(data, size, limit);

    gather(&values, root);
    json_t *value = below(3, &seed) ? json_loads(odd_values[below(COUNT(odd_values), &seed)],
                                                 JSON_DECODE_ANY, NULL)
                                    : json_deep_copy(values.items[below(values.count, &seed)]);
    size_t holder = below(values.count, &seed);

    while (!json_is_array(values.items[holder]) && !json_is_object(values.items[holder]))
        holder--;
    place(values.items[holder], value, &seed);

    size_t length = json_dumpb(root, (char *)data, limit, JSON_COMPACT);

    free(values.items);
    json_decref(root);
    return MIN(length, limit);
}
