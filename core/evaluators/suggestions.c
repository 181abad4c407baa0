#include "suggestions.h"

#include "core/system/paths.h"

enum {
    MOST_READ = 80 /* files, so that a large library is no slower than a small one */
};

/* In a script's name, the likeliest first. After them come the other files in the root. */
static const char *const words[] = {"eval",  "valid", "score", "test",
                                    "check", "bench", "infer", "predict"};

static size_t rank_of(const char *path)
{
    for (size_t i = 0; i < COUNT(words); i++)
        if (strcasestr(path_name(path), words[i]))
            return i;
    return COUNT(words) + (strchr(path, '/') != NULL);
}

typedef void visitor(text_list *out, const char *path, const char *source);

static void visit_likely_files(text_list *out, const struct workspace *workspace, visitor *visit)
{
    size_t count = 0;

    for (size_t rank = 0; rank <= COUNT(words); rank++) {
        each_item (file, &workspace->files) {
            struct buffer source = {0};

            if (count < MOST_READ && rank_of(file->path) == rank && !file->problem &&
                !file->is_package) {
                count++;
                if (workspace_read(&source, file) == 0)
                    visit(out, file->path,
                          buffer_text(&source) + mark_length(buffer_text(&source)));
            }
            buffer_free(&source);
        }
    }
}

static bool has_line_starting(const char *source, const char *start)
{
    for (const char *at = strstr(source, start); at; at = strstr(at + 1, start))
        if (at == source || at[-1] == '\n' || at[-1] == '\r')
            return true;
    return false;
}

static void add_command(text_list *out, const char *program, const char *path)
{
    struct buffer line = {0};

    buffer_format(&line, "%s %s", program, path[0] == '-' ? "./" : "");
    add_shell_word(&line, path);
    list_push(out, buffer_take(&line));
}

/* A file with no imports is a configuration, and one that only defines things does nothing. */
static void add_if_script(text_list *out, const char *path, const char *source)
{
    static const char *const doing[] = {"if __name__", "print(", "for ",
                                        "while ",      "with ",  "main("};
    bool acts = false;

    each_row (start, doing)
        acts |= has_line_starting(source, *start);
    if (!strstr(source, "import ") || same_text(path_name(path), "setup.py"))
        return;

    if (acts)
        add_command(out, "python", path);
    else if (starts_with(path_name(path), "test") && strstr(source, "def test"))
        add_command(out, "python -m pytest -qs", path);
}

static void add_shell_scripts(text_list *out, const char *root, const char *subfolder)
{
    char *folder = path_join(root, subfolder);
    text_list names = {0};

    if (is_folder(folder))
        list_folder(&names, folder);
    each_item (name, &names) {
        if (ends_with(*name, ".sh") && rank_of(*name) < COUNT(words)) {
            replace_text(name, format_text("%s%s", subfolder, *name));
            add_command(out, "bash", *name);
        }
    }
    text_list_free(&names);
    free(folder);
}

void suggest_commands(text_list *out, const struct workspace *workspace)
{
    visit_likely_files(out, workspace, add_if_script);
    add_shell_scripts(out, workspace->root, "");
    add_shell_scripts(out, workspace->root, "scripts/");
}

static void add_if_evaluator(text_list *out, const char *path, const char *source)
{
    if (has_line_starting(source, "def evaluate()"))
        list_push(out, copy_text(path));
}

void suggest_evaluators(text_list *out, const struct workspace *workspace)
{
    visit_likely_files(out, workspace, add_if_evaluator);
}
