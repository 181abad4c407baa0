#include "report.h"

#include "base/text.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "describe.h"
#include "exports.h"
#include "gain.h"

#include <math.h>
#include <strings.h>

enum {
    MOST_COLUMNS = 8
};

/* A report is a few tables, which each format writes in its own way. */
struct writer {
    struct buffer text;
    bool is_csv;
    const char *table;
    size_t columns;
};

static bool has_suffix(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, suffix) == 0;
}

bool is_page_path(const char *path)
{
    return has_suffix(path, ".html");
}

int check_report_path(const char *path)
{
    if (is_page_path(path) || has_suffix(path, ".md") || has_suffix(path, ".csv"))
        return 0;
    return fail("A report's name ends in .html, .md or .csv, which '%s' does not.", path);
}

/* Every character that Markdown or a terminal would act on is defused. */
static void add_plainly(struct buffer *out, const char *text, bool is_csv)
{
    for (size_t i = 0, length = strlen(text); i < length;) {
        uint32_t character = 0;

        i += utf8_read(&character, text + i, length - i);
        if (is_csv ? character == '"'
                   : character < 0x80 && strchr("\\`*_[]<>|&~$!#", (int)character))
            buffer_add_byte(out, is_csv ? '"' : '\\');
        if (is_control(character))
            add_control_name(out, character);
        else
            utf8_add(out, character);
    }
}

static void add_text(struct writer *writer, const char *text)
{
    /* A spreadsheet would take such a cell for a formula. */
    bool looks_computed = *text && strchr("=+-@", text[strspn(text, " ")]);

    buffer_add_text(&writer->text, !writer->is_csv ? " " : looks_computed ? ",\"'" : ",\"");
    add_plainly(&writer->text, text, writer->is_csv);
    buffer_add_text(&writer->text, writer->is_csv ? "\"" : " |");
    writer->columns++;
}

static void add_number(struct writer *writer, double number)
{
    buffer_add_text(&writer->text, writer->is_csv ? "," : " ");
    if (!isnan(number))
        buffer_format(&writer->text, writer->is_csv ? "%.17g" : "%.6g", number);
    buffer_add_text(&writer->text, writer->is_csv ? "" : " |");
    writer->columns++;
}

static void start_row(struct writer *writer, const char *first)
{
    buffer_add_text(&writer->text, writer->is_csv ? writer->table : "|");
    writer->columns = 0;
    add_text(writer, first);
}

static void end_row(struct writer *writer)
{
    while (writer->is_csv && writer->columns++ < MOST_COLUMNS)
        buffer_add_byte(&writer->text, ',');
    buffer_add_text(&writer->text, writer->is_csv ? "\r\n" : "\n");
}

/* In CSV, the first column says which table a row is of. */
static void start_table(struct writer *writer, const char *name, const char *const *headings)
{
    size_t count = 1;

    writer->table = "table";
    buffer_add_text(&writer->text, writer->is_csv ? "" : "\n");
    start_row(writer, headings[0]);
    for (; headings[count]; count++)
        add_text(writer, headings[count]);
    end_row(writer);

    for (size_t i = 0; !writer->is_csv && i <= count; i++)
        buffer_add_text(&writer->text, i < count ? "|---" : "|\n");
    writer->table = name;
}

static void add_metrics(struct writer *writer, const char *name, const metric_list *metrics)
{
    if (metrics->count)
        start_table(writer, name,
                    (const char *[]){name, "baseline", "patched", "delta", "95% low", "95% high",
                                     "noise", "caveat", NULL});

    each_item (metric, metrics) {
        double numbers[] = {metric->baseline, metric->patched, metric_delta(metric),
                            metric->low,      metric->high,    metric->noise};

        start_row(writer, metric->name);
        for (size_t i = 0; i < COUNT(numbers); i++)
            add_number(writer, numbers[i]);
        add_text(writer, metric_caveat(metric) ? metric_caveat(metric) : "");
        end_row(writer);
    }
}

static void add_sites(struct writer *writer, const struct result *result)
{
    start_table(writer, "site",
                (const char *[]){"site", "recipe", "calls", "share of FLOPs", "SQNR dB", "clipped",
                                 "flushed", NULL});

    each_item (site, &result->sites) {
        const statistics_list *statistics = &site->activity.statistics;
        char *recipes = recipes_of_site(site);
        double numbers[] = {(double)site->activity.calls, site->share,
                            statistics_worst_sqnr(statistics), statistics_clipped(statistics),
                            statistics_flushed(statistics)};

        start_row(writer, site->id);
        add_text(writer, recipes);
        for (size_t i = 0; i < COUNT(numbers); i++)
            add_number(writer, numbers[i]);
        end_row(writer);
        free(recipes);
    }
}

static void add_rules(struct writer *writer, const json_t *rules)
{
    const json_t *rule = NULL;
    size_t i = 0;

    if (json_array_size(rules))
        start_table(writer, "rule", (const char *[]){"rule", "recipe", "site", NULL});

    json_array_foreach (rules, i, rule) {
        start_row(writer, json_member_text(rule, "glob"));
        add_text(writer, json_object_get(rule, "recipe") ? json_member_text(rule, "recipe")
                                                         : "the site's own");
        add_text(writer, json_object_get(rule, "site") ? json_member_text(rule, "site") : "all");
        end_row(writer);
    }
}

static void add_texts(struct writer *writer, const struct result *result)
{
    if (result->texts.count)
        start_table(writer, "text",
                    (const char *[]){"text", "prompt", "baseline", "patched",
                                     "first different byte", NULL});

    each_item (text, &result->texts) {
        start_row(writer, text->name);
        add_text(writer, text->prompt);
        add_text(writer, text->baseline);
        add_text(writer, text->patched);
        add_number(writer, text->first_difference < 0 ? NAN : (double)text->first_difference);
        end_row(writer);
    }
}

static void add_share(struct writer *writer, const char *name, double share)
{
    start_row(writer, name);
    add_number(writer, share);
    end_row(writer);
}

static void add_fact(struct writer *writer, const char *name, const char *value)
{
    if (*value) {
        start_row(writer, name);
        add_text(writer, value);
        end_row(writer);
    }
}

/* Those that hold nothing of the user's. */
static void add_public_facts(struct writer *writer, const struct kept_run *run)
{
    const struct result *result = run->result;

    add_fact(writer, "revision", result->revision);
    add_fact(writer, "scheme", result->scheme);
    add_fact(writer, "recipe", result->recipe);
    add_fact(writer, "fp8swap", run->program_version);
    if (!result->metrics.count)
        return;

    add_share(writer, "share of matrix FLOPs emulated", result->flops_emulated);
    add_share(writer, "share of matrix FLOPs switched off", result->flops_off);
    add_share(writer, "share of matrix FLOPs unreached", unreached_share(result));
    if (result->weights_not_run > 0)
        add_share(writer, "share of weights that text does not run", result->weights_not_run);

    add_fact(writer, "weights", result->is_untrained ? "untrained" : "");
    add_fact(writer, "device", result->device_name);
    add_fact(writer, "standing", standing_of(result));
    add_fact(writer, "time", run->time);
    add_fact(writer, "PyTorch", result->torch_version);
}

static void add_facts(struct writer *writer, const struct kept_run *run)
{
    const struct result *result = run->result;

    start_table(writer, "run", (const char *[]){"condition", "value", NULL});
    add_fact(writer, "code", run->workspace_name);
    add_fact(writer, "model", run->model);
    add_fact(writer, "data", result->data);
    add_fact(writer, "first sample", result->first_sample);
    add_public_facts(writer, run);
    add_fact(writer, "first NaN", result->first_nan);
    each_item (note, &result->notes)
        add_fact(writer, "note", *note);
}

/* Indented code ends at no fence that its text could hold. */
static void add_code(struct writer *writer, const char *name, const char *introduction,
                     const char *code)
{
    if (writer->is_csv) {
        add_fact(writer, name, code);
        return;
    }

    buffer_format(&writer->text, "\n%s\n\n    ", introduction);
    for (; *code; code++) {
        buffer_add_byte(&writer->text, *code);
        buffer_add_text(&writer->text, *code == '\n' || *code == '\r' ? "    " : "");
    }
    buffer_add_byte(&writer->text, '\n');
}

static void add_gain(struct writer *writer, const struct result *result, const struct gpu *gpu)
{
    struct buffer text = {0};

    describe_gain(&text, &result->outline, gpu ? gpu : guess_gpu(result->device_name));
    while (text.length && text.data[text.length - 1] == '\n')
        buffer_truncate(&text, text.length - 1);

    writer->table = "run";
    if (text.length)
        add_code(writer, "gain", "What it gains:", text.data + strspn(text.data, "\n"));
    buffer_free(&text);
}

static void add_run_command(struct buffer *out, const struct kept_run *run, const char *plan)
{
    buffer_format(out, "fp8swap run --plan %s --device ", plan);
    add_shell_word(out, run->result->device);
    buffer_add_byte(out, ' ');
    add_shell_words(out, &run->arguments);
}

static void add_how_to_repeat(struct writer *writer, const struct kept_run *run)
{
    char *plan = json_dumps(run->plan, JSON_ENSURE_ASCII | (writer->is_csv ? 0 : JSON_INDENT(2)));
    struct buffer command = {0};

    add_run_command(&command, run, "plan.json");
    writer->table = "run";
    add_code(writer, "command", "To repeat it, run", buffer_text(&command));
    add_code(writer, "plan.json", "with this as plan.json:", plan ? plan : "");
    buffer_free(&command);
    free(plan);
}

static void add_tables(struct writer *writer, const struct kept_run *run, const struct gpu *gpu)
{
    if (!writer->is_csv)
        buffer_format(&writer->text, "# fp8swap run %ld\n", run->number);

    add_metrics(writer, "metric", &run->result->metrics);
    add_metrics(writer, "held-out metric", &run->result->held_out_metrics);
    add_metrics(writer, "fresh metric", &run->result->fresh_metrics);
    add_sites(writer, run->result);
    add_rules(writer, json_object_get(run->plan, "rules"));
    add_texts(writer, run->result);
    add_facts(writer, run);
    add_gain(writer, run->result, gpu);
    add_how_to_repeat(writer, run);
}

int write_report(const struct report *report, const char *path)
{
    struct writer writer = {.is_csv = has_suffix(path, ".csv")};

    if (check_report_path(path) < 0)
        return -1;
    if (is_page_path(path))
        write_page(&writer.text, report);
    else
        add_tables(&writer, report->run, report->gpu);

    int status = write_file(path, &writer.text);
    buffer_free(&writer.text);
    return status;
}

/* The Hub reads it, and takes only a model's name as the base: no folder. */
static void add_front_matter(struct buffer *out, const char *model, json_t *licence)
{
    const char *key = NULL;
    json_t *value = NULL;

    buffer_add_text(out, "---\nlibrary_name: transformers\ntags: [compressed-tensors, fp8swap]\n");
    json_object_foreach (licence, key, value) {
        buffer_format(out, "%s: ", key);
        json_append_text(out, json_string_value(value));
        buffer_add_byte(out, '\n');
    }
    if (*model != '/') {
        buffer_add_text(out, "base_model: ");
        json_append_text(out, model);
        buffer_add_text(out, "\nbase_model_relation: quantized\n");
    }
    buffer_add_text(out, "---\n");
}

/* A path from the checkpoint's folder, unless that would tell where the user's files lie. */
static char *path_for_card(const char *path, const char *folder)
{
    char *home = path_absolute("~");
    char *above = copy_text(folder);
    struct buffer relative = {0};

    while (strlen(above) > 1 && !path_within(path, above)) {
        replace_text(&above, path_parent(above));
        buffer_add_text(&relative, "../");
    }

    bool enters_home =
        path_within(path, home) && !same_text(above, home) && !path_within(above, home);
    if (strlen(above) > 1 && !enters_home) {
        buffer_add_text(&relative, path_within(path, above));
    } else {
        buffer_truncate(&relative, 0);
        buffer_format(&relative, "PATH/TO/%s", path_name(path));
    }
    free(above);
    free(home);
    return buffer_take(&relative);
}

/* They start at --hf, which finds the installed library by itself on any machine. */
static void list_public_arguments(text_list *out, const struct kept_run *run, const char *folder)
{
    const char *model = run->model + strlen("hf:");

    for (size_t i = 0; i < run->arguments.count; i++) {
        const char *word = out->count == 1 ? model : run->arguments.items[i];

        if (same_text(word, "--revision"))
            i++;
        else if (!run->result->metrics.count && starts_with(word, "--samples="))
            continue;
        else if (out->count || same_text(word, "--hf"))
            list_push(out, *word == '/' ? path_for_card(word, folder) : copy_text(word));
    }
    if (*run->result->revision)
        list_push(out, format_text("--revision=%s", run->result->revision));
}

/* "16 of 40 samples from /data/a.txt (column text)" loses its file. */
static void add_public_data(struct writer *writer, const char *data)
{
    const char *file = strstr(data, " from /");
    char *text = file ? format_text("%.*s from the publisher's own data", (int)(file - data), data)
                      : copy_text(data);

    add_fact(writer, "data", text);
    free(text);
}

void write_model_card(struct buffer *out, const struct checkpoint *checkpoint, const char *folder)
{
    const struct kept_run *run = &checkpoint->run;
    const char *model = run->model + strlen("hf:");
    struct writer writer = {0};
    struct buffer command = {0};
    struct kept_run elsewhere = {.result = run->result};

    list_public_arguments(&elsewhere.arguments, run, folder);
    add_front_matter(&writer.text, model, checkpoint->licence);
    buffer_add_text(&writer.text, "\n# ");
    add_plainly(&writer.text, path_name(model), false);
    buffer_format(&writer.text, ", quantised\n\nThis compressed-tensors checkpoint has %s. It is ",
                  checkpoint->contents);
    describe_size(&writer.text, checkpoint);
    buffer_add_text(&writer.text, ".\n\n## Accuracy\n\n");
    buffer_add_text(
        &writer.text,
        !run->result->metrics.count
            ? "It was not measured.\n"
            : "fp8swap measured these by emulating the quantisation: "
              "\"baseline\" is the original model, and \"patched\" is this one. They were not "
              "measured in a serving engine.\n");
    add_metrics(&writer, "metric", &run->result->metrics);
    add_metrics(&writer, "metric, on held-out samples", &run->result->held_out_metrics);
    add_metrics(&writer, "metric, as loaded by transformers", &checkpoint->loaded);
    add_rules(&writer, json_object_get(run->plan, "rules"));
    start_table(&writer, "run", (const char *[]){"condition", "value", NULL});
    add_public_data(&writer, run->result->data);
    add_public_facts(&writer, run);
    add_gain(&writer, run->result, NULL);

    add_run_command(&command, &elsewhere, CHECKPOINT_PLAN);
    add_code(&writer, "command",
             "To measure it again, run this in the checkpoint's folder:", buffer_text(&command));
    buffer_add_text(out, buffer_text(&writer.text));
    text_list_free(&elsewhere.arguments);
    buffer_free(&writer.text);
    buffer_free(&command);
}
