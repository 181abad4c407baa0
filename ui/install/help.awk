# Reads `fp8swap --help` into tables, for the END rule of man.awk, bash.awk or zsh.awk.

# Sets `left` and `right` to the two columns of an indented line.
function columns(line,    gap) {
    line = substr(line, 3)
    gap = index(line, "  ")
    left = substr(line, 1, gap - 1)
    right = substr(line, gap)
    sub(/^ +/, "", right)
}

NR == 1 {
    summary = $0
    next
}

/^  fp8swap / {
    columns($0)
    usage[++usages] = left
    usage_help[usages] = right
    command[usages] = $2 ~ /^[a-z]+$/ ? $2 : ""
    next
}

/^  -/ {
    columns($0)
    flag[++flags] = $1
    flag_value[flags] = substr(left, length($1) + 2)
    flag_help[flags] = right
    flag_section[flags] = section
    flag_takes_path[flags] = flag_value[flags] ~ /^(FILE|PATH|MODEL)/
    next
}

/:$/ {
    section = substr($0, 1, length($0) - 1)
    next
}

NF && !flags {
    description = description (/^[A-Z]+ is / && description ? "\n" : "") $0 "\n"
}

NF && flags {
    exit_status = exit_status $0 "\n"
}
