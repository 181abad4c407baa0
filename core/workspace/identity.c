#include "identity.h"

#include "core/fetch/keep.h"
#include "core/system/paths.h"

#include <inttypes.h>

enum {
    STAMPED_DEPTH = 2 /* reaches the files of a folder that has one folder for each class */
};

char *model_location(const char *model)
{
    return is_folder(model) ? path_absolute(model) : format_text("%s", model);
}

char *model_identity(const struct open_request *request)
{
    const struct eval_settings *settings = request->settings;
    struct buffer identity = {0};

    if (settings && settings->model) {
        char *location = model_location(settings->model);

        buffer_format(&identity, "hf:%s", location);
        free(location);
    } else if (settings) {
        buffer_add_text(&identity, "command:");
        add_shell_words(&identity, &settings->command);
    } else if (request->evaluator) {
        char *path = path_before_keeping(request->evaluator);

        buffer_format(&identity, "file:%s", path);
        free(path);
    }
    return buffer_take(&identity);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as `depth` */
static void add_stamps(struct buffer *out, const char *path, int depth)
{
    struct stamp stamp = stamp_of(path);
    text_list names = {0};

    if (is_file(path))
        buffer_format(out, "%s %" PRIu64 " %" PRIu64 "\n", path_name(path), stamp.size,
                      stamp.modified);
    else if (depth > 0 && is_folder(path))
        list_folder(&names, path);

    each_item (name, &names) {
        char *inner = path_join(path, *name);

        if (**name != '.')
            add_stamps(out, inner, depth - 1);
        free(inner);
    }
    text_list_free(&names);
}

char *evaluation_identity(const struct open_request *request)
{
    const struct eval_settings *settings = request->settings;
    json_t *object = eval_settings_to_json(settings);
    char *model = model_identity(request);
    struct buffer facts = {0};

    json_object_del(object, "model");
    json_append(&facts, object);
    if (request->evaluator)
        add_stamps(&facts, request->evaluator, 0);
    if (settings && settings->model)
        add_stamps(&facts, settings->model, 1);
    if (settings && settings->original)
        add_stamps(&facts, settings->original, 1);
    if (settings && settings->data)
        add_stamps(&facts, settings->data, STAMPED_DEPTH);
    if (settings && settings->calibration)
        add_stamps(&facts, settings->calibration, STAMPED_DEPTH);

    replace_text(&model,
                 format_text("%s\n%016" PRIx64, model, hash_bytes(facts.data, facts.length)));
    buffer_free(&facts);
    return model;
}

uint64_t code_hash(const struct workspace *workspace)
{
    char *model = model_identity(&workspace->request);
    uint64_t hashes[2] = {hash_bytes(model, strlen(model))};

    each_item (file, &workspace->files) {
        hashes[1] = file->hash;
        hashes[0] = hash_bytes(hashes, sizeof hashes);
    }
    free(model);
    return hashes[0];
}

char *path_for_model(enum place place, const char *folder, const struct workspace *workspace,
                     const char *suffix)
{
    char *text = model_identity(&workspace->request);

    replace_text(&text, format_text("%s%s", workspace->identity, text));
    replace_text(&text, user_path_for(place, folder, workspace->name, text, suffix));
    return text;
}
