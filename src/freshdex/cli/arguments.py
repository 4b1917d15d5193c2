"""Every command and flag. The queries' come from the table of operations. Help and completions are made from here."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from freshdex import __version__
from freshdex.api.operations import COMMANDS, RANKED_K, Command, Operation
from freshdex.api.options import Flag, Parameter
from freshdex.api.query import SHARED
from freshdex.core.errors import FreshdexError

AGENTS = ("claude", "cursor", "vscode", "codex", "gemini")
SHELLS = ("bash", "zsh", "fish")
_LITERAL = "\0"  # no real argument holds one, so it can mark those that came after --

_OVERVIEW = """\
examples:
  freshdex search "where is the session cookie signed"
  freshdex grep -w TODO src
  freshdex symbol Flask.run --body
  freshdex install

Exit codes: 0 found, 1 nothing found, 2 error, 3 nothing found in an incomplete index.
Each command has its own --help."""


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # Asking the terminal for its width would import shutil, for every command.
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=80)
        # An abbreviation that works today would break when a flag is added.
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)
        self.commands: dict[str, Parser] = {}
        self.advice = ""  # for someone who gives the flags of a like-named program
        self._group: Any = None

    def command(self, name: str, summary: str, *examples: str) -> Parser:
        self._group = self._group or self.add_subparsers(title="commands", metavar="COMMAND", required=True)
        epilog = "\n  freshdex ".join(("examples:", *examples))
        self.commands[name] = self._group.add_parser(name, help=summary, description=summary, epilog=epilog)
        return self.commands[name]

    def switch(self, *names: str, help: str) -> None:
        self.add_argument(*names, action="store_true", help=help)

    def positional(self, name: str, metavar: str, help: str, **options: Any) -> None:
        self.add_argument(name, metavar=metavar, help=help, **{"type": _literal, **options})

    def error(self, message: str) -> NoReturn:
        advice = f" {self.advice}" if self.advice and message.startswith("unrecognized") else ""
        raise FreshdexError("bad_request", f"{message.replace(_LITERAL, '')}.{advice} See `{self.prog} --help`.")


def _literal(text: str) -> str:
    return text.removeprefix(_LITERAL)


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The arguments, with `command` such as "search" or "repos add". Flags may come between positionals."""
    parser, words = build(*argv[:1]), list(argv)
    while words and words[0] in parser.commands:
        parser = parser.commands[words.pop(0)]
    if parser.commands:
        if not words:
            parser.exit(2, parser.format_help())
        parser.parse_args(words[:1])  # help, the version, or an error
    if "--" in words:  # argparse forgets it between the two passes of an intermixed parse
        separator = words.index("--")
        words[separator:] = [_LITERAL + word for word in words[separator + 1 :]]
    return parser.parse_intermixed_args(words, argparse.Namespace(command=parser.prog.partition(" ")[2]))


def build(first: str = "") -> Parser:
    """If the `first` word is a query, that command alone: each takes argparse a millisecond or two."""
    about = "Search code by meaning, name or pattern, as it is on disk now."
    top = Parser(prog="freshdex", description=about, epilog=_OVERVIEW)
    top.add_argument("--version", action="version", version=f"freshdex {__version__}")
    for name in [first] if first in COMMANDS else COMMANDS:
        _query(top, *COMMANDS[name])
    if first not in COMMANDS:
        _indexes(top)
        _services(top)
        _set_up(top)
    return top


def destination(flag: Flag) -> str:
    """Where a flag's value is among the parsed arguments. It is None there if the flag was not given."""
    return flag.names.split()[-1].lstrip("-").replace("-", "_")


def _query(top: Parser, operation: Operation, command: Command) -> None:
    parser, argument = top.command(command.name, command.summary, *command.examples), command.argument
    parser.advice = command.advice
    parser.positional(
        "argument", argument.metavar, argument.help, nargs="?" if argument.syntax == "optional_path" else None
    )
    if not operation.path_description:
        parser.positional("paths", "PATH", "files or folders to look in (default: this folder)", nargs="*", default=[])

    for name, parameter in (operation.parameters | SHARED).items():
        for flag in () if name in command.preset else parameter.option.flags:
            about = flag.help.format(default_k=RANKED_K if operation.ranked else "all")
            about += "; may be repeated" if parameter.repeated else ""
            parser.add_argument(*flag.names.split(), dest=destination(flag), help=about, **_reading(parameter, flag))
    _place(parser)
    _output(parser)


def _reading(parameter: Parameter, flag: Flag) -> dict[str, Any]:
    """How argparse is to read the flag."""
    if parameter.value_type is bool:
        return {"action": "store_true", "default": None}
    return {
        "action": "append" if parameter.repeated else "store",
        "type": str.lower if parameter.choices else parameter.value_type,
        "choices": parameter.choices or None,
        "metavar": flag.metavar,
    }


def _indexes(top: Parser) -> None:
    index = top.command("index", "build the index now, vectors included", "index", "index --dry-run")
    index.switch("--force", help="read and parse every file again; vectors are kept")
    index.switch("--dry-run", help="say how much is still to embed, and send nothing")
    status = top.command("status", "show an index's state and progress", "status", "status --repo flask --json")
    files = top.command("files", "list the files that are indexed, or those left out", "files src", "files --skipped")
    files.switch("--skipped", help="list the skipped files, each with its reason")
    for parser in (index, status, files):
        parser.positional("path", "PATH", "a file or folder (default: this folder)", nargs="?")
        _place(parser)
        _output(parser)

    repos = top.command("repos", "name repositories, to search them from anywhere", "repos add .", "repos list")
    add = repos.command(
        "add", "register a folder or a git URL", "repos add ~/src/flask --name flask", "repos add --discover ~/src"
    )
    add.positional("source", "SOURCE", "a folder or a git URL")
    add.add_argument("--name", metavar="NAME", help="what --repo will call it (default: the folder's name)")
    add.add_argument("--branch", metavar="NAME", help="the branch of a git URL to follow")
    add.switch("--discover", help="SOURCE is a folder of projects: index each one that appears in it")
    listing = repos.command("list", "list the registered repositories", "repos list --json")
    remove = repos.command("remove", "forget a registered repository", "repos remove flask")
    remove.positional("name", "NAME", "its name")
    for parser in (add, listing, remove):
        _output(parser)


def _services(top: Parser) -> None:
    service = top.command("service", "control the background service", "service status", "service stop")
    start = service.command("start", "run the service", "service start --daemon", "service start --port 9328")
    start.switch("--daemon", help="run it in the background")
    service.command("stop", "stop the service, once it has saved its work", "service stop")
    status = service.command("status", "say whether the service runs", "service status --json")
    status.switch("--json", help="print JSON")

    mcp = top.command("mcp", "serve coding agents over the Model Context Protocol", "mcp", "mcp --transport http")
    mcp.add_argument("--transport", choices=("stdio", "http"), default="stdio", help="how agents connect")
    for parser in (start, mcp):
        parser.add_argument("--host", metavar="HOST", help="the address to listen on over TCP")
        parser.add_argument("--port", type=int, metavar="N", help="the port to listen on over TCP")

    ui = top.command("ui", "open the search page in a browser", "ui", "ui --repo flask")
    ui.positional("path", "PATH", "a folder (default: this folder)", nargs="?")
    _place(ui)


def _set_up(top: Parser) -> None:
    install = top.command("install", "add freshdex to coding agents", "install", "install cursor codex --dry-run")
    install.switch("--print", help="print the settings for any other MCP client")
    uninstall = top.command("uninstall", "remove freshdex from coding agents", "uninstall", "uninstall cursor")
    for parser in (install, uninstall):
        about = f"any of {', '.join(AGENTS)} (default: those found on this machine)"
        parser.positional("agents", "AGENT", about, nargs="*", default=[])
        parser.switch("--dry-run", help="say what would change, and change nothing")
    top.command("doctor", "name what is wrong, and the cure", "doctor")
    _output(top.command("clean", "drop the indexes of vanished folders, and vectors unused for 30 days", "clean"))
    completions = top.command("completions", "print a shell's completion script", "completions bash")
    completions.positional("shell", "SHELL", f"one of {', '.join(SHELLS)}", choices=SHELLS)


def _place(parser: Parser) -> None:
    parser.add_argument("--root", metavar="DIR", help="take DIR as the repository's root")
    about = "a registered repository, which each PATH is then inside; may be repeated"
    parser.add_argument("--repo", action="append", default=[], metavar="NAME", help=about)


def _output(parser: Parser) -> None:
    parser.switch("--json", help="print JSON")
    parser.switch("--no-service", help="work in this process, without the background service")
