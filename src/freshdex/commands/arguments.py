"""Every command and flag. The queries' come from the table of operations. Help and completions are made from here."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

from freshdex import __version__
from freshdex.api.operations import COMMANDS, Command, Operation
from freshdex.api.options import Flag, Parameter
from freshdex.api.query import SHARED
from freshdex.core.errors import FreshdexError

AGENTS = ("claude", "cursor", "vscode", "codex", "gemini")
SHELLS = ("bash", "zsh", "fish")
_Argument = tuple[str, dict[str, Any]]  # its names, and the keywords for add_argument
_LITERAL = "\0"  # no real argument holds one, so it can mark those that came after --

_OVERVIEW = """\
examples:
  freshdex search "where is the session cookie signed"
  freshdex grep -w TODO src
  freshdex symbol Flask.run --body
  freshdex install

Exit codes: 0 found, 1 nothing found, 2 error, 3 nothing found in an incomplete index.
Each command has its own --help."""


# Our help is in English. Looking for translations of argparse's own few words would take 2 ms of every command.
vars(argparse)["_"] = lambda text: text


class HelpWanted(Exception):
    """Its argument is the text. The parser may run in the service, which has nobody to print it to."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # Asking the terminal for its width would import shutil, for every command.
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=80)
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)
        self.commands: dict[str, Parser] = {}
        self.advice = ""  # for someone who gives the flags of a like-named program
        self._group: Any = None

    def command(self, name: str, summary: str, examples: Sequence[str], arguments: Sequence[_Argument]) -> Parser:
        self._group = self._group or self.add_subparsers(title="commands", metavar="COMMAND", required=True)
        epilog = "\n  freshdex ".join(("examples:", *examples))
        self.commands[name] = self._group.add_parser(name, help=summary, description=summary, epilog=epilog)
        for names, options in arguments:
            self.commands[name].add_argument(*names.split(), **options)
        return self.commands[name]

    def print_help(self, file: object = None) -> NoReturn:
        raise HelpWanted(self.format_help())

    def error(self, message: str) -> NoReturn:
        advice = f" {self.advice}" if self.advice and message.startswith("unrecognized") else ""
        raise FreshdexError("bad_request", f"{message.replace(_LITERAL, '')}.{advice} See `{self.prog} --help`.")


def _literal(text: str) -> str:
    return text.removeprefix(_LITERAL)


def revision_and_paths(args: argparse.Namespace) -> tuple[str, list[str]]:
    return (
        ("", [_literal(args.argument), *args.paths]) if args.argument[:1] == _LITERAL else (args.argument, args.paths)
    )


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments, with `command` such as "search" or "repos add". Flags may come between positionals."""
    parser, words = build(*argv[:1]), list(argv)
    while words and words[0] in parser.commands:
        parser = parser.commands[words.pop(0)]
    if parser.commands:
        if not words:
            parser.exit(2, parser.format_help())
        parser.parse_args(words[:1])  # help, the version, or an error
    if "--regexp" in parser._option_string_actions:
        words = _with_patterns_attached(words)
    if "--" in words:  # argparse forgets it between the two passes of an intermixed parse
        separator = words.index("--")
        words[separator:] = [_LITERAL + word for word in words[separator + 1 :]]
    may_ask_for_help = any(word.startswith("-") and "h" in word for word in words)
    if not may_ask_for_help:
        parser.usage = ""  # or an intermixed parse would lay it out, in case it is needed
    return parser.parse_intermixed_args(words, argparse.Namespace(command=parser.prog.partition(" ")[2]))


def _with_patterns_attached(words: list[str]) -> list[str]:
    """What follows -e is a pattern, even if it looks like a flag. argparse knows that only of --regexp=PATTERN."""
    attached, rest = list[str](), iter(words)
    for word in rest:
        if word == "--":
            return [*attached, word, *rest]
        takes_next = word == "--regexp" or (word[:1] == "-" and word[1:].lstrip("EFHSUcilnorvwx") == "e")
        if takes_next and (pattern := next(rest, None)) is not None:
            attached += [word[:-1]] if word not in ("-e", "--regexp") else []
            word = f"--regexp={_LITERAL}{pattern}"
        attached.append(word)
    return attached


def build(first: str = "") -> Parser:
    """If the `first` word is a query, that command alone: each takes argparse a millisecond or two."""
    about = "Search code by meaning, name or pattern, as it is on disk now."
    top = Parser(prog="freshdex", description=about, epilog=_OVERVIEW)
    top.add_argument("--version", action="version", version=f"freshdex {__version__}")
    for name in [first] if first in COMMANDS else COMMANDS:
        _query(top, *COMMANDS[name])

    for command in () if first in COMMANDS else _OTHER_COMMANDS:
        group, _, name = command.name.rpartition(" ")
        parent = top.commands[group] if group else top
        parent.command(name, command.summary, command.examples, command.arguments)
    return top


def destination(flag: Flag) -> str:
    """Where a flag's value is among the parsed arguments. It is None there if the flag was not given."""
    return flag.names.split()[-1].lstrip("-").replace("-", "_")


def _query(top: Parser, operation: Operation, command: Command) -> None:
    metavar, about, syntax = command.argument
    arguments = [_positional("argument", metavar, about, nargs="?" if syntax in ("optional_path", "pattern") else None)]
    if syntax == "revision":  # it keeps its mark, as what follows -- is a path
        arguments = [_option("argument", about, metavar=metavar, nargs="?", default="")]
    if not operation.path_description:
        arguments.append(_PATHS)
    arguments += [
        _flag(parameter, flag, command.default_k)
        for name, parameter in (operation.parameters | SHARED).items()
        if name not in command.preset
        for flag in parameter.option.flags
    ]
    if syntax == "pattern":
        arguments += _GREP_HABITS
    if operation.ranked:
        arguments.append(_switch("--full", "print every hit whole"))

    parser = top.command(command.name, command.summary, command.examples, (*arguments, *_PLACE, *_OUTPUT))
    parser.advice = command.advice


def _flag(parameter: Parameter, flag: Flag, default_k: str) -> _Argument:
    about = flag.help.format(default_k=default_k)
    if parameter.value_type is bool:
        return _option(flag.names, about, dest=destination(flag), action="store_true", default=None)
    return _option(
        flag.names,
        f"{about}; may be repeated" if parameter.repeated else about,
        dest=destination(flag),
        action="append" if parameter.repeated else "store",
        type=str.lower if parameter.choices else parameter.value_type,
        choices=parameter.choices or None,
        metavar=flag.metavar,
    )


def _option(names: str, help: str, **options: Any) -> _Argument:
    return names, {"help": help, **options}


def _switch(names: str, help: str) -> _Argument:
    return _option(names, help, action="store_true")


def _positional(name: str, metavar: str, help: str, **options: Any) -> _Argument:
    return _option(name, help, metavar=metavar, type=_literal, **options)


class _OtherCommand(NamedTuple):
    name: str  # such as "repos add", which must come after "repos"
    summary: str
    examples: tuple[str, ...]
    arguments: tuple[_Argument, ...] = ()


_PATH = _positional("path", "PATH", "a file or folder (default: this folder)", nargs="?")
_PATHS = _positional("paths", "PATH", "files or folders to look in (default: this folder)", nargs="*", default=[])
_PLACE = (
    _option("--root", "take DIR as the repository's root", metavar="DIR"),
    _option(
        "--repo",
        "a registered repository, which each PATH is then inside; may be repeated",
        action="append",
        default=[],
        metavar="NAME",
    ),
)
_OUTPUT = (
    _switch("--json", "print JSON"),
    _switch("--no-service", "work in this process, without the background service"),
)
# Flags of grep and ripgrep that say in another way what a request can already say. See grep_flags.py.
_GREP_HABITS = (
    *(
        _option(names, f"{about}; may be repeated", action="append", default=[], metavar=metavar, type=_literal)
        for names, metavar, about in (
            ("-e --regexp", "PATTERN", "a pattern, in place of the first argument"),
            ("-t --type", "NAME", "only this language"),
            ("-T --type-not", "NAME", "any language but this"),
            ("--include", "GLOB", "only files whose names match"),
            ("--exclude", "GLOB", "no files whose names match"),
            ("--exclude-dir", "GLOB", "no folders whose names match"),
        )
    ),
    _switch("-r --recursive", "search folders (always on)"),
    _switch("-n --line-number", "print line numbers (always on)"),
    _switch("-H --with-filename", "print paths (always on)"),
    _switch("-E --extended-regexp", "take the pattern as an extended one (always on)"),
)
_TCP = (
    _option("--host", "the address to listen on over TCP", metavar="HOST"),
    _option("--port", "the port to listen on over TCP", type=int, metavar="N"),
)
_SET_UP = (
    _positional(
        "agents", "AGENT", f"any of {', '.join(AGENTS)} (default: those found on this machine)", nargs="*", default=[]
    ),
    _switch("--dry-run", "say what would change, and change nothing"),
)

_OTHER_COMMANDS = (
    _OtherCommand(
        "index",
        "build the index now, vectors included",
        ("index", "index --dry-run"),
        (
            _switch("--force", "read and parse every file again; vectors are kept"),
            _switch("--dry-run", "say how much is still to embed, and send nothing"),
            _PATH,
            *_PLACE,
            *_OUTPUT,
        ),
    ),
    _OtherCommand(
        "status",
        "show an index's state and progress",
        ("status", "status --repo flask --json"),
        (_PATH, *_PLACE, *_OUTPUT),
    ),
    _OtherCommand(
        "files",
        "list the files that are indexed, or those left out",
        ("files src", "files --skipped"),
        (_switch("--skipped", "list the skipped files, each with its reason"), _PATH, *_PLACE, *_OUTPUT),
    ),
    _OtherCommand("repos", "name repositories, to search them from anywhere", ("repos add .", "repos list")),
    _OtherCommand(
        "repos add",
        "register a folder or a git URL",
        ("repos add ~/src/flask --name flask", "repos add --discover ~/src"),
        (
            _positional("source", "SOURCE", "a folder or a git URL"),
            _option("--name", "what --repo will call it (default: the folder's name)", metavar="NAME"),
            _option("--branch", "the branch of a git URL to follow", metavar="NAME"),
            _switch("--discover", "SOURCE is a folder of projects: index each one that appears in it"),
            *_OUTPUT,
        ),
    ),
    _OtherCommand("repos list", "list the registered repositories", ("repos list --json",), _OUTPUT),
    _OtherCommand(
        "repos remove",
        "forget a registered repository",
        ("repos remove flask",),
        (_positional("name", "NAME", "its name"), *_OUTPUT),
    ),
    _OtherCommand("service", "control the background service", ("service status", "service stop")),
    _OtherCommand(
        "service start",
        "run the service",
        ("service start --daemon", "service start --port 9328"),
        (_switch("--daemon", "run it in the background"), *_TCP),
    ),
    _OtherCommand("service stop", "stop the service, once it has saved its work", ("service stop",)),
    _OtherCommand(
        "service status", "say whether the service runs", ("service status --json",), (_switch("--json", "print JSON"),)
    ),
    _OtherCommand(
        "mcp",
        "serve coding agents over the Model Context Protocol",
        ("mcp", "mcp --transport http"),
        (_option("--transport", "how agents connect", choices=("stdio", "http"), default="stdio"), *_TCP),
    ),
    _OtherCommand(
        "ui",
        "open the search page in a browser",
        ("ui", "ui --repo flask"),
        (_positional("path", "PATH", "a folder (default: this folder)", nargs="?"), *_PLACE),
    ),
    _OtherCommand(
        "install",
        "add freshdex to coding agents",
        ("install", "install cursor codex --dry-run"),
        (
            _switch("--print", "print the settings for any other MCP client"),
            _switch("--no-instructions", "leave the agent's own instructions as they are"),
            *_SET_UP,
        ),
    ),
    _OtherCommand("uninstall", "remove freshdex from coding agents", ("uninstall", "uninstall cursor"), _SET_UP),
    _OtherCommand("doctor", "name what is wrong, and the cure", ("doctor",)),
    _OtherCommand("clean", "drop the indexes of vanished folders, and vectors unused for 30 days", ("clean",), _OUTPUT),
    _OtherCommand(
        "completions",
        "print a shell's completion script",
        ("completions bash",),
        (_positional("shell", "SHELL", f"one of {', '.join(SHELLS)}", choices=SHELLS),),
    ),
)
