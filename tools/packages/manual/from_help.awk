# Fills the man page's template from the --help of each command, so that the two always agree.
# Variables: tracer, version, date.

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/`/, "\\(ga", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

function add(line) { commands = commands line "\n" }

function end_block() {
    if (heading)
        add(".fi")
    heading = ""
}

function add_usage(line) {
    sub(/^[^:]*: +/, "", line)
    synopsis = synopsis "\n" escape(line)
}

# An option that an earlier command explains in the same words is only named.
function add_option(line,    name) {
    sub(/^ +/, "", line)
    match(line, /--[a-z-]+/)
    name = substr(line, RSTART, RLENGTH)
    if (seen[line]++) {
        shared = shared (shared ? ", " : "") name
        return
    }
    if (group)
        add(".SS " escape(group))
    group = ""
    match(line, /--[^ ]+/)
    add(".TP\n.B " escape(substr(line, 1, RSTART + RLENGTH - 1)))
    line = substr(line, RSTART + RLENGTH)
    sub(/^ +/, "", line)
    add(escape(line))
}

function end_options() {
    if (shared)
        add(".PP\nAlso, as above:\n" escape(shared) ".")
    shared = ""
}

# A group with nothing new in it has had no heading.
function end_group() {
    if (group && shared) {
        add(".PP\n" escape(group) ", as above:\n" escape(shared) ".")
        shared = ""
    }
    group = ""
}

# Indented lines beneath a heading, such as the examples, keep their layout.
function add_text(line) {
    if (line ~ /^  /) {
        if (heading ~ /^Other commands/ && match(line, /[a-z]+/))
            names[++name_count] = substr(line, RSTART, RLENGTH)
        add(escape(line))
    } else if (line ~ /:$/) {
        heading = substr(line, 1, length(line) - 1)
        add(".SS " escape(heading) "\n.nf")
    } else {
        add(".PP\n" escape(line))
    }
}

function read_help(command,    run, line) {
    run = "LC_ALL=C ARGP_HELP_FMT=rmargin=999,opt-doc-col=60 " tracer " " command " --help"
    add(".SH " (command ? "TENSORTRACE " toupper(command) : "TRACING"))
    while ((run | getline line) > 0) {
        if (line ~ /^(Usage|  or):/) {
            add_usage(line)
        } else if (line ~ /^ +-/) {
            add_option(line)
        } else if (line ~ /^ [^ ]/) {
            end_options()
            group = substr(line, 2, length(line) - 2)
        } else if (line == "") {
            end_group()
            end_block()
        } else if (line !~ /^Mandatory or optional/) {
            end_options()
            add_text(line)
        }
    }
    end_options()
    end_block()
    if (close(run))
        exit 1
}

BEGIN {
    read_help("")
    for (i = 1; i <= name_count; i++)
        read_help(names[i])
}

$0 == "@SYNOPSIS@" { print ".SH SYNOPSIS\n.nf" synopsis "\n.fi"; next }
$0 == "@COMMANDS@" { printf "%s", commands; next }
{ sub(/@VERSION@/, version); sub(/@DATE@/, date); print }
