// Each script asks `quorate __complete`, so one that was saved to a file still fits after an upgrade. The answer's first
// line is `files`, `folders` or `words`. Each further line is a word, and after a tab any description.

const bash = `# bash completion for quorate
_quorate() {
  local line=\${COMP_LINE:0:COMP_POINT} words kind word prefix=
  # COMP_WORDS is also split at = and :
  IFS=$' \\t\\n' read -a words <<<"$line"
  [[ $line == *[^\\\\][[:space:]] ]] && words+=('')
  [[ \${words[-1]} == --*=* && $COMP_WORDBREAKS != *=* ]] && prefix=\${words[-1]%%=*}=
  COMPREPLY=()
  {
    read -r kind
    while IFS=$'\\t' read -r word _; do COMPREPLY+=("$prefix$word"); done
  } < <(quorate __complete -- "\${words[@]:1}" 2>/dev/null)
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}
complete -F _quorate quorate
`;

const zsh = `#compdef quorate
_quorate() {
  local -a answer described
  answer=("\${(@f)$(quorate __complete -- "\${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  compset -P 1 '--[^=]##='
  case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    words)
      described=(\${\${answer[2,-1]//:/\\\\:}/$'\\t'/:})
      _describe quorate described
      ;;
  esac
}
# From a folder in fpath, this file is itself the body of _quorate.
if [[ $funcstack[1] == _quorate ]]; then _quorate "$@"; else compdef _quorate quorate; fi
`;

const fish = `# fish completion for quorate
function __quorate_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l typed (commandline -ct)
    set -l answer (quorate __complete -- $words "$typed" 2>/dev/null)
    set -l prefix (string match -r -- '^--[^=]+=' "$typed")
    set -l value (string replace -r -- '^--[^=]+=' '' "$typed")
    set -l found $answer[2..-1]
    switch "$answer[1]"
        case files
            set found (__fish_complete_path "$value")
        case folders
            set found (__fish_complete_directories "$value")
    end
    string join \\n -- "$prefix"$found
end
complete -c quorate -e
complete -c quorate -f -a '(__quorate_complete)'
`;

export const SCRIPTS = { bash, zsh, fish };
