# Prints the completions for zsh, from the tables of help.awk.

function quoted(text) {
    gsub(/'/, "'\"'\"'", text)
    return "'" text "'"
}

END {
    print "#compdef fp8swap\n\nlocal context state state_descr line\nlocal -A opt_args"
    print "local -a subcommands=("
    for (i = 1; i <= usages; i++)
        if (command[i])
            print "    " quoted(command[i] ":" usage_help[i])
    print ")\n\n_arguments -S \\"

    for (i = 1; i <= flags; i++) {
        value = flag_value[i] ? ":" flag_value[i] ":" (flag_takes_path[i] ? "_files" : " ") : ""
        print "    " quoted("*" flag[i] "[" flag_help[i] "]" value) " \\"
    }

    print "    '1: :->first' '*:target:_files' && return\n"
    print "[[ $state == first ]] || return"
    print "_describe command subcommands\n_files"
}
