#include "history_files.h"

#include "core/fetch/address.h"
#include "core/plan/store.h"
#include "core/system/paths.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

static char *file_name_for(const struct workspace *workspace)
{
    return format_text("%016" PRIx64 ".json",
                       hash_bytes(workspace->identity, strlen(workspace->identity)));
}

static int compare_numbers(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void history_numbers(text_list *out, const char *kind)
{
    char *folder = user_path(PLACE_STATE, kind);

    if (is_folder(folder))
        list_folder(out, folder);
    list_sort(out, compare_numbers);
    free(folder);
}

/* Making a folder either succeeds or finds it there. */
static int claim_folder(long *number, char **folder, const char *parent)
{
    if (make_folders(parent) < 0)
        return -1;

    for (;;) {
        replace_text(folder, format_text("%s/%ld", parent, ++*number));
        if (mkdir(*folder, S_IRWXU) == 0)
            return 0;
        if (errno != EEXIST)
            return fail("Cannot make %s: %s.", *folder, strerror(errno));
    }
}

int history_claim(long *number, char **path, const char *kind, const struct workspace *workspace)
{
    char *parent = user_path(PLACE_STATE, kind);
    char *name = file_name_for(workspace);
    char *folder = NULL;
    text_list numbers = {0};

    *number = 0;
    history_numbers(&numbers, kind);
    each_item (taken, &numbers)
        *number = MAX(*number, strtol(*taken, NULL, 10));

    int status = claim_folder(number, &folder, parent);
    *path = status == 0 ? path_join(folder, name) : NULL;

    text_list_free(&numbers);
    free(folder);
    free(name);
    free(parent);
    return status;
}

char *history_path(const char *kind, const char *number, const struct workspace *workspace)
{
    char *folder = user_path(PLACE_STATE, kind);
    char *wanted = workspace ? file_name_for(workspace) : NULL;
    char *path = NULL;
    text_list names = {0};

    replace_text(&folder, path_join(folder, number));
    if (*number && !number[strspn(number, "0123456789")] && is_folder(folder))
        list_folder(&names, folder);
    each_item (name, &names)
        if (wanted ? same_text(*name, wanted) : ends_with(*name, ".json"))
            replace_text(&path, path_join(folder, *name));

    text_list_free(&names);
    free(wanted);
    free(folder);
    return path;
}

static void run_arguments(text_list *out, const struct open_request *request)
{
    each_item (target, &request->targets)
        list_push(out, address_for_display(*target));
    if (request->follow_imports)
        list_push(out, copy_text("--follow-imports"));

    if (!request->targets.count)
        list_push(out, copy_text("--demo"));
    if (request->settings) {
        eval_settings_arguments(out, request->settings);
    } else if (request->evaluator && request->targets.count) {
        list_push(out, copy_text("--eval"));
        list_push(out, copy_text(request->evaluator));
    }
}

char *time_stamp(void)
{
    time_t moment = time(NULL);
    struct tm parts;
    char stamp[32];

    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&moment, &parts));
    return copy_text(stamp);
}

json_t *history_heading(const char *format, int version, const struct workspace *workspace)
{
    char *model = plan_owner(workspace);
    char *stamp = time_stamp();
    text_list arguments = {0};

    run_arguments(&arguments, &workspace->request);

    json_t *heading =
        json_pack("{s:s, s:i, s:s, s:o, s:o, s:s, s:o}", "format", format, "version", version,
                  "time", stamp, "workspace", json_text(workspace->name), "model", json_text(model),
                  "fp8swap", VERSION, "arguments", json_texts(&arguments));
    text_list_free(&arguments);
    free(stamp);
    free(model);
    return heading;
}

bool is_listed_for(const char *model, const struct workspace *workspace)
{
    char *owner = workspace ? plan_owner(workspace) : NULL;
    json_t *as_stored = json_text(owner);
    bool is_listed = !owner || !*owner || same_text(model, json_string_value(as_stored));

    json_decref(as_stored);
    free(owner);
    return is_listed;
}
