/* What a selection asks of each file. */
#include "patch.h"

#include "core/system/paths.h"
#include "core/workspace/packages.h"

static bool any_recipe(const struct swap *swap, bool (*holds)(const char *recipe))
{
    each_item (rule, &swap->rules)
        if (holds(rule->recipe))
            return true;
    return swap->recipe && holds(swap->recipe);
}

char *name_calibration(const struct selection *selection, const char *from)
{
    const char *known =
        selection->saved_calibration ? selection->saved_calibration : selection->calibration;
    char *values = known ? copy_text(known) : calibration_in_tree(selection->workspace);
    char *folder = patch_folder(selection->workspace);
    struct buffer name = {0};

    replace_text(&values, path_absolute(values));
    replace_text(&folder, path_absolute(folder));

    const char *inside = path_within(values, folder);
    for (const char *at = from; inside && *at; at++)
        buffer_add_text(&name, *at == '/' ? "../" : "");
    buffer_add_text(&name, inside ? inside : values);

    free(folder);
    free(values);
    return buffer_take(&name);
}

static void want_swap(struct swap *out, const struct selection *selection, struct site_ref ref,
                      size_t site)
{
    const struct source_file *holder = ref.file->host ? ref.file->host : ref.file;

    *out = (struct swap){0};
    if (!goes_in_plan(selection, site))
        swap_selected(out, selection, site);

    if (any_recipe(out, recipe_needs_calibration)) {
        char *path = path_join(selection->workspace->patch_prefix, holder->path);

        out->calibration = name_calibration(selection, path);
        free(path);
    }
    if (!ref.site->is_layer && any_recipe(out, recipe_has_state))
        out->site = site_id(ref);
}

/* A swap that means what the file says keeps the file's own spelling. */
static void choose_for_site(struct file_choice *out, const struct selection *selection,
                            struct site_ref ref, size_t site)
{
    layer_rule_list rules = {0};
    struct swap written;
    struct swap wanted;

    swap_written(&written, ref);
    want_swap(&wanted, selection, ref, site);

    bool is_kept = same_swap(&written, &wanted);
    if (is_kept)
        scan_rules(&rules, &ref.file->scan, ref.site->rules);
    for (size_t i = 0; !is_kept && i < wanted.rules.count; i++) {
        const struct rule *rule = &wanted.rules.items[i];

        list_push(&rules, (struct layer_rule){rule->glob, rule->recipe, rule->ignore_case});
    }

    if (!is_kept) {
        rules.keywords[KEYWORD_CALIBRATION] = wanted.calibration;
        rules.keywords[KEYWORD_SITE] = wanted.site;
    }

    out->difference_count += !is_kept;
    list_push(&out->recipes, is_kept ? site_written_recipe(ref) : wanted.recipe);
    list_push(&out->rules, rules);
    list_push(&out->swaps, wanted);
    swap_free(&written);
}

/* Takes over the text. */
static const char *keep_text(struct file_choice *choice, char *text)
{
    list_push(&choice->texts, text);
    return text;
}

/* Its sites go on the end of the host's lists, where they are only held. */
static void choose_for_guest(struct file_choice *out, const struct selection *selection,
                             const struct source_file *guest)
{
    for (size_t i = 0; i < guest->scan.sites.count; i++) {
        struct site_ref ref = {guest, &guest->scan.sites.items[i]};

        choose_for_site(out, selection, ref, guest->first_site + i);
        if (*list_last(&out->recipes) && !ref.site->obstacle)
            list_push(&out->installed,
                      (struct installed_swap){keep_text(out, site_id(ref)),
                                              keep_text(out, installed_text(ref)),
                                              installed_repeat(ref), *list_last(&out->recipes),
                                              *list_last(&out->rules)});
    }
}

static bool names_guest_site(const struct workspace *workspace, const struct source_file *host,
                             const struct written_installed *entry)
{
    for (size_t i = workspace->own_count; i < workspace->files.count; i++)
        if (workspace->files.items[i].host == host &&
            find_installed(&workspace->files.items[i], &host->scan, entry))
            return true;
    return false;
}

/* Until a baseline has shown their package, a host's swaps are no sites, and stay as they are. */
static void choose_for_strangers(struct file_choice *out, const struct selection *selection,
                                 const struct source_file *host)
{
    const struct scan *scan = &host->scan;

    each_item (entry, &scan->installed) {
        if (names_guest_site(selection->workspace, host, entry))
            continue;
        if (selection->reverts_all) {
            out->difference_count++;
            continue;
        }

        list_push(&out->rules, (layer_rule_list){0});
        scan_rules(list_last(&out->rules), scan, entry->rules);
        list_push(&out->installed,
                  (struct installed_swap){
                      scan_string(scan, entry->id), scan_string(scan, entry->text), entry->repeat,
                      scan_string(scan, entry->recipe), *list_last(&out->rules)});
    }
}

void choose_for_file(struct file_choice *out, const struct selection *selection,
                     const struct source_file *file)
{
    const struct workspace *workspace = selection->workspace;

    *out = (struct file_choice){0};
    for (size_t i = 0; i < file->scan.sites.count; i++)
        choose_for_site(out, selection, (struct site_ref){file, &file->scan.sites.items[i]},
                        file->first_site + i);

    size_t own_differences = out->difference_count;
    for (size_t i = workspace->own_count; i < workspace->files.count; i++)
        if (workspace->files.items[i].host == file)
            choose_for_guest(out, selection, &workspace->files.items[i]);
    choose_for_strangers(out, selection, file);

    out->changes_installed = out->difference_count > own_differences;
    out->choice = (struct choice){.style = selection->style,
                                  .recipes = out->recipes.items,
                                  .rules = out->rules.items,
                                  .drops_apply = selection->reverts_all && file->scan.applies_plan};
}

void file_choice_free(struct file_choice *choice)
{
    each_item (swap, &choice->swaps)
        swap_free(swap);
    each_item (rules, &choice->rules)
        free(rules->items);
    text_list_free(&choice->texts);
    free(choice->installed.items);
    free(choice->swaps.items);
    free(choice->recipes.items);
    free(choice->rules.items);
}
