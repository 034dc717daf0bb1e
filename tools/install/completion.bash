# shellcheck shell=bash
# Completes mayfly's commands and flags from its own --help, and leaves the rest to bash.

_mayfly() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 words=
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
        words=
    elif ((COMP_CWORD == 1)); then
        words="--help --version $("$program" --help 2>/dev/null | sed -n 's/^  \([a-z-]*\) .*/\1/p')"
    elif [[ $previous == --accel ]]; then
        words="auto kvm emulated"
    elif [[ $previous == --tier ]]; then
        words="microvm gvisor container wasm"
    elif [[ $previous == --risk ]]; then
        words="low high"
    elif [[ $current == -* ]]; then
        words="--help $("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -En 's/^ +(-., )?(--[a-z-]+).*/\2/p')"
    elif ((COMP_CWORD == 2)); then
        words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\) .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _mayfly mayfly
