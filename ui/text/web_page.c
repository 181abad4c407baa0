/* A run as one web page: its metrics, the map, the causes and the frontier. */
#include "report.h"

#include "describe.h"
#include "explanations.h"
#include "gain.h"
#include "grid.h"

#include <math.h>

enum {
    MOST_EXPLAINED = 400,
    CHART_WIDTH = 640,
    CHART_HEIGHT = 240,
    CHART_MARGIN = 60,
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<style>\n"
    "body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 "
    "1em; color: #222; background: #fff }\n"
    "pre { font: 13px/1.25 'DejaVu Sans Mono', Menlo, Consolas, monospace; overflow-x: auto }\n"
    "pre.text { white-space: pre-wrap; line-height: 1.6 }\n"
    ".map { overflow-x: auto } table { border-spacing: 2px; font-size: 12px }\n"
    "th { font-weight: normal; color: #555 } th:first-child { text-align: right }\n"
    "td { padding: 0; min-width: 20px; height: 20px } td a { display: block; height: 20px }\n"
    ".off { background: #eee } .on { background: #cfd8dc }\n"
    ".s0 { background: #fdf0d0 } .s1 { background: #fbc97a } .s2 { background: #f08a4b } .s3 { "
    "background: #d6402f }\n"
    "section { border-top: 1px solid #ccc } section:target { background: #fffbe8 }\n"
    "svg { max-width: 100%; font-size: 12px }\n"
    "</style>\n";

/* Users' text stays text: in an element, and in an attribute between double quotes. */
static void add_escaped(struct buffer *out, const char *text)
{
    for (size_t i = 0, length = strlen(text); i < length;) {
        uint32_t character = 0;

        i += utf8_read(&character, text + i, length - i);
        if (character < 0x80 && strchr("<>&\"'", (int)character))
            buffer_format(out, "&#%u;", character);
        else if (character != '\n' && is_control(character))
            add_control_name(out, character);
        else
            utf8_add(out, character);
    }
}

/* It empties the text. */
static void add_element(struct buffer *out, const char *tag, struct buffer *text)
{
    if (text->length) {
        buffer_format(out, "<%s>", tag);
        add_escaped(out, buffer_text(text));
        buffer_format(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
    }
    buffer_free(text);
}

static void add_summary(struct buffer *out, const struct report *report)
{
    const struct result *result = report->run->result;
    struct buffer text = {0};

    buffer_format(out, "<title>fp8swap run %ld</title>\n<h1>fp8swap run %ld</h1>\n",
                  report->run->number, report->run->number);
    describe_conditions(&text, result);
    buffer_format(&text, "; %s. %s", standing_of(result),
                  result->is_untrained ? UNTRAINED_WARNING : "");
    describe_held_out(&text, result);
    add_element(out, "p", &text);

    describe_metrics(&text, &result->metrics);
    describe_yardstick(&text, result);
    buffer_add_byte(&text, '\n');
    describe_gain_in_a_line(&text, &result->outline,
                            report->gpu ? report->gpu : guess_gpu(result->device_name));
    describe_rules(&text, report->run->plan);
    add_element(out, "pre", &text);

    each_item (note, &result->notes) {
        buffer_add_text(&text, *note);
        add_element(out, "p", &text);
    }
}

/* NULL where the layer is off, or was not estimated. */
static const struct estimate *estimate_of(const struct report *report, struct layer_ref layer)
{
    return find_estimate(report->estimates, layer.site, layer.path,
                         selection_layer_recipe(report->selection, layer.site, layer.path));
}

static const struct estimate *explanation_of(const struct report *report,
                                             const struct estimate *estimate)
{
    return find_explained(report->estimates, estimate->site, estimate->path, estimate->recipe);
}

/* The layers that are on and have an estimate, the worst first. */
struct ranked_layers {
    LIST(const struct estimate *) all;
    double harm;
};

static int compare_harms(const void *left, const void *right)
{
    double a = (*(const struct estimate *const *)left)->harm;
    double b = (*(const struct estimate *const *)right)->harm;

    return (a < b) - (a > b);
}

static void add_cell(struct buffer *out, const struct report *report, const layer_list *cell,
                     const struct ranked_layers *ranked)
{
    const struct estimate *worst = NULL;
    bool is_on = false;
    size_t place = 0;

    each_item (layer, cell) {
        const struct estimate *own = estimate_of(report, *layer);

        is_on |= selection_layer_recipe(report->selection, layer->site, layer->path) != NULL;
        worst = own && (!worst || own->harm > worst->harm) ? own : worst;
    }
    if (!worst) {
        buffer_format(out, "<td class=\"%s\"></td>", is_on ? "on" : cell->count ? "off" : "");
        return;
    }

    while (ranked->all.items[place] != worst)
        place++;
    double level = ceil(log2(worst->harm * (double)ranked->all.count / ranked->harm));
    buffer_format(out, "<td class=\"s%.0f\"><a href=\"#layer%zu\" title=\"",
                  fmin(3, level > 0 ? level : 0), place);
    add_escaped(out, worst->path);
    buffer_add_text(out, "\"></a></td>");
}

static void add_heading_cell(struct buffer *out, const char *group, const char *name)
{
    struct buffer text = {0};

    buffer_format(&text, "%s%s%s ", group, *group ? "." : "", name);
    add_element(out, "th", &text);
}

static void add_stack(struct buffer *out, const struct report *report, const struct stack *stack,
                      const struct ranked_layers *ranked)
{
    buffer_add_text(out, stack->is_rest ? "<table>" : "<table><tr><th></th>");
    for (size_t row = 0; row < stack->rows.count; row++) {
        buffer_add_text(out, stack->is_rest ? "<tr>" : "");
        add_heading_cell(out, "",
                         stack->rows.items[row] + (stack->is_rest ? 0 : stack->label_start));
        if (stack->is_rest)
            add_cell(out, report, cell_at(stack, row, 0), ranked);
    }

    for (size_t column = 0; !stack->is_rest && column < stack->columns.count; column++) {
        buffer_add_text(out, "<tr>");
        add_heading_cell(out, stack->columns.items[column].group,
                         stack->columns.items[column].name);
        for (size_t row = 0; row < stack->rows.count; row++)
            add_cell(out, report, cell_at(stack, row, column), ranked);
    }
    buffer_add_text(out, "</table>\n");
}

static void add_map(struct buffer *out, const struct report *report, const layer_list *layers,
                    const struct ranked_layers *ranked)
{
    stack_list grid = {0};

    buffer_add_text(out, "<h2>Map</h2>\n<p>Each line is a product, and each column a block. Each "
                         "shade does twice the "
                         "harm of the one before, and pale grey is off. A click leads to the "
                         "cause.</p>\n<div class=\"map\">");
    grid_build(&grid, layers, report->selection->workspace);
    each_item (stack, &grid)
        add_stack(out, report, stack, ranked);
    buffer_add_text(out, "</div>\n");
    grid_free(&grid);
}

static const char *bar_cell(double level)
{
    static const char *const cells[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

    return cells[(int)ceil(level * 8)];
}

static const char *heat_cell(double level)
{
    static const char *const cells[] = {" ", " ", "░", "▒", "▓", "█"};

    return cells[(int)ceil(level * 5)];
}

static void add_explanation(struct buffer *out, const struct report *report,
                            const struct estimate *estimate, double share)
{
    const struct estimate *found = explanation_of(report, estimate);
    struct explained layer = explained_in(report->selection->workspace, found ? found : estimate);
    struct buffer text = {0};
    fix_list fixes = {0};

    layer.hides_samples = !report->has_samples;
    buffer_format(&text, "%s: ", *estimate->path ? estimate->path : "The model itself");
    describe_share(&text, 0, share);
    buffer_add_text(&text, " of the harm");
    add_element(out, "h3", &text);
    if (!found)
        return;

    buffer_add_text(&text, found == estimate ? "" : "Before it was given its present recipe: ");
    describe_cause(&text, layer);
    add_element(out, "p", &text);

    describe_charts(&text, layer, bar_cell, heat_cell);
    if (found->has_fixes) {
        list_tried_fixes(
            &fixes,
            (struct patient){
                report->selection, report->baseline, {found->site, found->path}, found->recipe},
            report->estimates);
        buffer_add_byte(&text, '\n');
        describe_fixes(&text, &fixes, found->harm);
    }
    add_element(out, "pre", &text);
    fixes_free(&fixes);
}

static void list_layers(layer_list *layers, struct ranked_layers *ranked,
                        const struct report *report)
{
    for (size_t site = 0; site < report->baseline->site_count; site++) {
        enum site_kind kind = workspace_site(report->selection->workspace, site).site->kind;

        each_item (layer, &report->baseline->sites[site].layers) {
            const struct estimate *estimate =
                estimate_of(report, (struct layer_ref){site, layer->path});

            if (is_on_map(kind, report->selection->recipes[site] != NULL))
                list_push(layers, (struct layer_ref){site, layer->path});
            if (estimate) {
                list_push(&ranked->all, estimate);
                ranked->harm += estimate->harm;
            }
        }
    }
    list_sort(&ranked->all, compare_harms);
}

static void add_causes(struct buffer *out, const struct report *report,
                       const struct ranked_layers *ranked)
{
    buffer_add_text(out, "<h2>Why each layer hurts</h2>\n");
    for (size_t i = 0; i < MIN(ranked->all.count, MOST_EXPLAINED); i++) {
        const struct estimate *estimate = ranked->all.items[i];

        buffer_format(out, "<section id=\"layer%zu\">", i);
        add_explanation(out, report, estimate,
                        ranked->harm > 0 ? estimate->harm / ranked->harm : 0);
        buffer_add_text(out, "</section>\n");
    }
}

static double delta_of(const json_t *point)
{
    return json_member_number(
        point, json_is_number(json_object_get(point, "measured")) ? "measured" : "predicted");
}

static void add_frontier(struct buffer *out, const json_t *points)
{
    const json_t *point = NULL;
    double low = 0;
    double high = 1e-30;
    size_t i = 0;

    json_array_foreach (points, i, point) {
        low = fmin(low, delta_of(point));
        high = fmax(high, delta_of(point));
    }

    buffer_add_text(out, "<h2>Frontier</h2>\n<p>The delta of ");
    add_escaped(out, json_member_text(json_array_get(points, 0), "metric"));
    buffer_format(out,
                  " against the saving. Small dots are predicted, large ones measured, and the red "
                  "one was chosen.</p>\n"
                  "<svg viewBox=\"-%d -10 %d %d\" width=\"%d\"><path d=\"M0 0V%dH%d\" "
                  "fill=\"none\" stroke=\"#555\"/>"
                  "<g text-anchor=\"end\"><text x=\"-6\" y=\"4\">%.3g</text><text x=\"-6\" "
                  "y=\"%d\">%.3g</text></g>",
                  CHART_MARGIN, CHART_WIDTH + 2 * CHART_MARGIN, CHART_HEIGHT + 40,
                  CHART_WIDTH + 2 * CHART_MARGIN, CHART_HEIGHT, CHART_WIDTH, high, CHART_HEIGHT,
                  low);
    for (int percent = 0; percent <= 100; percent += 25)
        buffer_format(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%d%%</text>",
                      CHART_WIDTH * percent / 100, CHART_HEIGHT + 20, percent);

    json_array_foreach (points, i, point) {
        double saving = json_member_number(point, "saving");
        bool is_measured = json_is_number(json_object_get(point, "measured"));

        if (is_measured || json_is_number(json_object_get(point, "predicted")))
            buffer_format(out,
                          "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%d\" fill=\"%s\"><title>%.0f%%: "
                          "%.3g</title></circle>\n",
                          CHART_WIDTH * saving,
                          CHART_HEIGHT * (high - delta_of(point)) / (high - low),
                          is_measured ? 6 : 2,
                          json_is_true(json_object_get(point, "chosen")) ? "#d6402f" : "#37638f",
                          100 * saving, delta_of(point));
    }
    buffer_add_text(out, "</svg>\n");
}

static void add_samples(struct buffer *out, const struct result *result)
{
    struct buffer text = {0};
    const json_t *sample = NULL;
    const json_t *token = NULL;
    size_t i = 0;
    size_t j = 0;

    buffer_add_text(out, "<h2>Samples</h2>\n");
    json_array_foreach (result->tokens, i, sample) {
        buffer_add_text(out, i ? "<pre class=\"text\">"
                               : "<p>A darker token has a larger KL.</p>\n<pre class=\"text\">");
        json_array_foreach (sample, j, token) {
            int shade = token_shade(result, token);

            buffer_format(out, "<span class=\"%s%d\" title=\"KL %.3g\">", shade ? "s" : "plain",
                          shade, token_kl(token));
            add_escaped(out, json_member_text(token, "text"));
            buffer_add_text(out, "</span>");
        }
        buffer_add_text(out, "</pre>\n");
    }

    describe_first_sample(&text, result);
    describe_writing(&text, result);
    describe_texts(&text, result, true);
    add_element(out, "pre class=\"text\"", &text);
}

void write_page(struct buffer *out, const struct report *report)
{
    const struct result *result = report->run->result;
    struct ranked_layers ranked = {0};
    struct buffer sites = {0};
    layer_list layers = {0};

    buffer_add_text(out, head);
    add_summary(out, report);
    if (report->estimates)
        list_layers(&layers, &ranked, report);
    if (ranked.all.count) {
        add_map(out, report, &layers, &ranked);
    } else {
        buffer_add_text(
            out,
            "<h2>Sites</h2>\n<p>This run's layers were not estimated, so there is no map.</p>\n");
        describe_sites(&sites, result, 0);
        add_element(out, "pre", &sites);
    }

    if (json_array_size(result->frontier))
        add_frontier(out, result->frontier);
    if (report->has_samples)
        add_samples(out, result);
    if (ranked.all.count)
        add_causes(out, report, &ranked);
    free(ranked.all.items);
    free(layers.items);
}
