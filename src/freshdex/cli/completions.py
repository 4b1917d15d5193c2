"""Shell completion scripts, written from the parser."""

from argparse import Action, Namespace
from collections.abc import Iterable, Iterator

from freshdex.cli import output
from freshdex.commands import arguments

# For bash and zsh alike. It sets `flags` and `choices` from the words typed and the `previous` one.
_LOOKUP = """\
  local command= word flags choices
  for word in %(typed)s; do
    case "${command:+$command }$word" in
      %(commands)s) command="${command:+$command }$word" ;;
      *) break ;;
    esac
  done
  case "$command" in
%(cases)s
  esac"""

_BASH = """\
_freshdex() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}
%s
  [[ $current == -* ]] && choices=$flags
  COMPREPLY=($(compgen -W "$choices" -- "$current"))
}
complete -o default -F _freshdex freshdex"""

_ZSH = """\
#compdef freshdex
_freshdex() {
  local previous=${words[CURRENT-1]}
%s
  [[ ${words[CURRENT]} == -* ]] && choices=$flags
  if [[ -n $choices ]]; then compadd -- ${=choices}; else _files; fi
}
if [[ ${funcstack[1]} == _freshdex ]]; then _freshdex "$@"; else compdef _freshdex freshdex; fi"""

_FISH = """\
function __freshdex_in
    set -l found
    for word in (commandline -opc)[2..-1]
        contains -- (string join ' ' -- $found $word) %s; or break
        set -a found $word
    end
    test "$found" = "$argv"
end"""

_Commands = dict[str, arguments.Parser]  # by the words that lead to each: "", "repos", "repos add"


def run(args: Namespace) -> int:
    commands = dict(_walk("", arguments.build()))
    scripts: dict[str, Iterable[str]] = {
        "bash": [_BASH % _lookup(commands, '"${COMP_WORDS[@]:1:COMP_CWORD-1}"')],
        "zsh": [_ZSH % _lookup(commands, '"${(@)words[2,CURRENT-1]}"')],
        "fish": _fish(commands),
    }
    output.lines(scripts[args.shell])
    return 0


def _walk(name: str, parser: arguments.Parser) -> Iterator[tuple[str, arguments.Parser]]:
    yield name, parser
    for word, inner in parser.commands.items():
        yield from _walk(f"{name} {word}".strip(), inner)


def _options(parser: arguments.Parser) -> list[Action]:
    return [action for action in parser._actions if action.option_strings]


def _words(parser: arguments.Parser) -> list[str]:
    """What may follow a command, other than flags and files."""
    for action in parser._actions:
        if not action.option_strings and (words := arguments.AGENTS if action.metavar == "AGENT" else action.choices):
            return list(words)
    return []


def _lookup(commands: _Commands, typed: str) -> str:
    names = "|".join(repr(name) for name in commands if name)
    return _LOOKUP % {"typed": typed, "commands": names, "cases": "\n".join(_cases(commands))}


def _cases(commands: _Commands) -> Iterator[str]:
    for name, parser in commands.items():
        flags = " ".join(flag for action in _options(parser) for flag in action.option_strings)
        yield f"    {name!r})"
        yield f"      flags={flags!r} choices={' '.join(_words(parser))!r}"
        for action in _options(parser):
            if action.choices:
                yield f"      [[ $previous == {action.option_strings[-1]} ]] && choices={' '.join(action.choices)!r}"
        yield "      ;;"


def _fish(commands: _Commands) -> Iterator[str]:
    yield _FISH % " ".join(map(_quoted, commands))
    for name, parser in commands.items():
        start = f"complete -c freshdex -n {_quoted(f'__freshdex_in {name}')}"
        for word in _words(parser):
            about = parser.commands[word].description if word in parser.commands else ""
            yield f"{start} -f -a {word} -d {_quoted(about or '')}"
        for action in _options(parser):
            flags = " ".join(
                f"-l {flag[2:]}" if flag.startswith("--") else f"-s {flag[1:]}" for flag in action.option_strings
            )
            any_value = "" if action.nargs == 0 else " -r"
            value = f" -x -a {_quoted(' '.join(action.choices))}" if action.choices else any_value
            yield f"{start} {flags}{value} -d {_quoted(action.help or '')}"


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
