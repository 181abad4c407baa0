/* What Tab offers in a prompt. */
#include "prompt.h"

#include "core/lab/gpus.h"
#include "core/system/files.h"
#include "core/system/paths.h"

static void offer(text_list *out, const char *candidate, const char *text)
{
    if (starts_with(candidate, text))
        list_push(out, copy_text(candidate));
}

static void complete_path(text_list *out, const char *text)
{
    const char *stem = path_name(text);
    char *typed_folder = copy_bytes(text, (size_t)(stem - text));
    char *folder = path_absolute(*typed_folder ? typed_folder : ".");
    text_list names = {0};

    list_folder(&names, folder);
    each_item (name, &names) {
        if (!starts_with(*name, stem) || (**name == '.' && *stem != '.'))
            continue;

        char *path = path_join(folder, *name);
        list_push(out, format_text("%s%s%s", typed_folder, *name, is_folder(path) ? "/" : ""));
        free(path);
    }

    text_list_free(&names);
    free(folder);
    free(typed_folder);
}

static void complete_word(text_list *out, enum completion completion, const char *text)
{
    text_list themes = {0};

    if (completion == COMPLETE_PATH)
        complete_path(out, text);
    if (lists_choices(completion)) {
        struct prompt prompt = {.candidates = *out};

        find_choices(&prompt, completion, text);
        *out = prompt.candidates;
        free(prompt.helps.items);
    }
    for (int i = ACTION_NONE + 1; completion == COMPLETE_COMMAND && i < ACTION_COUNT; i++)
        offer(out, actions[i].name, text);

    for (const struct gpu *gpu = gpus; completion == COMPLETE_GPU && gpu->name; gpu++)
        offer(out, gpu->name, text);

    if (completion == COMPLETE_THEME)
        theme_names(&themes);
    each_item (theme, &themes)
        offer(out, *theme, text);
    text_list_free(&themes);
}

void find_completions(text_list *out, enum completion completion, const char *text)
{
    const char *space = completion == COMPLETE_COMMAND ? strchr(text, ' ') : NULL;

    if (!space) {
        complete_word(out, completion, text);
        return;
    }

    /* The argument of a command. */
    char *name = copy_bytes(text, (size_t)(space - text));
    complete_word(out, actions[action_named(name)].completion, space + 1);
    each_item (candidate, out)
        replace_text(candidate, format_text("%s %s", name, *candidate));
    free(name);
}
