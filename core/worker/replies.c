#include "replies.h"

#include "base/error.h"
#include "base/text.h"

#define ADVICE "The program and its Python package may differ in version; install fp8swap again."

enum type {
    TEXT = 1 << JSON_STRING,
    WHOLE = 1 << JSON_INTEGER,
    NUMBER = WHOLE | 1 << JSON_REAL,
    TRUTH = 1 << JSON_TRUE | 1 << JSON_FALSE,
    ARRAY = 1 << JSON_ARRAY,
    OBJECT = 1 << JSON_OBJECT,
    NOTHING = 1 << JSON_NULL,
};

/* A list of these ends with one that has no key. */
struct member {
    const char *key;
    int types;
    const struct member *items; /* what each item of an array has, or NULL */
};

static const struct member metric[] = {{"output", TEXT, NULL},
                                       {"measure", TEXT, NULL},
                                       {"baseline", TEXT, NULL},
                                       {"patched", TEXT, NULL},
                                       {0}};

static const struct member counted_layer[] = {{"path", TEXT, NULL},
                                              {"calls", WHOLE, NULL},
                                              {"flops", NUMBER, NULL},
                                              {"backward_flops", NUMBER, NULL},
                                              {"precise", TEXT, NULL},
                                              {"bypassed", TEXT, NULL},
                                              {"weight", ARRAY | NOTHING, NULL},
                                              {0}};

static const struct member evaluated_layer[] = {{"path", TEXT, NULL},
                                                {"calls", WHOLE, NULL},
                                                {"recipe", TEXT, NULL},
                                                {"rounded", TRUTH, NULL},
                                                {"rounded_backward", TRUTH, NULL},
                                                {"tensors", OBJECT, NULL},
                                                {0}};

static const struct member counted_site[] = {
    {"site", WHOLE, NULL}, {"layers", ARRAY, counted_layer}, {0}};

static const struct member evaluated_site[] = {
    {"site", WHOLE, NULL}, {"layers", ARRAY, evaluated_layer}, {0}};

static const struct member estimated_layer[] = {
    {"site", WHOLE, NULL}, {"path", TEXT, NULL}, {"harm", ARRAY, NULL}, {0}};

static const struct member load[] = {{"device_name", TEXT, NULL}, {0}};

static const struct member baseline[] = {
    {"repeats", TRUTH, NULL},    {"cold", TRUTH, NULL},
    {"computed", TEXT, NULL},    {"flops", NUMBER, NULL},
    {"unreached", OBJECT, NULL}, {"sites", ARRAY, counted_site},
    {"metrics", ARRAY, metric},  {0}};

static const struct member evaluate[] = {
    {"device", TEXT, NULL},     {"device_name", TEXT, NULL},
    {"digest", TEXT, NULL},     {"seconds", NUMBER, NULL},
    {"notes", ARRAY, NULL},     {"sites", ARRAY, evaluated_site},
    {"metrics", ARRAY, metric}, {0}};

static const struct member estimate[] = {
    {"refusal", TEXT, NULL}, {"estimates", ARRAY, estimated_layer}, {0}};

static const struct member calibrate[] = {{"notes", ARRAY, NULL}, {0}};

static const struct member digest[] = {{"digest", TEXT, NULL}, {0}};

static const struct {
    const char *op;
    const struct member *members;
} replies[] = {{"load", load},         {"baseline", baseline},   {"evaluate", evaluate},
               {"estimate", estimate}, {"calibrate", calibrate}, {"digest_calibration", digest}};

/* The first member that is missing or of another type, or NULL. The tables bound its depth. */
// NOLINTNEXTLINE(misc-no-recursion)
static const char *find_fault(const json_t *object, const struct member *members)
{
    const char *fault = NULL;

    for (const struct member *member = members; member->key && !fault; member++) {
        const json_t *value = json_object_get(object, member->key);

        if (!value || !(member->types & 1 << json_typeof(value)))
            return member->key;
        for (size_t i = 0; member->items && !fault && i < json_array_size(value); i++)
            fault = find_fault(json_array_get(value, i), member->items);
    }
    return fault;
}

int check_greeting(const json_t *event)
{
    if (json_member_count(event, "protocol") == PROTOCOL_VERSION)
        return 0;
    return fail("The worker does not speak version %d of the protocol. " ADVICE, PROTOCOL_VERSION);
}

int check_reply(const char *op, const json_t *reply)
{
    for (size_t i = 0; i < COUNT(replies); i++) {
        const char *fault =
            same_text(op, replies[i].op) ? find_fault(reply, replies[i].members) : NULL;

        if (fault)
            return fail("The worker's answer to '%s' has no valid '%s'. " ADVICE, op, fault);
    }
    return 0;
}
