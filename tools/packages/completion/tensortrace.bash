# shellcheck shell=bash
# Commands, options and words all come from the tracer itself, so this fits any version of it.

# The tracer that is being completed, with the command that was typed.
_tensortrace_ask() {
    LC_ALL=C ARGP_HELP_FMT=rmargin=999 "$tracer" ${command:+"$command"} "$@" 2>&1
}

# One of the words that an option takes; in a list, after the last comma and any minus.
_tensortrace_words() {
    local choices before=
    choices=$(_tensortrace_ask "$1=help" --usage | sed -n 's/.*: choose from //p')
    [[ $1 == --components && $cur == -* ]] && before=-
    [[ $cur =~ ^.*,-? ]] && before=${BASH_REMATCH[0]}
    mapfile -t COMPREPLY < <(compgen -P "$before" -W "${choices//,/}" -- "${cur#"$before"}")
}

_tensortrace_pids() {
    local before=${cur%"${cur##*,}"} processes=(/proc/[0-9]*)
    mapfile -t COMPREPLY < <(compgen -P "$before" -W "${processes[*]#/proc/}" -- "${cur##*,}")
}

# Fails unless the cursor is on the argument of an option.
_tensortrace_argument() {
    local short='(-., )?' long=$prev
    [[ $prev == -[a-zA-Z] ]] && short="($prev, )" long='--[a-z-]+'
    [[ $prev =~ ^-[a-zA-Z-]+$ && $help =~ $'\n'\ +$short($long)(\[?)=([^ ]+) ]] || return
    [[ $split == true || -z ${BASH_REMATCH[3]} ]] || return

    case ${BASH_REMATCH[4]} in
    FILE) _filedir ;;
    PATH) _filedir -d ;;
    PID*) _tensortrace_pids ;;
    *) _tensortrace_words "${BASH_REMATCH[2]}" ;;
    esac
    return 0
}

_tensortrace() {
    local cur prev words cword split tracer=${1/#\~/$HOME} command='' help i
    _init_completion -s || return

    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && ${words[1]} != @(where|report|diff|list) ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    [[ $cword -gt 1 && ${words[1]} == [a-z]* ]] && command=${words[1]}
    help=$(_tensortrace_ask --help)
    _tensortrace_argument && return

    if [[ $cur == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(sed -nE 's/^ +(-., )?(--[a-z-]+=?).*/\2/p' <<<"$help")" -- "$cur")
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
    elif ((cword == 1)); then
        mapfile -t COMPREPLY < <(compgen -W "$(sed -nE '/^Other commands/,/^$/s/^  ([a-z]+) .*/\1/p' <<<"$help")" -- "$cur")
    elif [[ $command == @(profile|where|report|diff|list) ]]; then
        _filedir
    fi
}

complete -F _tensortrace tensortrace
