# Prints the completions for bash, from the tables of help.awk.

END {
    for (i = 1; i <= usages; i++)
        if (command[i])
            commands = commands " " command[i]

    for (i = 1; i <= flags; i++) {
        names = names " " flag[i]
        if (flag_takes_path[i])
            with_path = with_path "|" flag[i]
        else if (flag_value[i])
            with_word = with_word "|" flag[i]
    }

    print "# Completions for fp8swap " version ". Where there are none, bash offers file names."
    print "_fp8swap() {"
    print "    COMPREPLY=()"
    print "    [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" != *' -- '* ]] || return 0"
    print "    case $3 in"
    print "    " substr(with_path, 2) ") return ;;"
    print "    " substr(with_word, 2) ") compopt +o default; return ;;"
    print "    esac"
    print "    if [[ $2 == -* ]]; then"
    print "        mapfile -t COMPREPLY < <(compgen -W '" substr(names, 2) "' -- \"$2\")"
    print "    elif ((COMP_CWORD == 1)); then"
    print "        compopt -o filenames"
    print "        mapfile -t COMPREPLY < <(compgen -f -W '" substr(commands, 2) "' -- \"$2\")"
    print "    fi"
    print "}"
    print "complete -o default -F _fp8swap fp8swap"
}
