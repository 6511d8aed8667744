#compdef tensortrace
# Commands, options and words all come from the tracer itself, so this fits any version of it.

# The tracer that is being completed, with the command that was typed.
_tensortrace_ask() {
    LC_ALL=C ARGP_HELP_FMT=rmargin=999 $tracer $command "$@" 2>&1
}

# One of the words that an option takes; in a list, after the last comma and any minus.
_tensortrace_words() {
    local answer=$(_tensortrace_ask --$state=help --usage) expl
    [[ $answer == *': choose from '* ]] || { _message -e words $state_descr; return }
    compset -P '*,'
    [[ $state == components ]] && compset -P -
    _wanted words expl $state_descr compadd -qS, -- ${(s:, :)answer##*: choose from }
}

# Every process, where _pids has only those of this terminal.
_tensortrace_pids() {
    local -a processes=(${(f)"$(ps -eo pid=,args=)"})
    processes=(${${processes## #}/ /:})
    compset -P '*,'
    _describe -t processes process processes -qS,
}

# Appends what _arguments needs to know about each option in the help.
_tensortrace_read_options() {
    local line short long takes value text action
    for line in $help; do
        [[ $line =~ '^ +((-.), )?--([a-z-]+)(\[?=)?([^ ]*) *(.*)' ]] || continue
        short=$match[2] long=$match[3] takes=$match[4] value=$match[5]
        text="[${match[6]//(#m)[][\\:]/\\$MATCH}]"
        case $value in
        FILE) action=_files ;;
        PATH) action='_files -/' ;;
        PID*) action=_tensortrace_pids ;;
        *) action="->$long" ;;
        esac
        case $takes in
        '') specs+=("*--$long$text" ${short:+"*$short$text"}) ;;
        '=') text+=":${value//:/\\:}:$action" specs+=("*--$long=$text" ${short:+"*$short+$text"}) ;;
        *) specs+=("*--$long=-$text::${value%\]}:$action") ;;
        esac
    done
}

_tensortrace() {
    local tracer=${(Q)words[1]/#\~/$HOME} command curcontext=$curcontext state state_descr line
    local -a help specs listed match mbegin mend
    local -A opt_args
    local MATCH MBEGIN MEND dashes=$words[(i)--] found=1

    [[ $CURRENT -gt 2 && $words[2] == [a-z]* ]] && command=$words[2]
    if [[ $dashes -lt $CURRENT && $command != (where|report|diff|list) ]]; then
        shift $dashes words
        (( CURRENT -= dashes ))
        _normal
        return
    fi
    help=(${(f)"$(_tensortrace_ask --help)"})
    if [[ $CURRENT -eq 2 && $PREFIX != -* ]]; then
        listed=(${help[$help[(i)Other commands*] + 1,$help[(i)Examples:] - 1]})
        listed=(${${listed#  }/ ##/:})
        _describe command listed
        return
    fi

    [[ -n $command ]] && shift words && (( CURRENT-- ))
    [[ $command == (profile|where|report|diff|list) ]] && specs=('*:file:_files')
    _tensortrace_read_options
    _arguments -C -s $specs && found=0
    [[ -n $state ]] && _tensortrace_words && found=0
    return found
}

_tensortrace "$@"
