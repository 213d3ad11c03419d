# shellcheck shell=bash
# Completes fusescope and fusescope-cli from their own --help, so it knows whatever the installed version does.

# The first word of each entry under a heading of the help text.
_fusescope_section() {
  sed -n "/^$1:/,/^\$/s/^  \([a-z][a-z0-9_-]*=\{0,1\}\).*/\1/p"
}

_fusescope() {
  local program=$1 word=$2 previous=$3 help words=
  local cli=${program%fusescope*}fusescope-cli
  if [[ $program == "$cli" && $COMP_CWORD -gt 1 ]]; then
    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
  else
    help=$("$program" --help 2>/dev/null)
  fi
  case $previous in
    --target) words=$("$cli" opt --help | _fusescope_section Targets) ;;
    --heuristic | --heuristics) words=$("$cli" opt --help | _fusescope_section Heuristics) ;;
    --passes | --step) words=$("$cli" opt --help | _fusescope_section Passes) ;;
    --set)
      words=$("$cli" opt --help | _fusescope_section Settings)
      compopt -o nospace 2>/dev/null
      ;;
    --*) words=$(sed -n "s/^ *$previous [^ ]*{\([^}]*\)}.*/\1/p" <<<"$help" | tr , ' ') ;;
    "$cli") words=$(_fusescope_section Subcommands <<<"$help") ;;
  esac
  [[ $word == -* ]] && words=$(grep -oE -- '--[a-z][a-z-]*' <<<"$help" | sort -u)
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _fusescope fusescope fusescope-cli
