# Prints the manual page, from the tables of help.awk.

function roff(text) {
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/\n\n/, "\n.PP\n", text)
    sub(/\n$/, "", text)
    return text
}

function entry(name, value, help) {
    print ".TP\n\\fB" roff(name) "\\fR" (value ? " \\fI" roff(value) "\\fR" : "") "\n" roff(help)
}

END {
    sub(/^fp8swap /, "", summary)
    sub(/\.$/, "", summary)
    print ".TH FP8SWAP 1 \"\" \"fp8swap " version "\"\n.nh\n.ad l"
    print ".SH NAME\nfp8swap \\- " summary "\n.SH SYNOPSIS"
    for (i = 1; i <= usages; i++)
        entry(usage[i], "", usage_help[i])

    print ".SH DESCRIPTION\n" roff(description) "\n.PP\nIn the workbench, ? lists the keys."
    print ".SH OPTIONS"
    for (i = 1; i <= flags; i++) {
        if (flag_section[i] != flag_section[i - 1])
            print ".SS " roff(flag_section[i])
        entry(flag[i], flag_value[i], flag_help[i])
    }

    print ".SH EXIT STATUS\n" roff(exit_status) "\n.SH ENVIRONMENT"
    entry("FP8SWAP", "", "off turns all emulation off in patched code")
    entry("FP8SWAP_PYTHON", "", "the Python to use without --python")

    print ".SH FILES"
    entry("~/.config/fp8swap", "", "config.ini and your own themes; follows XDG_CONFIG_HOME")
    entry("~/.local/state/fp8swap", "", "plans and runs; follows XDG_STATE_HOME")
    entry("~/.cache/fp8swap", "", "all that can be made again; follows XDG_CACHE_HOME")
}
