#include "complete.h"

#include "core/lab/gpus.h"
#include "core/system/files.h"
#include "core/system/paths.h"
#include "gpu/emu/fp8emu.h"
#include "ui/terminal/theme.h"

#include <strings.h>

void offer_word(completion_list *out, const char *typed, const char *word, const char *help)
{
    if (strncasecmp(word, typed, strlen(typed)) == 0)
        list_push(out, (struct completion){copy_text(word), 0, copy_text(help ? help : "")});
}

void complete_after(completion_list *out, const char *text, size_t length, completer *complete,
                    const void *context)
{
    size_t first = out->count;

    complete(out, text + length, context);
    for (size_t i = first; i < out->count; i++) {
        struct completion *completion = &out->items[i];

        replace_text(&completion->text, format_text("%.*s%s", (int)length, text, completion->text));
        completion->word_start += length;
    }
}

void completions_free(completion_list *list)
{
    each_item (completion, list) {
        free(completion->text);
        free(completion->help);
    }
    free(list->items);
    *list = (completion_list){0};
}

static void complete_name(completion_list *out, const char *stem, const void *typed_folder)
{
    char *folder = path_absolute(same_text(typed_folder, "") ? "." : typed_folder);
    text_list names = {0};

    list_folder(&names, folder);
    each_item (name, &names) {
        if (!starts_with(*name, stem) || (**name == '.' && *stem != '.'))
            continue;

        char *path = path_join(folder, *name);
        replace_text(name, format_text("%s%s", *name, is_folder(path) ? "/" : ""));
        offer_word(out, stem, *name, NULL);
        free(path);
    }

    text_list_free(&names);
    free(folder);
}

void complete_path(completion_list *out, const char *text, const void *context)
{
    char *typed_folder = copy_bytes(text, (size_t)(path_name(text) - text));

    (void)context;
    complete_after(out, text, strlen(typed_folder), complete_name, typed_folder);
    free(typed_folder);
}

struct word_finder {
    completion_list *out;
    const char *typed;
};

static void offer_recipe_word(void *context, const char *word, const char *help)
{
    struct word_finder *finder = context;

    offer_word(finder->out, finder->typed, word, help);
}

/* The values of a setting; or for NULL, the words that begin a part of a recipe. */
static void complete_setting(completion_list *out, const char *word, const void *setting)
{
    fp8emu_recipe_words(setting, offer_recipe_word, &(struct word_finder){out, word});
}

void complete_recipe(completion_list *out, const char *text, const void *context)
{
    const char *part = strrchr(text, ',') ? strrchr(text, ',') + 1 : text;
    const char *start = part + strspn(part, " ");
    char *setting = strchr(start, '=') ? copy_bytes(start, strcspn(start, "= ")) : NULL;
    size_t length = strlen(text);

    (void)context;
    while (length && !strchr(",=. ", text[length - 1]))
        length--;
    complete_after(out, text, length, complete_setting, setting);
    free(setting);
}

void complete_dtype(completion_list *out, const char *text, const void *context)
{
    (void)context;
    offer_word(out, text, "auto", "the checkpoint's own on a GPU, and float32 on a CPU");
    offer_word(out, text, "float32", "the baseline has no rounding error of its own");
    offer_word(out, text, "bfloat16", "half the memory; what most models are served in");
    offer_word(out, text, "float16", "half the memory, with less range");
}

void complete_theme(completion_list *out, const char *text, const void *context)
{
    text_list themes = {0};

    (void)context;
    theme_names(&themes);
    each_item (theme, &themes)
        offer_word(out, text, *theme, NULL);
    text_list_free(&themes);
}

void complete_gpu(completion_list *out, const char *text, const void *context)
{
    (void)context;
    for (const struct gpu *gpu = gpus; gpu->name; gpu++)
        offer_word(out, text, gpu->name, NULL);
}
