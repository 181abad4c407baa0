/* fp8swap scan */
#include "commands.h"
#include "console.h"

#include "base/text.h"
#include "core/results/precise.h"

#include <stdio.h>

static void add_member(struct buffer *line, const char *key, const char *text)
{
    buffer_add_text(line, key);
    json_append_text(line, text);
}

static void add_members(struct buffer *line, const char *members)
{
    text_list lines = {0};

    split_text(&lines, members, "\n");
    buffer_add_text(line, ", \"members\": ");
    json_append(line, json_texts(&lines));
    text_list_free(&lines);
}

/* Written by hand, as building 200,000 objects would take longer than opening the index. */
static void print_as_json(struct buffer *line, const struct batch *batch, size_t site)
{
    const struct plan *plan = batch->plan;
    struct site_ref ref = workspace_site(batch->workspace, site);
    enum precise precise = site_precise(batch->workspace, batch_trace(batch), site);
    const char *reason = site_reason(ref, plan->style);
    char *id = site_id(ref);

    add_member(line, "{\"id\": ", id);
    add_member(line, ", \"path\": ", ref.file->path);
    buffer_format(line,
                  ", \"line\": %u, \"column\": %u, \"kind\": \"%s\", \"status\": \"%s\", \"on\": "
                  "%s, \"generated\": %s",
                  ref.site->line, ref.site->column, kind_names[ref.site->kind],
                  status_names[site_status(ref)], plan_is_on(plan, site) ? "true" : "false",
                  ref.file->scan.generated ? "true" : "false");
    add_member(line, ", \"scope\": ", site_scope(ref));
    add_member(line, ", \"text\": ", site_text(ref));
    add_member(line, ", \"recipe\": ", plan_recipe_of(plan, site));
    add_member(line, ", \"reason\": ", reason ? reason : precise_reasons[precise]);
    add_member(line, ", \"precise\": ", precise ? precise_names[precise] : NULL);
    if (ref.site->kind == KIND_FUSION)
        add_members(line, scan_string(&ref.file->scan, ref.site->members));
    buffer_add_text(line, "}\n");

    fwrite(line->data, 1, line->length, stdout);
    free(id);
}

static void print_as_text(struct buffer *line, const struct batch *batch, size_t site)
{
    const struct plan *plan = batch->plan;
    struct site_ref ref = workspace_site(batch->workspace, site);
    enum precise precise = site_precise(batch->workspace, batch_trace(batch), site);
    enum obstacle obstacle = site_obstacle(ref, plan->style);

    buffer_format(line, "%s:%u:%u: %-9s ", ref.file->path, ref.site->line, ref.site->column,
                  kind_names[ref.site->kind]);
    add_on_one_line(line, site_text(ref));

    if (obstacle)
        buffer_format(line, "  [blocked: %s]", obstacle_reasons[obstacle]);
    else if (plan_is_on(plan, site))
        buffer_format(line, "  [on: %s]", plan_recipe_of(plan, site));
    else if (site_status(ref) == STATUS_UNLIKELY)
        buffer_add_text(line, "  [unlikely]");
    if (ref.site->kind == KIND_FUSION && !obstacle)
        buffer_format(line, "  [%s]", site_reason(ref, plan->style));
    if (precise)
        buffer_format(line, "  [precise: %s]", precise_reasons[precise]);
    if (ref.file->scan.generated)
        buffer_add_text(line, "  [generated]");

    print_field(buffer_text(line));
    putchar('\n');
}

static int list_sites(struct batch *batch)
{
    const struct options *options = batch->options;
    struct plan_request unselecting = batch->request;
    site_list sites = {0};
    struct buffer line = {0};

    /* Here --select says what to list, and switches nothing on. */
    unselecting.filters = (text_list){0};
    unselecting.has_default = false;
    if (batch_apply(batch, &unselecting) < 0)
        return -1;

    batch_find(&sites, batch,
               options->settings.model ? "kind:any ran:yes"
               : options->json         ? "kind:any status:any"
                                       : "kind:any");
    each_item (site, &sites) {
        buffer_truncate(&line, 0);
        (options->json ? print_as_json : print_as_text)(&line, batch, *site);
    }

    size_t hidden = batch->workspace->site_count - sites.count;
    if (!options->json && !options->selects.count)
        remark("%zu likely site%s in %zu file%s.%s", sites.count, plural(sites.count),
               batch->workspace->files.count, plural(batch->workspace->files.count),
               hidden ? " --select status:any lists the others too." : "");

    buffer_free(&line);
    free(sites.items);
    return 0;
}

enum exit_code scan_command(const struct options *options)
{
    struct batch batch;
    int status = batch_open(&batch, options);

    return batch_close(&batch, status < 0 ? status : list_sites(&batch));
}
