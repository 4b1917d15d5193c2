"""Every command and flag, defined once. Help and shell completions both come from here."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

from freshdex import __version__
from freshdex.api.query import MODES
from freshdex.core.errors import FreshdexError
from freshdex.core.places import KINDS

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

    def repeated(self, *names: str, help: str, **options: Any) -> None:
        self.add_argument(*names, action="append", default=[], help=f"{help}; may be repeated", **options)

    def positional(self, name: str, metavar: str, help: str, **options: Any) -> None:
        self.add_argument(name, metavar=metavar, help=help, **{"type": _literal, **options})

    def error(self, message: str) -> NoReturn:
        advice = self.advice if message.startswith("unrecognized") else ""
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
        at = words.index("--")
        words[at:] = [_LITERAL + word for word in words[at + 1 :]]
    return parser.parse_intermixed_args(words, argparse.Namespace(command=parser.prog.partition(" ")[2]))


def build(first: str = "") -> Parser:
    """If the `first` word is a query, that command alone: each takes argparse a millisecond or two."""
    about = "Search code by meaning, name or pattern, as it is on disk now."
    top = Parser(prog="freshdex", description=about, epilog=_OVERVIEW)
    top.add_argument("--version", action="version", version=f"freshdex {__version__}")
    for name in [first] if first in QUERIES else QUERIES:
        _query(QUERIES[name](top), name)
    if first not in QUERIES:
        _indexes(top)
        _services(top)
        _set_up(top)
    return top


def _search(top: Parser) -> Parser:
    search = top.command(
        "search",
        "find code by a question, a name or a pasted error",
        'search "where is the session cookie signed"',
        'search "retry with back-off" src --lang python -k 3',
    )
    search.positional("text", "QUERY", "what to look for")
    search.add_argument("--mode", type=str.lower, choices=MODES, default="auto", help="rank by words, meaning or both")
    search.add_argument("--min-similarity", type=float, metavar="X", help="drop results less similar than X (-1 to 1)")
    return search


def _grep(top: Parser) -> Parser:
    grep = top.command(
        "grep", "print every line that matches a pattern", "grep -w TODO -g '!tests/'", "grep -F -C 2 -- '->next' src"
    )
    grep.positional("text", "PATTERN", "a regular expression in RE2 syntax")
    grep.switch("-F", "--fixed-strings", help="take the pattern as plain text")
    grep.switch("-i", "--ignore-case", help="match in any letter case")
    grep.switch("-w", "--word-regexp", help="match whole words only")
    grep.switch("-U", "--multiline", help="let a match span lines")
    grep.add_argument("-C", "--context", type=int, default=0, metavar="N", help="show N lines around each match")
    grep.switch("-l", "--files-with-matches", help="print only the files that match")
    grep.switch("-c", "--count", help="print each file's number of matching lines")
    grep.advice = " It always recurses and numbers lines. For context use -C, and for a type of file --lang or -g."
    return grep


def _symbol(top: Parser) -> Parser:
    symbol = top.command("symbol", "show where a name is defined", "symbol Flask.run --body", "symbol io::copy")
    symbol.positional("text", "NAME", "an exact or qualified name")
    symbol.switch("--body", help="print each definition in full")
    return symbol


def _refs(top: Parser) -> Parser:
    refs = top.command("refs", "list the calls, imports and other uses of a name", "refs url_for", "refs src/app.py")
    refs.positional("text", "NAME", "a name, or a file to list its importers")
    return refs


def _outline(top: Parser) -> Parser:
    outline = top.command("outline", "show a file's or a folder's structure", "outline src/app.py", "outline src")
    outline.positional("path", "PATH", "a file or folder (default: this folder)", nargs="?")
    return outline


def _related(top: Parser) -> Parser:
    related = top.command("related", "find code like that at a line", "related src/app.py:120")
    related.positional("place", "FILE:LINE", "the code to compare with")
    return related


QUERIES = {"search": _search, "grep": _grep, "symbol": _symbol, "refs": _refs, "outline": _outline, "related": _related}


def _query(each: Parser, name: str) -> None:
    if name not in ("outline", "related"):
        each.positional("paths", "PATH", "files or folders to look in (default: this folder)", nargs="*", default=[])
    usual = 10 if name in ("search", "related") else "all"
    each.add_argument("-k", type=int, metavar="N", help=f"give at most N results (default: {usual})")
    each.add_argument("--offset", type=int, default=0, metavar="N", help="skip N results, to continue an answer")
    each.repeated("--lang", metavar="NAME", help="only this language")
    each.repeated("-g", "--glob", metavar="GLOB", help="only paths that match, or with a leading ! that do not")
    each.repeated("--kind", type=str.lower, choices=KINDS, help="only this kind of file")
    each.add_argument("--wait", type=float, metavar="SECONDS", help="wait no longer for the index to be current")
    _place(each)
    _output(each)


def _indexes(top: Parser) -> None:
    index = top.command("index", "build the index now, vectors included", "index", "index --dry-run")
    index.switch("--force", help="read and parse every file again; vectors are kept")
    index.switch("--dry-run", help="say how much is still to embed, and send nothing")
    status = top.command("status", "show an index's state and progress", "status", "status --repo flask --json")
    files = top.command("files", "list the files that are indexed, or those left out", "files src", "files --skipped")
    files.switch("--skipped", help="list the skipped files, each with its reason")
    for each in (index, status, files):
        each.positional("path", "PATH", "a file or folder (default: this folder)", nargs="?")
        _place(each)
        _output(each)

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
    for each in (add, listing, remove):
        _output(each)


def _services(top: Parser) -> None:
    service = top.command("service", "control the background service", "service status", "service stop")
    start = service.command("start", "run the service", "service start --daemon", "service start --port 9328")
    start.switch("--daemon", help="run it in the background")
    service.command("stop", "stop the service, once it has saved its work", "service stop")
    status = service.command("status", "say whether the service runs", "service status --json")
    status.switch("--json", help="print JSON")

    mcp = top.command("mcp", "serve coding agents over the Model Context Protocol", "mcp", "mcp --transport http")
    mcp.add_argument("--transport", choices=("stdio", "http"), default="stdio", help="how agents connect")
    for each in (start, mcp):
        each.add_argument("--host", metavar="HOST", help="the address to listen on over TCP")
        each.add_argument("--port", type=int, metavar="N", help="the port to listen on over TCP")

    ui = top.command("ui", "open the search page in a browser", "ui", "ui --repo flask")
    ui.positional("path", "PATH", "a folder (default: this folder)", nargs="?")
    _place(ui)


def _set_up(top: Parser) -> None:
    install = top.command("install", "add freshdex to coding agents", "install", "install cursor codex --dry-run")
    install.switch("--print", help="print the settings for any other MCP client")
    uninstall = top.command("uninstall", "remove freshdex from coding agents", "uninstall", "uninstall cursor")
    for each in (install, uninstall):
        about = f"any of {', '.join(AGENTS)} (default: those found on this machine)"
        each.positional("agents", "AGENT", about, nargs="*", default=[])
        each.switch("--dry-run", help="say what would change, and change nothing")
    top.command("doctor", "name what is wrong, and the cure", "doctor")
    _output(top.command("clean", "drop the indexes of vanished folders, and vectors unused for 30 days", "clean"))
    completions = top.command("completions", "print a shell's completion script", "completions bash")
    completions.positional("shell", "SHELL", f"one of {', '.join(SHELLS)}", choices=SHELLS)


def _place(parser: Parser) -> None:
    parser.add_argument("--root", metavar="DIR", help="take DIR as the repository's root")
    parser.repeated("--repo", metavar="NAME", help="a registered repository, which each PATH is then inside")


def _output(parser: Parser) -> None:
    parser.switch("--json", help="print JSON")
    parser.switch("--no-service", help="work in this process, without the background service")
