# Completion for bash. Commands and options come from the program's help.
# shellcheck shell=bash

_reelmark() {
  local program=$1 word=$2 before=$3 command=${COMP_WORDS[1]} choices=''
  if [ "$COMP_CWORD" = 1 ]; then
    choices=$("$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(-h \[ \)\?\(--[a-z-]*\).*/\2/p')
  else
    case $before in
      --device) choices="auto cpu cuda" ;;
      --decoder) choices="auto cpu" ;;
      --format) choices="markdown html csv latex" ;;
      --base-model | --new-model) choices="latest previous best" ;;
      --split) choices="train val test" ;;
      --mode) choices="first strided" ;;
      score) choices=$("$program" score --help | sed -n '/^Tasks/,/^$/s/^    \([a-z-]*\).*/\1/p') ;;
      cache) choices="list verify prune" ;;
      run | check | extract)
        local jobs
        jobs=$(dirname "$(realpath "$(command -v "$program")")")/../share/reelmark/jobs
        choices=$(find "$jobs" -name '*.toml' ! -name site.toml -exec basename {} .toml \; 2>/dev/null)
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
  case $before in run | check | extract) mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word") ;; esac
}

complete -o default -o filenames -F _reelmark reelmark
