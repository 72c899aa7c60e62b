# shellcheck shell=bash
# Bash completion for gangway. It reads commands and flags from the program's own --help, and never
# contacts a cluster. Where it offers nothing, bash offers file names.

_gangway() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 typed='' word commands help choices
    commands=$("$program" --help | sed -nE '/^Commands:$/,/^$/s/^  ([a-z]+( [a-z]+)?) .*/\1 /p')
    COMPREPLY=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
        [[ $'\n'$commands != *$'\n'"$typed$word "* ]] || typed+="$word "
    done
    choices=$(sed -nE "s/^$typed([a-z]+) .*/\1/p" <<<"$commands" | uniq)
    if [[ -z $choices ]]; then
        # shellcheck disable=SC2086 # one word or two
        help=$("$program" $typed --help | sed -n '/^Flags:$/,/^$/p')
        [[ $current == -* && ! $help =~ \ "$previous"\ [A-Z] ]] || return 0
        choices=$(sed -nE 's/^  (-., )?(--[a-z-]+) .*/\2/p' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _gangway gangway
