#include "classes.h"

#include "core/system/paths.h"

#include <ctype.h>

enum {
    MOST_READ = 200 /* files */
};

/* A class at the top level of a file. */
struct class_text {
    char *name;
    char *text;
    size_t offset;
};

typedef LIST(struct class_text) class_text_list;

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (is_word_byte(text[length]))
        length++;
    return length;
}

/* "models/gpt.py" is "models.gpt". NULL if no import can name it. */
static char *module_of(const struct workspace *workspace, const char *path)
{
    bool is_package = folder_has(workspace->root, "__init__.py");
    char *module = is_package ? path_join(path_name(workspace->root), path)
                              : copy_text(path + (starts_with(path, "src/") ? strlen("src/") : 0));

    module[strlen(module) - strlen(ends_with(module, "/__init__.py") ? "/__init__.py" : ".py")] =
        '\0';
    for (char *word = module;; word++) {
        size_t length = word_length(word);

        if (!length || isdigit((unsigned char)*word) || (word[length] && word[length] != '/')) {
            free(module);
            return NULL;
        }

        word += length;
        if (!*word)
            return module;
        *word = '.';
    }
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\r\n");
    return line + strspn(line, "\r\n");
}

static void list_definitions(class_text_list *out, const char *source)
{
    for (const char *line = source + mark_length(source); *line; line = next_line(line)) {
        if (!starts_with(line, "class "))
            continue;

        const char *name = line + strlen("class") + strspn(line + strlen("class"), " ");
        const char *end = next_line(line);

        while (*end && !is_word_byte(*end))
            end = next_line(end);
        list_push(out, (struct class_text){copy_bytes(name, word_length(name)),
                                           copy_bytes(line, (size_t)(end - line)),
                                           (size_t)(line - source)});
    }
}

/* Whether the body of one calls the other, or names it as an argument. */
static bool builds(const struct class_text *outer, const struct class_text *inner)
{
    size_t length = strlen(inner->name);
    const char *body = next_line(outer->text);

    for (const char *at = strstr(body, inner->name); at && length && outer != inner;
         at = strstr(at + 1, inner->name))
        if (!is_word_byte(at[-1]) && at[-1] != '.' && at[length] && strchr("(,)", at[length]))
            return true;
    return false;
}

static bool is_model(const struct class_text *definition)
{
    return strstr(definition->text, "def forward(");
}

/* Up to one of `ends` outside brackets and strings, without comments, on one line. */
static char *read_until(const char **text, const char *ends)
{
    struct buffer piece = {0};
    struct buffer line = {0};
    char quote = '\0';

    for (int depth = 0; **text && (quote || depth > 0 || !strchr(ends, **text)); ++*text) {
        if (!quote && **text == '#') {
            *text += strcspn(*text, "\r\n") - 1;
            continue;
        }

        if (strchr("\"'", **text) && (!quote || quote == **text))
            quote = (char)(quote ? '\0' : **text);
        else if (!quote)
            depth += !!strchr("([{", **text) - !!strchr(")]}", **text);
        buffer_add_byte(&piece, **text);
    }

    add_on_one_line(&line, buffer_text(&piece) + strspn(buffer_text(&piece), " \t\r\n"));
    while (ends_with(buffer_text(&line), " "))
        buffer_truncate(&line, line.length - 1);
    buffer_free(&piece);
    return buffer_take(&line);
}

/* `opening` is "def NAME(". */
static parameter_list parameters_of(const struct class_text *definition, const char *opening)
{
    const char *at = strstr(definition->text, opening);
    parameter_list parameters = {0};

    at = at ? at + strlen(opening) - 1 : "";
    for (bool is_self = true; *at && *at != ')'; is_self = false) {
        at++;
        struct parameter parameter = {read_until(&at, "=,)"), NULL};

        if (*at == '=') {
            at++;
            parameter.value = read_until(&at, ",)");
        }

        parameter.name[word_length(parameter.name)] = '\0';
        if (*parameter.name && !is_self) {
            list_push(&parameters, parameter);
        } else {
            free(parameter.name);
            free(parameter.value);
        }
    }
    return parameters;
}

static void parameters_free(parameter_list *list)
{
    each_item (parameter, list) {
        free(parameter->name);
        free(parameter->value);
    }
    free(list->items);
}

static uint32_t constructor_line(const struct class_text *definition, const char *source)
{
    const char *start = strstr(definition->text, "def __init__(");
    const char *end = start ? source + definition->offset + (start - definition->text) : source;
    uint32_t line = start != NULL;

    for (const char *at = source; at < end; at++)
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return line;
}

/* The one that shares most of the model's name. */
static char *configuration_of(const struct class_text *model, const class_text_list *all)
{
    const struct class_text *best = NULL;
    size_t most_shared = 0;

    each_item (other, all) {
        size_t shared =
            1 + common_ends(model->name, strlen(model->name), other->name, strlen(other->name));

        if ((ends_with(other->name, "Config") || ends_with(other->name, "Args")) &&
            shared > most_shared) {
            best = other;
            most_shared = shared;
        }
    }
    return best ? copy_text(best->name) : NULL;
}

static struct model_class describe_class(const struct class_text *model, const class_text_list *all,
                                         const char *source)
{
    struct model_class class = {.name = copy_text(model->name),
                                .constructor_line = constructor_line(model, source),
                                .constructor = parameters_of(model, "def __init__("),
                                .forward = parameters_of(model, "def forward("),
                                .configuration = configuration_of(model, all),
                                .input = strstr(source, "Conv2d(") || strstr(source, "PatchEmbed(")
                                             ? INPUT_IMAGES
                                         : strstr(source, "nn.Embedding(") ? INPUT_TOKENS
                                                                           : INPUT_VECTORS};

    each_item (other, all) {
        class.part_count += is_model(other) && builds(model, other);
        class.is_part |= is_model(other) && builds(other, model);
    }
    return class;
}

static void add_classes(model_class_list *out, const struct workspace *workspace,
                        const struct source_file *file)
{
    char *module = module_of(workspace, file->path);
    struct buffer source = {0};
    class_text_list definitions = {0};

    if (module && workspace_read(&source, file) == 0)
        list_definitions(&definitions, buffer_text(&source));

    each_item (definition, &definitions) {
        if (is_model(definition)) {
            list_push(out, describe_class(definition, &definitions, buffer_text(&source)));
            list_last(out)->file = file;
            list_last(out)->module = copy_text(module);
            list_last(out)->site_count = file->scan.sites.count;
        }
    }

    each_item (definition, &definitions) {
        free(definition->name);
        free(definition->text);
    }
    free(definitions.items);
    buffer_free(&source);
    free(module);
}

static int compare_classes(const void *left, const void *right)
{
    const struct model_class *a = left;
    const struct model_class *b = right;

    if (a->is_part != b->is_part)
        return a->is_part - b->is_part;
    if (a->part_count != b->part_count)
        return b->part_count - a->part_count;
    if (a->site_count != b->site_count)
        return a->site_count > b->site_count ? -1 : 1;
    return strcmp(a->name, b->name);
}

static bool has_products(const struct source_file *file)
{
    each_item (site, &file->scan.sites)
        if (site->kind != KIND_ADD)
            return true;
    return false;
}

void find_model_classes(model_class_list *out, const struct workspace *workspace)
{
    size_t count = 0;

    each_item (file, &workspace->files)
        if (!file->is_package && (has_products(file) || strstr(path_name(file->path), "model")) &&
            count++ < MOST_READ)
            add_classes(out, workspace, file);
    list_sort(out, compare_classes);
}

void model_classes_free(model_class_list *list)
{
    each_item (class, list) {
        free(class->module);
        free(class->name);
        parameters_free(&class->constructor);
        parameters_free(&class->forward);
        free(class->configuration);
    }
    free(list->items);
}
