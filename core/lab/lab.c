#include "lab.h"

#include "base/text.h"

#include <ctype.h>

const struct experiment *const experiments[EXPERIMENT_COUNT] = {
    &formats_experiment, &gemm_experiment, &attention_experiment, &precision_experiment,
    &roofline_experiment};

const struct experiment *find_experiment(const char *name)
{
    for (int i = 0; i < EXPERIMENT_COUNT; i++)
        if (same_text(experiments[i]->name, name))
            return experiments[i];

    set_error("The Lab has no experiment '%s'. It has", name);
    for (int i = 0; i < EXPERIMENT_COUNT; i++)
        add_to_error(experiments[i]->name, i + 1 == EXPERIMENT_COUNT);
    return NULL;
}

json_t *experiment_values(const struct experiment *experiment, json_t *given)
{
    json_t *values = json_object();
    const char *name = NULL;
    json_t *value = NULL;

    for (const struct parameter *parameter = experiment->parameters; parameter->name; parameter++)
        json_object_set_new(values, parameter->name, json_string(parameter->initial));

    json_object_foreach (given, name, value) {
        if (!json_object_get(values, name)) {
            set_error("The experiment %s has no --%s. It takes", experiment->name, name);
            for (const struct parameter *parameter = experiment->parameters; parameter->name;
                 parameter++)
                set_error("%s --%s%s", last_error(), parameter->name,
                          parameter[1].name ? "," : ".");
            json_decref(values);
            return NULL;
        }
        json_object_set(values, name, value);
    }
    return values;
}

/* A value that is not among the steps goes to the first or the last. */
static char *next_step(const char *steps, const char *current, int direction)
{
    text_list words = {0};

    split_text(&words, steps, " ");

    int place = find_name(current, (const char *const *)words.items, words.count);
    int count = (int)words.count;
    int next =
        place < 0 ? (direction > 0 ? 0 : count - 1) : MAX(0, MIN(count - 1, place + direction));
    char *value = count ? copy_text(words.items[next]) : NULL;

    text_list_free(&words);
    return value;
}

void experiment_step(const struct experiment *experiment, json_t *values,
                     const struct parameter *parameter, int direction)
{
    char *value = parameter->steps ? next_step(parameter->steps,
                                               json_member_text(values, parameter->name), direction)
                                   : experiment->step(values, direction);

    if (value)
        json_object_set_new(values, parameter->name, json_text(value));
    free(value);
}

char *in_plain_words(const char *text)
{
    static const char *const words[][2] = {
        {"fa3", "FlashAttention-3"},        {",icp=qk", " with Q and K rotated"},
        {",icp", " with rotation"},         {"im_dtype", "rotation's type"},
        {"input_dtype", "inputs' type"},    {"outlier_prob", "outlier chance"},
        {"outlier_scale", "column spread"}, {"_", " "},
    };
    struct buffer out = {0};

    while (*text) {
        size_t i = 0;

        while (i < COUNT(words) && !starts_with(text, words[i][0]))
            i++;
        if (i < COUNT(words))
            buffer_add_text(&out, words[i][1]);
        else
            buffer_add_byte(&out, *text);
        text += i < COUNT(words) ? strlen(words[i][0]) : 1;
    }
    return buffer_take(&out);
}

int read_number(double *out, const json_t *values, const char *name, double least, double most)
{
    const char *text = json_member_text(values, name);
    char *end = NULL;

    *out = strtod(text, &end);
    if (end == text || *end || !(*out >= least && *out <= most))
        return fail("%s takes a number from %g to %g, not '%s'.", name, least, most, text);
    return 0;
}

/* The last size that is given stands for any that are not. */
int read_sizes(long *out, int count, const json_t *values, const char *name, long most)
{
    const char *text = json_member_text(values, name);
    const char *at = text;
    bool is_good = true;

    for (int i = 0; i < count; i++) {
        char *end = (char *)at;

        out[i] = isdigit((unsigned char)*at) ? strtol(at, &end, 10) : i ? out[i - 1] : 0;
        is_good &= out[i] >= 1 && out[i] <= most;
        at = end + strspn(end, ",x ");
    }

    if (!is_good || *at)
        return fail("%s takes %s from 1 to %ld, not '%s'.", name,
                    count > 1 ? "whole numbers" : "a whole number", most, text);
    return 0;
}
