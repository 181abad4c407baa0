/* Opens the user's editor at a line. */
#include "handlers.h"

#include "core/fetch/keep.h"
#include "core/system/paths.h"
#include "ui/terminal/terminal.h"

static const char *users_editor(void)
{
    const char *names[] = {getenv("EDITOR"), getenv("VISUAL")};

    for (size_t i = 0; i < COUNT(names); i++)
        if (names[i] && *names[i])
            return names[i];
    return "vi";
}

/* Most editors take `+LINE FILE`. The path is an argument, so the shell never reads it. */
static const char *line_syntax(const char *editor)
{
    char *program = copy_bytes(editor, strcspn(editor, " "));
    const char *name = path_name(program);
    const char *syntax = "\"+$1\" \"$2\"";

    if (starts_with(name, "code") || same_text(name, "cursor"))
        syntax = "--goto \"$2:$1\"";
    else if (same_text(name, "subl") || same_text(name, "hx") || same_text(name, "zed"))
        syntax = "\"$2:$1\"";
    free(program);
    return syntax;
}

bool edit_file(struct app *app, const char *path, uint32_t line)
{
    const char *editor = users_editor();
    char *script = format_text("%s %s", editor, line_syntax(editor));
    char *number = format_text("%u", line);

    int code = terminal_lend(script, number, path);
    if (code != 0)
        say(app, ROLE_WARNING,
            "The editor (%s) ended with status %d. Set EDITOR to choose another.", editor, code);

    free(number);
    free(script);
    return code == 0;
}

static void edit_source(struct app *app, const char *path, uint32_t line)
{
    if (keep_fetched(path) < 0)
        say(app, ROLE_WARNING, "%s", last_error());

    edit_file(app, path, line);
    if (workspace_is_stale(app->opened.workspace))
        perform(app, ACTION_RESCAN, NULL);
}

void edit_target(struct app *app, struct call call)
{
    const struct workspace *workspace = app->opened.workspace;
    struct target target = current_target(app);
    size_t site = 0;

    (void)call;
    if (!target.file && target_site(&site, &target)) {
        target.file = workspace_site(workspace, site).file;
        target.line = workspace_site(workspace, site).site->line;
    }

    if (target.file && target.file->is_package)
        say(app, ROLE_WARNING, "This file is part of an installed package, so it is not edited.");
    else if (target.file && target.file->location)
        edit_source(app, target.file->location, target.line);
    else if (is_showing(app, &evaluator_view) && workspace->request.evaluator)
        edit_source(app, workspace->request.evaluator, 1);
}
