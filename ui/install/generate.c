/* A tool of the build: prints the manual page, or the completions for a shell. */
#include "base/text.h"
#include "ui/options/help.h"

#include <stdio.h>

static const char *const variables[][2] = {
    {"FP8SWAP", "off turns all emulation off in patched code"},
    {"FP8SWAP_PYTHON", "the Python to use without --python"},
};

static const char *const folders[][2] = {
    {"~/.config/fp8swap", "config.ini and your own themes; follows XDG_CONFIG_HOME"},
    {"~/.local/state/fp8swap", "plans, runs, and clones with your work; follows XDG_STATE_HOME"},
    {"~/.cache/fp8swap", "all that can be made again; follows XDG_CACHE_HOME"},
};

static bool is_listed(const struct flag *flag)
{
    return flag->name && flag->help;
}

static bool takes_path(const struct flag *flag)
{
    return starts_with(flag->value, "FILE") || same_text(flag->value, "PATH") ||
           same_text(flag->value, "MODEL");
}

/* With spaces between. */
static char *scheme_names(void)
{
    struct buffer names = {0};

    for (const struct scheme *scheme = schemes; scheme->name; scheme++)
        buffer_format(&names, "%s%s", names.length ? " " : "", scheme->name);
    return buffer_take(&names);
}

static void add_roff(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '-')
            buffer_add_text(out, "\\-");
        else if (*text == '\'')
            buffer_add_text(out, "\\(aq");
        else
            buffer_add_byte(out, *text);
    }
}

static void add_entry(struct buffer *out, const char *name, const char *value, const char *help)
{
    buffer_add_text(out, ".TP\n\\fB");
    add_roff(out, name);
    buffer_add_text(out, value ? "\\fR \\fI" : "");
    add_roff(out, value ? value : "");
    buffer_add_text(out, "\\fR\n");
    add_roff(out, help);
    buffer_add_byte(out, '\n');
}

static void add_manual(struct buffer *out)
{
    buffer_add_text(out, ".TH FP8SWAP 1 \"\" \"fp8swap " VERSION "\"\n.nh\n.ad l\n"
                         ".SH NAME\nfp8swap \\- " HELP_SUMMARY "\n.SH SYNOPSIS\n");
    each_row (usage, usages) {
        char *synopsis = synopsis_of(usage);

        add_entry(out, synopsis, NULL, usage->help);
        free(synopsis);
    }

    buffer_add_text(out, ".SH DESCRIPTION\n");
    each_row (term, help_terms) {
        add_roff(out, *term);
        buffer_add_text(out, ".PP\n");
    }

    buffer_add_text(out, "In the workbench, ? lists the keys.\n.SH OPTIONS\n");
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
        if (is_listed(flag)) {
            add_entry(out, flag->name, flag->value, flag->help);
        } else if (flag->help) {
            buffer_add_text(out, ".SS ");
            add_roff(out, flag->help);
            buffer_add_byte(out, '\n');
        }
    }

    buffer_add_text(out, ".SH SCHEMES\n");
    for (const struct scheme *scheme = schemes; scheme->name; scheme++)
        add_entry(out, scheme->name, NULL, scheme->summary);

    buffer_add_text(out, ".SH EXIT STATUS\n");
    add_roff(out, help_exit_status);
    buffer_add_text(out, ".SH ENVIRONMENT\n");
    each_row (variable, variables)
        add_entry(out, (*variable)[0], NULL, (*variable)[1]);
    buffer_add_text(out, ".SH FILES\n");
    each_row (folder, folders)
        add_entry(out, (*folder)[0], NULL, (*folder)[1]);
}

static void add_bash(struct buffer *out)
{
    struct buffer commands = {0};
    struct buffer names = {0};
    struct buffer with_path = {0};
    struct buffer with_word = {0};
    char *choices = scheme_names();

    each_row (usage, usages)
        if (usage->name)
            buffer_format(&commands, " %s", usage->name);
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
        if (is_listed(flag))
            buffer_format(&names, " %s", flag->name);
        if (flag->value)
            buffer_format(takes_path(flag) ? &with_path : &with_word, "|%s", flag->name);
    }

    buffer_format(
        out,
        "# Completions for fp8swap " VERSION ". Where there are none, bash offers file names.\n"
        "_fp8swap() {\n"
        "    COMPREPLY=()\n"
        "    [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" != *' -- '* ]] || return 0\n"
        "    case $3 in\n"
        "    --scheme) mapfile -t COMPREPLY < <(compgen -W '%s' -- \"$2\"); return ;;\n"
        "    %s) return ;;\n"
        "    %s) compopt +o default; return ;;\n"
        "    esac\n"
        "    if [[ $2 == -* ]]; then\n"
        "        mapfile -t COMPREPLY < <(compgen -W '%s' -- \"$2\")\n"
        "    elif ((COMP_CWORD == 1)); then\n"
        "        compopt -o filenames\n"
        "        mapfile -t COMPREPLY < <(compgen -f -W '%s' -- \"$2\")\n"
        "    fi\n"
        "}\n"
        "complete -o default -F _fp8swap fp8swap\n",
        choices, with_path.data + 1, with_word.data + 1, names.data + 1, commands.data + 1);

    free(choices);
    buffer_free(&commands);
    buffer_free(&names);
    buffer_free(&with_path);
    buffer_free(&with_word);
}

/* Takes `text` over. */
static void add_zsh_line(struct buffer *out, char *text, const char *end)
{
    buffer_add_text(out, "    ");
    add_shell_word(out, text);
    buffer_add_text(out, end);
    free(text);
}

static void add_zsh(struct buffer *out)
{
    char *choices = scheme_names();

    replace_text(&choices, format_text("(%s)", choices));
    buffer_add_text(out, "#compdef fp8swap\n\nlocal context state state_descr line\n"
                         "local -A opt_args\nlocal -a subcommands=(\n");
    each_row (usage, usages)
        if (usage->name)
            add_zsh_line(out, format_text("%s:%s", usage->name, usage->help), "\n");

    buffer_add_text(out, ")\n\n_arguments -S \\\n");
    for (const struct flag *flag = flags; flag < flags + flag_count; flag++) {
        if (is_listed(flag) && flag->value)
            add_zsh_line(out,
                         format_text("*%s[%s]:%s:%s", flag->name, flag->help, flag->value,
                                     takes_path(flag)                   ? "_files"
                                     : same_text(flag->value, "SCHEME") ? choices
                                                                        : " "),
                         " \\\n");
        else if (is_listed(flag))
            add_zsh_line(out, format_text("*%s[%s]", flag->name, flag->help), " \\\n");
    }
    buffer_add_text(out, "    '1: :->first' '*:target:_files' && return\n\n"
                         "[[ $state == first ]] || return\n"
                         "_describe command subcommands\n_files\n");
    free(choices);
}

int main(int count, char **arguments)
{
    static const char *const names[] = {"man", "bash", "zsh"};
    static void (*const writers[])(struct buffer *) = {add_manual, add_bash, add_zsh};
    int form = count == 2 ? find_name(arguments[1], names, COUNT(names)) : -1;
    struct buffer text = {0};

    if (form < 0) {
        fputs("Usage: generate man|bash|zsh\n", stderr);
        return EXIT_USAGE;
    }

    writers[form](&text);
    fputs(buffer_text(&text), stdout);
    buffer_free(&text);
    return fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
}
