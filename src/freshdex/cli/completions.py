"""Shell completion scripts, written from the parser."""

from __future__ import annotations

from argparse import Action, Namespace
from collections.abc import Iterator

from freshdex.cli import arguments, output
from freshdex.cli.arguments import Parser

_Commands = dict[str, Parser]  # by the words that lead to each: "", "repos", "repos add"


def run(args: Namespace) -> int:
    output.lines({"bash": _bash, "zsh": _zsh, "fish": _fish}[args.shell](dict(_walk("", arguments.build()))))
    return 0


def _walk(name: str, parser: Parser) -> Iterator[tuple[str, Parser]]:
    yield name, parser
    for word, inner in parser.commands.items():
        yield from _walk(f"{name} {word}".strip(), inner)


def _options(parser: Parser) -> list[Action]:
    return [action for action in parser._actions if action.option_strings]


def _words(parser: Parser) -> list[str]:
    """What may follow a command, other than flags and files."""
    for action in parser._actions:
        if not action.option_strings and (words := arguments.AGENTS if action.metavar == "AGENT" else action.choices):
            return list(words)
    return []


def _lookup(commands: _Commands, typed: str) -> Iterator[str]:
    """Code for bash and zsh alike, which sets `flags` and `choices` from the words typed and the `previous` one."""
    yield "  local command= word flags choices"
    yield f"  for word in {typed}; do"
    yield '    case "${command:+$command }$word" in'
    yield f'      {"|".join(repr(name) for name in commands if name)}) command="${{command:+$command }}$word" ;;'
    yield "      *) break ;;"
    yield "    esac"
    yield "  done"
    yield '  case "$command" in'
    for name, parser in commands.items():
        flags = " ".join(flag for action in _options(parser) for flag in action.option_strings)
        yield f"    {name!r})"
        yield f"      flags={flags!r} choices={' '.join(_words(parser))!r}"
        for action in _options(parser):
            if action.choices:
                yield f"      [[ $previous == {action.option_strings[-1]} ]] && choices={' '.join(action.choices)!r}"
        yield "      ;;"
    yield "  esac"


def _bash(commands: _Commands) -> Iterator[str]:
    yield "_freshdex() {"
    yield "  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}"
    yield from _lookup(commands, '"${COMP_WORDS[@]:1:COMP_CWORD-1}"')
    yield "  [[ $current == -* ]] && choices=$flags"
    yield '  COMPREPLY=($(compgen -W "$choices" -- "$current"))'
    yield "}"
    yield "complete -o default -F _freshdex freshdex"


def _zsh(commands: _Commands) -> Iterator[str]:
    yield "#compdef freshdex"
    yield "_freshdex() {"
    yield "  local previous=${words[CURRENT-1]}"
    yield from _lookup(commands, '"${(@)words[2,CURRENT-1]}"')
    yield "  [[ ${words[CURRENT]} == -* ]] && choices=$flags"
    yield "  if [[ -n $choices ]]; then compadd -- ${=choices}; else _files; fi"
    yield "}"
    yield 'if [[ ${funcstack[1]} == _freshdex ]]; then _freshdex "$@"; else compdef _freshdex freshdex; fi'


def _fish(commands: _Commands) -> Iterator[str]:
    yield "function __freshdex_in"
    yield "    set -l found"
    yield "    for word in (commandline -opc)[2..-1]"
    yield f"        contains -- (string join ' ' -- $found $word) {' '.join(map(_quoted, commands))}; or break"
    yield "        set -a found $word"
    yield "    end"
    yield '    test "$found" = "$argv"'
    yield "end"
    for name, parser in commands.items():
        start = f"complete -c freshdex -n {_quoted(f'__freshdex_in {name}')}"
        for word in _words(parser):
            about = parser.commands[word].description if word in parser.commands else ""
            yield f"{start} -f -a {word} -d {_quoted(about or '')}"
        for action in _options(parser):
            flags = " ".join(f"-l {f[2:]}" if f.startswith("--") else f"-s {f[1:]}" for f in action.option_strings)
            value = f" -x -a {_quoted(' '.join(action.choices))}" if action.choices else " -r" * (action.nargs != 0)
            yield f"{start} {flags}{value} -d {_quoted(action.help or '')}"


def _quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
